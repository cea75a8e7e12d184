"""Definitions that users write."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_quota.errors import PluginError
from kubectl_quota.model.metadata import Metadata, Object
from kubectl_quota.sources.definitions.parser import parse_definitions
from kubectl_quota.state.operators.expansion import expand_resource
from tests.support.builders import build_object
from tests.support.cli_runner import run_snapshot_cli
from tests.support.state_builders import build_single_key_quota

DEFINITION = """\
group: example.com
kind: Cache
versions: [v1]
podSets:
  - labels:
      example.com/cache: "{metadata.name}"
    replicas: spec.size
    containers:
      - name: cache
        resources: spec.resources
        defaults: {requests: {cpu: 500m}}
"""
TOKENS = [*".[]?*|!(){}:,0@&", "spec", "size", "||", "&&", "`1`", "max", "length", "-1"]


def run_whatif(size, *args):
    cache = build_object("example.com/v1", "Cache", "main", {"size": size})
    return run_snapshot_cli("whatif", *args, snapshot=[build_single_key_quota("2")], manifests=[cache])


def test_definition_from_flag_or_environment_decides_verdict(tmp_path, monkeypatch):
    (tmp_path / "cache.yaml").write_text(DEFINITION)
    assert run_whatif(4).exit_code == 2
    assert [run_whatif(size, "--definitions", tmp_path / "cache.yaml").exit_code for size in (4, 5)] == [0, 1]
    monkeypatch.setenv("KUBECTL_QUOTA_DEFINITIONS", str(tmp_path))
    assert [run_whatif(size).exit_code for size in (4, 5)] == [0, 1]


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ("replicas:", "replica:", 7, "unknown field `replica`"),
        ("spec.size", "spec.size[", 7, "not a valid JMESPath expression"),
        ("spec.size", f"length(spec{'|[@,@][]' * 13})", 7, "more than 4,096 times"),
        ("spec.size", "spec" + "|to_string([@])" * 13, 7, "more than 4,096 times"),
        ("spec.size", "size", 7, "unknown variable 'size'"),
        ("spec.size", "system(spec.size)", 7, "unknown function 'system'"),
        ("spec.size", "'!spec.size'", 7, "write `!(a.b)`"),
        ("{metadata.name}", "{name}", 6, "unknown variable 'name'"),
        ("500m", "half", 11, "requests.cpu"),
        ("versions: [v1]\n", "", 1, "missing required field `versions`"),
        ("example.com\nkind: Cache", "apps\nkind: Deployment", 2, "is built in"),
    ],
)
def test_invalid_definition_names_file_and_line(tmp_path, old, new, line, expected):
    path = tmp_path / "cache.yaml"
    path.write_text(DEFINITION.replace(old, new))
    result = run_whatif(1, "--definitions", path)
    assert result.exit_code == 2
    assert f"{path}:{line}: " in result.stderr
    assert expected in result.stderr


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=7))
def test_any_expression_is_rejected_or_gives_count_or_error(tokens):
    text = DEFINITION.replace("spec.size", f"'{''.join(tokens)}'")
    try:
        definition = parse_definitions([("cache.yaml", text.encode())])["example.com", "Cache"]
    except PluginError as error:
        assert str(error).startswith("cache.yaml:7: ")
        return
    resource = Object("example.com/v1", "Cache", Metadata("main"))
    expansion = expand_resource(definition, resource, {"metadata": {"name": "main"}, "spec": {"size": [2]}})
    assert expansion.error or expansion.pod_sets[0].replicas >= 0
