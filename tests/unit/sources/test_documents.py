import json

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.manifests import document_splitter
from kubectl_quota.sources.manifests.documents import read_dump, read_manifest

YAML_HEAD = "apiVersion: v1\nkind: ConfigMap\n"
JSON_HEAD = '{"apiVersion": "v1", "kind": "ConfigMap", "v": '
deterministic = settings(derandomize=True, deadline=None, database=None, max_examples=150)
both_readers = pytest.mark.parametrize("reader", [read_manifest, read_dump])


def read_documents(text, reader=read_manifest, name="f"):
    return list(reader(name, text.encode()))


def get_read_error(text, reader=read_manifest, name="f"):
    with pytest.raises(PluginError) as error:
        read_documents(text, reader, name)
    return str(error.value)


def test_yaml_field_locations_have_line_numbers():
    _, pod = read_documents(f"""---
{YAML_HEAD}---
# comment
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  spec:
    containers:
    - &app
      name: a
    - <<: *app
      image: b
""")
    containers = pod.location.join_path("spec", "containers")
    origins = [
        pod.location,
        containers,
        containers.join_path(0, "name"),
        containers.join_path(1, "image"),
        containers.join_path(7),
    ]
    assert [str(origin) for origin in origins] == ["f:9", "f:12", "f:14", "f:16", "f:12"]
    assert str(containers.join_path(1, "name", "absent")) == "f:15"


def test_json_field_locations_have_line_numbers():
    obj = {"apiVersion": "v1", "kind": "A", "text": "😀\x7f\u2028", "list": [0, {"a": 1}]}
    text = "\n" + json.dumps(obj, indent="\t") + "\n\n" + json.dumps(obj, indent=1, ensure_ascii=False)
    lines = [
        (str(document.location), str(document.location.join_path("list", 1, "a"))) for document in read_documents(text)
    ]
    assert lines == [("f:2", "f:9"), ("f:14", "f:21")]


def test_helm_pull_preamble_is_skipped():
    documents = read_documents(f"Pulled: example.com/web:1\nDigest: sha256:00\n---\n# Source: a.yaml\n{YAML_HEAD}")
    assert [document.kind for document in documents] == ["ConfigMap"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f", f"{YAML_HEAD}---\n{YAML_HEAD}a: b: c", "f:6: invalid YAML: mapping values are not allowed"),
        ("f", f"{YAML_HEAD}a: 'open\nb: 1\nc: 2", "f:3: invalid YAML: found unexpected end of stream"),
        ("f", f"{YAML_HEAD}...\n{YAML_HEAD}", "f:4: kubectl would not read on from here"),
        ("f", f"{YAML_HEAD}--- {{a: 1}}", "f:3: only a comment may follow ---"),
        ("f", f'{JSON_HEAD}1}}\n{JSON_HEAD}\n1 "a": 2}}', "f:3: invalid JSON: expected ',' or '}'"),
        ("f", f"{JSON_HEAD}\n[1,\n", "f:2: invalid JSON: it is cut off"),
        ("f", f"{YAML_HEAD}---\n\n- a", "f:5: not a Kubernetes object"),
        ("f", "a: !%c0%80 1", "f:1: invalid YAML: a tag"),
        ("f", f"```yaml\n{YAML_HEAD}```", "remove the Markdown fence"),
        ("f", f"{YAML_HEAD}data:\n\ta: b", "indented with tabs"),
        ("f", f"a:\xa0b\n{YAML_HEAD}", "no-break space"),
        ("f", "kind: Pod", "f:1: not a Kubernetes object: it has no apiVersion"),
        ("f", "apiVersion: v1\nkind: List\nitems:\n- a: 1", "f:4: not a Kubernetes object: it has no kind"),
        ("f", f"{YAML_HEAD}metadata:\n  name: {{{{ .Release.Name }}}}", "helm template"),
        ("f", f"{{{{- if .Values.on }}}}\n{YAML_HEAD}{{{{- end }}}}", "helm template"),
        ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0", "helm template"),
        ("web/values-prod.yaml", "replicaCount: 2", "helm template"),
        ("my app/kustomization.yaml", "resources: [a.yaml]", "use -k 'my app' in place of -f"),
        ("stdin", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "use -k ."),
        (
            "a b.yaml",
            "apiVersion: template.openshift.io/v1\nkind: Template\nobjects: []",
            "oc process -f 'a b.yaml' | oc quota whatif -f -",
        ),
    ],
)
def test_invalid_document_error_has_location_and_hint(name, text, message):
    assert message in get_read_error(text, name=name)


@both_readers
def test_secret_data_is_discarded(reader):
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "helm.sh/hook": "test"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": annotations}}
    (document,) = read_documents(
        json.dumps(secret | {"data": {"a": "hunter2"}, "stringData": {"a": "hunter2"}}), reader
    )
    assert json.loads(document.json) == secret | {"metadata": {"annotations": {"helm.sh/hook": "test"}}}


@pytest.mark.parametrize("value", ["*hunter2", "'hunter2", "hunter2: a", "!!binary hunter2", '"\\hunter2"'])
def test_parse_error_omits_secret_value(value):
    message = get_read_error(f"apiVersion: v1\nkind: Secret\nstringData:\n  password: {value}")
    assert message.startswith("f:4: ")
    assert "unter" not in message


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_dump_yields_header_then_raw_items(write):
    pods = {"apiVersion": "v1", "kind": "PodList", "items": [{"spec": {"Containers": None}}]}
    snapshot = {"apiVersion": "v1", "kind": "List", "items": [], "snapshot": {"version": 1}}
    header, pod = read_documents(f"{write(snapshot)}\n---\n{write(pods)}", read_dump)
    assert (header.kind, json.loads(bytes(header.json))) == ("Snapshot", {"version": 1})
    assert (pod.api_version, pod.kind, str(pod.location)) == ("v1", "Pod", "f")
    assert isinstance(pod.json, msgspec.Raw)
    assert json.loads(bytes(pod.json)) == pods["items"][0]


def test_empty_list_is_valid_dump_but_empty_or_truncated_file_is_not():
    assert read_documents("apiVersion: v1\nitems: []\nkind: List", read_dump) == []
    assert "is empty" in get_read_error("", read_dump)
    assert "it has no kind" in get_read_error("apiVersion: v1\nitems:\n- kind: Pod", read_dump)


def build_alias_bomb(times, indent=""):
    return f"{indent}a0: &a0 [x]\n" + "".join(
        f"{indent}a{index + 1}: &a{index + 1} [*a{index}, *a{index}]\n" for index in range(times)
    )


OVER_LIMIT_INPUTS = {
    "deep yaml": (YAML_HEAD + "v: " + "[" * 300, "nested more than 200 levels"),
    "100,000 levels of yaml": (YAML_HEAD + "v: " + "[" * 100_000, "nest"),
    "deep json": (JSON_HEAD + "[" * 10**6, "nested more than 200 levels"),
    "doubling aliases": (YAML_HEAD + build_alias_bomb(60), "aliases expand"),
    "aliases in many documents": (
        f"{YAML_HEAD}a: &a {'x' * 10**5}\nb: [{'*a,' * 70}]\n---\n" * 10,
        "aliases expand",
    ),
    "large yaml": (YAML_HEAD + "v: " + "x" * 9 * 2**20, "larger than 8 MiB"),
}


@both_readers
@pytest.mark.parametrize("input_name", OVER_LIMIT_INPUTS)
def test_input_over_size_or_depth_limit_is_rejected(reader, input_name):
    text, message = OVER_LIMIT_INPUTS[input_name]
    assert message in get_read_error(text, reader)


def test_input_over_value_or_document_count_is_rejected(monkeypatch):
    assert get_read_error("{}" * 6_000_000) == "f holds more than 5,000,000 values"
    monkeypatch.setattr(document_splitter, "MAX_DOCUMENTS", 10)
    assert get_read_error("---\n" * 11) == "f holds more than 10 documents"


def test_json_manifest_has_same_limits_as_yaml():
    assert "nested more than 200 levels" in get_read_error(JSON_HEAD + "[" * 300 + "]" * 300 + "}")
    assert "larger than 8 MiB" in get_read_error(f'{JSON_HEAD}"{"x" * 9 * 2**20}"}}')


@both_readers
def test_size_limit_applies_per_list_item(reader):
    item = f"- {{apiVersion: v1, kind: ConfigMap, v: {'x' * 2**20}}}\n"
    assert len(read_documents("apiVersion: v1\nkind: List\nitems:\n" + item * 10, reader)) == 10


values = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(0.01, 0.99) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=9), inner),
    max_leaves=8,
)


@deterministic
@given(values, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_value_round_trips_through_every_encoding_and_newline(value, encoding, newline):
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "v": value}
    for text in json.dumps(obj, indent=1), yaml.safe_dump(obj, default_style='"'):
        data = text.replace("\n", newline).encode(encoding)
        for reader in read_manifest, read_dump:
            assert [json.loads(bytes(document.json)) for document in reader("f", data)] == [obj]


FRAGMENTS = [YAML_HEAD, JSON_HEAD, "kind: List\n", "items:", "---\n", "...\n", "&a ", "*a", "<<: ", "!!int ", "1e9"]


@deterministic
@given(st.lists(st.sampled_from([*FRAGMENTS, *"{}[]\"',:-?|#\n\t\0 ", ": ", "- ", "null"])).map("".join))
def test_arbitrary_text_yields_objects_or_one_line_error(text):
    for reader in read_manifest, read_dump:
        try:
            assert all(document.kind and str(document.location) for document in read_documents(text, reader))
        except PluginError as error:
            assert str(error).startswith("f") and "\n" not in str(error)


def test_sequence_in_items_is_rejected_at_its_line():
    with pytest.raises(PluginError, match="f:2: not a Kubernetes object: an entry of items is a sequence"):
        list(read_manifest("f", b"items:\n" + b"- - - a\n" * 1000))
