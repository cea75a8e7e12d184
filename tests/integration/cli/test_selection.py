"""`-l`, `--contexts`, snapshots of several contexts, and `--max-snapshot-age`."""

import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.support.builders import build_deployment, build_quota, set_namespace
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import find_free_ports
from tests.support.state_builders import build_quota_with_status


@pytest.fixture(scope="module")
def tenants(control_plane):
    """Yield a label key, and three namespaces in which it is "a", "b" and absent."""
    key = f"example.com/tier-{uuid.uuid4().hex[:8]}"
    with (
        Namespace(control_plane, {key: "a"}) as first,
        Namespace(control_plane, {key: "b"}) as second,
        Namespace(control_plane) as third,
    ):
        for namespace in (first, second, third):
            namespace.create(build_quota({"pods": 2}))
        yield key, [first.name, second.name, third.name]


@pytest.fixture
def kubeconfig_flags(control_plane, tmp_path):
    """Return the flags of a kubeconfig in which "east" and "west" are the control plane, and "down" is not."""
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    cluster = config["clusters"][0]
    closed_server = f"https://127.0.0.1:{find_free_ports(1)[0]}"
    config["clusters"].append({"name": "down", "cluster": cluster["cluster"] | {"server": closed_server}})
    for name, cluster_name in {"east": cluster["name"], "west": cluster["name"], "down": "down"}.items():
        config["contexts"].append({"name": name, "context": {"cluster": cluster_name, "user": "admin"}})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    return "--kubeconfig", tmp_path / "config"


def write_snapshot(path, context, used_pods, age=timedelta()):
    """Write a snapshot of namespace `shop`, whose quota allows 4 pods."""
    objects = set_namespace([build_quota_with_status({"pods": 4}, {"pods": used_pods})])
    saved = json.loads(run_cli("snapshot", snapshot=objects).stdout)
    saved["snapshot"] |= {"context": context, "taken": (datetime.now(UTC) - age).isoformat()}
    path.write_text(json.dumps(saved))
    return path


def list_rows(report):
    return sorted((row["context"], row["name"]) for row in report["namespaces"])


@pytest.mark.parametrize(
    "selector", ["{0}", "{0}=a", "{0} == b", "{0},{0}!=a", "{0} in (a, b)", "{0} notin (a),{0}", "{0}=a,!absent"]
)
def test_selector_matches_the_same_namespaces_as_kubectl(selector, tenants, namespace, kubeconfig_flags):
    selector = selector.format(tenants[0])
    expected = namespace.run_kubectl("get", "ns", "-l", selector, "-o", "jsonpath={.items[*].metadata.name}")
    report = run_json_report("usage", "-A", "-l", selector, "--context", "east", *kubeconfig_flags)
    assert list_rows(report) == [("east", name) for name in sorted(expected.stdout.split())]


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["-l", "a=b"], "needs -A"),
        (["-A", "-l", "a=b c"], "not a label requirement"),
        (["-A", "-l", ""], "not a label requirement"),
        (["-A", "-l", "mistyped=true"], "no namespace has the labels"),
        (["--contexts", "east,north"], 'context "north" does not exist'),
        (["--contexts", "east,"], "empty name"),
        (["--contexts", "east,west", "--context", "east"], "cannot be combined"),
        (["--contexts", "east,down", "-n", "absent"], 'context east: namespace "absent" not found; context down: '),
    ],
)
def test_invalid_selection_exits_2(arguments, expected_error, kubeconfig_flags):
    result = run_cli("usage", *arguments, *kubeconfig_flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_error in result.stderr


def test_selector_on_dump_without_namespace_objects_is_an_error(snapshot_path):
    assert "no Namespace objects" in run_cli("usage", "-A", "-l", "!legacy", "--snapshot", snapshot_path).stderr


def test_unreachable_context_is_a_deciding_gap(tenants, kubeconfig_flags):
    name = tenants[1][0]
    arguments = "whatif", "-n", name, "--contexts", "east,down", "--contexts", "west", *kubeconfig_flags
    report = run_json_report(*arguments, manifests=[build_deployment()])
    assert (report["verdict"], report["exit"], report["context"]) == ("unknown", 2, None)
    assert list_rows(report) == [("east", name), ("west", name)]
    assert [(gap["context"], gap["deciding"]) for gap in report["gaps"]] == [("down", True)]
    text = run_cli(*arguments, manifests=[build_deployment()]).stdout
    assert "Context down was not read: cannot connect" in text
    assert text.count("FITS") == 2


def test_fixes_name_the_context_of_their_finding(tenants, kubeconfig_flags):
    arguments = "whatif", "-n", tenants[1][0], "--contexts", "east,west,down", *kubeconfig_flags
    report = run_json_report(*arguments, manifests=[build_deployment(replicas=3)])
    assert (report["verdict"], report["exit"]) == ("blocked", 1)
    commands = [
        (item["context"], fix["command"]) for item in report["findings"] for fix in item["fixes"] if fix["command"]
    ]
    assert {context for context, _ in commands} == {"east", "west"}
    assert all(f"--context {context}" in command for context, command in commands)


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_snapshot_of_selected_namespaces_in_two_contexts_reads_back(output, tenants, kubeconfig_flags, tmp_path):
    key, names = tenants
    saved = run_cli("snapshot", "-A", "-l", key, "--contexts", "east,west", "-o", output, *kubeconfig_flags)
    (tmp_path / "saved").write_text(saved.stdout)
    report = run_json_report("usage", "-A", "--snapshot", tmp_path / "saved")
    assert list_rows(report) == sorted((context, name) for context in ("east", "west") for name in names[:2])
    report = run_json_report("usage", "-A", "-l", f"{key}=b", "--context", "west", "--snapshot", tmp_path / "saved")
    assert list_rows(report) == [("west", names[1])]


def test_directory_of_two_contexts_reports_both(tmp_path):
    write_snapshot(tmp_path / "a.json", "east", used_pods=1)
    write_snapshot(tmp_path / "b.json", "west", used_pods=4)
    report = run_json_report("usage", "-A", "--fail-above", "90", "--snapshot", tmp_path)
    assert (list_rows(report), report["exit"]) == ([("east", "shop"), ("west", "shop")], 1)
    assert [item["context"] for item in report["findings"] if item["cause"] == "quota-above-threshold"] == ["west"]
    assert run_cli("usage", "-A", "--fail-above", "90", "--contexts", "east", "--snapshot", tmp_path).exit_code == 0
    assert 'no snapshot of context "north"' in run_cli("usage", "--contexts", "north", "--snapshot", tmp_path).stderr


def test_ambiguous_directory_is_an_error(tmp_path):
    write_snapshot(tmp_path / "a.json", "default", used_pods=1)
    write_snapshot(tmp_path / "b.json", "default", used_pods=4)
    assert "b.json holds a second ResourceQuota/compute" in run_cli("usage", "--snapshot", tmp_path).stderr
    write_snapshot(tmp_path / "b.json", "west", used_pods=4)
    (tmp_path / "c.json").write_text(json.dumps(build_quota({"pods": 1})))
    assert "c.json is a plain dump" in run_cli("usage", "--snapshot", tmp_path).stderr


@pytest.mark.parametrize("command", ["usage", "whatif", "explain", "suggest", "snapshot"])
def test_snapshot_past_max_age_exits_2(command, tmp_path):
    path = write_snapshot(tmp_path / "a.json", "east", used_pods=0, age=timedelta(hours=30))
    result = run_cli(command, "--snapshot", path, "--max-snapshot-age", "24h")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "is 30h old" in result.stderr
    assert "30h old" not in run_cli(command, "--snapshot", path, "--max-snapshot-age", "1d12h").stderr


def test_max_snapshot_age_needs_a_duration_and_a_recorded_time(snapshot_path):
    assert "must be a duration" in run_cli("usage", "--snapshot", snapshot_path, "--max-snapshot-age", "24").stderr
    assert "does not record its age" in run_cli("usage", "--snapshot", snapshot_path, "--max-snapshot-age", "1h").stderr


@pytest.mark.parametrize(
    ("arguments", "is_error"),
    [
        (["--release", "a", "--release=b"], True),
        (["--snapshot", "other.json"], True),
        (["--release", "a", "--release", "a"], False),
        (["-n", "other", "-n", "shop", "-o", "yaml", "-o", "json", "--context", "a", "--context", "b"], False),
        (["--ignore", "vpa", "--ignore", "dry-run"], False),
    ],
)
def test_flag_given_twice_is_an_error_unless_kubectl_takes_the_last(arguments, is_error, snapshot_path):
    result = run_cli("whatif", "deploy/web", "-n", "shop", "--snapshot", snapshot_path, *arguments)
    assert (result.exit_code, "takes one value" in result.stderr) == (2 * is_error, is_error)
