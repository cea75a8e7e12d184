"""kubectl and the plugin parse the same bytes into the same objects, or both reject them."""

import json
import random
import re

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.manifests.documents import read_dump, read_manifest

HEAD = "apiVersion: example.com/v1\nkind: Case\nmetadata: {name: NAME}\n"
JSON = '{"apiVersion": "example.com/v1", "kind": "Case", "metadata": {"name": "NAME"}, "v": %s}'

SCALARS = """
    0.5 .5 -.5 +.5 1.10 1.0 5. 3e-1 1e3 1E3 1.5e3 12e6 1e21 1e999 .5e999 0100 -0100 0o17 0O17 089 0x10 0X1f
    -0x10 0b11 0b2 1_000 1__0 _1 1_ ._5 .5_0 1_0.5 +1 -0 00 0x 1e . + 1:30 2024-01-01 2024-01-01T10:00:00Z =
    9223372036854775807 9223372036854775808 18446744073709551616 -9223372036854775809 1234567890123456789.0
    .inf -.inf .Inf .INF .iNf .nan .NaN .Nan -.nan yes Yes YES yEs on On y Y n N no off OFF true True tRue
    null Null NULL nULL ~ "1e3" '0100' "yes" "" 100m 1Gi ١٢ <<
""".split()  # noqa: SIM905
BODIES = [
    *(f"v: [{scalar}]" for scalar in SCALARS),
    *(f"v: {{{key}: x}}" for key in ["yes", "n", "1", "0x10", "1.5", "2.0", "~", "[a]", "{a: b}", '"<<"']),
    *(f"v: [{tagged}]" for tagged in ["!foo 1", "!!str 1", '!!int "1"', "!!float 1", "!!binary aGk=", "! 1"]),
    *(f"v: {tagged}" for tagged in ["!!binary a", "!foo {a: 1}", "!!set {a: 1}", "!!timestamp 2024-01-01"]),
    "v: {a: {b: 1}, a: {c: 2}}",
    "a: &a {x: 1, z: 1}\nv: {x: 0, <<: *a, z: 2}",
    "a: &a {x: 1}\nb: &b {x: 2, z: 2}\nv: {<<: [*a, *b]}",
    "a: &a {x: 1}\nb: &b {<<: *a, z: 2}\nv: {<<: *b, <<: {w: 3}}",
    "a: &a 1\nb: &a 2\nv: *a",
    "a: &a key\nv: {*a : 1}",
    "a: &a 1\nv: &a [*a]",
    "v: &a [*a]",
    "v: *nowhere",
    "v: {<<: 1}",
    "v: {<<: [1]}",
    "v: |\n  1\n  ---\nw: >-\n  2",
    'v: "\\u00e9\\x41\\n"',
    "v:\n\ta: 1",
    "v: {{ .Values.v }}",
    "v: 'open",
    "v: \x01",
    "v: 1\n...",
]
TEXTS = [
    *(f"{HEAD}{body}\n" for body in BODIES),
    f"# only a comment\n---\n---   # and another\nnull\n---\n{HEAD}---\n\n---",
    f"---\n{HEAD}v: |\n  text\n---\n{HEAD}v: |\n  text",
    f"--- !tag\n{HEAD}",
    f"----\n{HEAD}",
    f"%YAML 1.1\n---\n{HEAD}",
    f"{HEAD}---\n\ufeff{HEAD}",
    "{}",
    "- a",
    f"[{JSON % 1}]",
    "{apiVersion: example.com/v1, kind: Case, metadata: {name: NAME}}",
    *(JSON % value for value in ["1e3", "2.0", "0.1", "1e999", '"\\ud83d\\ude00\\/"', '{"a": 1, "a": 2}']),
    JSON % "[1,]",
    (JSON % 1)[:-1],
    f"{JSON % 1}{JSON % 2}\n\t{JSON % 3}\n",
    f"{JSON % 1}\n---\n{JSON % 2}\n---\n{HEAD}",
    f"apiVersion: v1\nkind: List\nitems: [{JSON % 1}, {JSON % 2}]",
    f"apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: List\n  items: [{JSON % 1}]",
    "apiVersion: v1\nitems: [{metadata: {name: NAME}}]\nkind: PodList",
    "apiVersion: v1\nkind: RoleList\nitems: null",
    "apiVersion: v1\nkind: List\nitems: [1]",
    HEAD.replace("Case", "AllowList"),
]
WINDOWS = f"\ufeff{HEAD}v: |\n  é\n  😀\n---\n{HEAD}".replace("\n", "\r\n")
CASES = [
    *((text, "utf-8") for text in TEXTS),
    *((WINDOWS, encoding) for encoding in ["utf-8", "utf-16-le", "utf-16-be"]),
    (f"\ufeff{JSON % 1}\r\n{JSON % 2}", "utf-16-le"),
    (f"# caf\xe9\n{HEAD}v: caf\xe9", "latin-1"),
]


def generate_scalars(count, seed=0):
    rng = random.Random(seed)
    scalars = ("".join(rng.choices("0001789._+-eExob", k=rng.randint(1, 6))) for _ in range(count))
    return [(f"{HEAD}v: {scalar}\n", "utf-8") for scalar in scalars]


def list_mismatches(namespace, directory, cases):
    files = {
        f"c{index}": text.replace("NAME", f"c{index}").encode(encoding) for index, (text, encoding) in enumerate(cases)
    }
    for name, data in files.items():
        (directory / f"{name}.yaml").write_bytes(data)
    result = namespace.run_kubectl("label", "--local", "-f", str(directory), "-o", "json", "absent-")
    kubectl_objects = {name: [] for name in files}
    for text in re.findall(r"^\{$.*?^\}$", result.stdout, re.DOTALL | re.MULTILINE):
        obj = json.loads(text)
        obj["metadata"].pop("labels", None)
        kubectl_objects[obj["metadata"]["name"]].append(obj)
    return [
        (data, plugin_objects, kubectl_objects[name])
        for name, data in files.items()
        if (plugin_objects := parse_objects(data)) != kubectl_objects[name]
    ]


def parse_objects(data):
    try:
        return [json.loads(document.json) for document in read_manifest("case", data)]
    except PluginError:
        return []


def test_parsed_objects_equal_kubectl_objects(namespace, tmp_path):
    assert list_mismatches(namespace, tmp_path, CASES + generate_scalars(500)) == []


def test_null_fields_and_integral_floats_match_kubectl_apply(namespace):
    text = """
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, annotations: null}
        spec:
          replicas: 2.0
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers: [{name: app, image: app, resources: {requests: {cpu: ~, memory: 1Gi}}}]
    """
    result = namespace.run_kubectl("apply", "-f", "-", "--dry-run=server", "-o", "json", stdin=text)
    for obj in [json.loads(result.stdout), *parse_objects(text.encode())]:
        assert repr(obj["spec"]["replicas"]) == "2"
        assert obj["spec"]["template"]["spec"]["containers"][0]["resources"] == {"requests": {"memory": "1Gi"}}
    assert parse_objects(text.encode())


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_parsed_dump_equals_server_objects(namespace, tmp_path, output):
    ambiguous_values = {f"k{index}": scalar for index, scalar in enumerate(SCALARS)} | {"text": "a\n---\n\tb \n"}
    namespace.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "awkward"}, "data": ambiguous_values}
    )
    snapshot = namespace.save_objects(tmp_path / "dump", "configmaps", output).read_bytes()
    objects = [json.loads(bytes(document.json)) for document in read_dump("dump", snapshot)]
    assert [obj["data"] for obj in objects] == [obj["data"] for obj in namespace.list("ConfigMap")]
