"""plugin.yaml under kubectl 1.9, which uses plugin descriptors."""

import json
import shutil
import subprocess

import pytest
import yaml

from kubectl_quota.cli.main import COMMANDS, build_application
from tests.support.builders import build_deployment, build_quota
from tests.support.control_plane.binaries import install_binaries
from tests.support.control_plane.server import wait_until


@pytest.fixture
def run_legacy_plugin(control_plane, pytestconfig, tmp_path):
    """Return a function that runs `kubectl plugin quota` from a shell in `tmp_path`."""
    (tmp_path / "plugins/quota").mkdir(parents=True)
    shutil.copy(pytestconfig.rootpath / "plugin.yaml", tmp_path / "plugins/quota")
    env = control_plane.build_environment() | {"KUBECTL_PLUGINS_PATH": str(tmp_path / "plugins")}
    kubectl = install_binaries("kubernetes=1.9.8") / "kubectl"

    def run_legacy_plugin(line):
        command = f"{kubectl} plugin quota {line}"
        return subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run_legacy_plugin


def test_descriptor_lists_every_command_with_valid_flags(pytestconfig):
    tree = yaml.safe_load((pytestconfig.rootpath / "plugin.yaml").read_text())["tree"]
    assert {command["name"]: command["command"] for command in tree} == {
        name: f"kubectl-quota {name}" for name in COMMANDS
    }
    for command in tree:
        accepted_flags = [set(param.opts) for param in build_application().commands[command["name"]].params]
        for flag in command["flags"]:
            assert {f"--{flag['name']}", f"-{flag.get('shorthand', '')}"} - {"-"} in accepted_flags


def test_kubectl_global_flags_reach_plugin(namespace, run_legacy_plugin):
    result = run_legacy_plugin(f"usage -n {namespace.name} --as viewer --as-group a --as-group b,c -o json")
    assert json.loads(result.stdout)["namespaces"][0]["name"] == namespace.name
    audit_event = wait_until(
        lambda: [
            event for event in namespace.control_plane.read_audit_events() if namespace.name in event["requestURI"]
        ]
    )[0]
    assert audit_event["impersonatedUser"]["groups"] == ["a", "b,c", "system:authenticated"]


def test_relative_paths_and_flags_after_double_dash_reach_plugin(namespace, run_legacy_plugin, tmp_path):
    namespace.create(build_quota({"pods": 5}))
    (tmp_path / "web.json").write_text(json.dumps(build_deployment("web", 1)))
    result = run_legacy_plugin(f"whatif -f web.json -n {namespace.name} -- --replicas 6 -o json")
    assert (result.returncode, json.loads(result.stdout)["verdict"]) == (1, "blocked")
