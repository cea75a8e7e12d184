"""Command-line syntax, usage errors and help."""

import json
import shlex

import pytest

from kubectl_quota import __version__
from kubectl_quota.cli.main import COMMANDS
from tests.support.builders import build_deployment
from tests.support.cli_runner import run_cli

TOKEN = "sha256~Zm9vYmFy"


@pytest.mark.parametrize(
    ("line", "namespaces"),
    [
        ("usage -n shop -o json", ["shop"]),
        ("usage -n=shop -o=json", ["shop"]),
        ("usage -nshop -ojson", ["shop"]),
        ("-n shop --output=json usage", ["shop"]),
        ("--namespace=shop describe-usage compute -o json", ["shop"]),
        ("usage -n other -n shop -o json -- compute", ["shop"]),
        ("-v usage -n shop -o json", ["shop"]),
        ("usage -v 0 -n shop -o json", ["shop"]),
        ("usage --all-namespaces=true -o json", ["other", "shop"]),
        ("-Ao json usage", ["other", "shop"]),
        ("usage -Ao=json -n shop", ["other", "shop"]),
        ("usage -A --all-namespaces=false -n shop -o json", ["shop"]),
    ],
)
def test_kubectl_flag_syntax_selects_expected_namespaces(snapshot_path, line, namespaces):
    result = run_cli(f"--snapshot={snapshot_path}", *line.split())
    assert (
        sorted(namespace_report["name"] for namespace_report in json.loads(result.stdout)["namespaces"]) == namespaces
    )


@pytest.mark.parametrize("name", ["deploy/web", "deployment web", "Deployment/web", "deployments.apps/web"])
def test_kubectl_resource_syntax_selects_workload(snapshot_path, name):
    assert run_cli("whatif", *name.split(), "--replicas=6", "-n", "shop", "--snapshot", snapshot_path).exit_code == 1


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("usge", "did you mean usage?"),
        ("-n shop", "no command; choose one of usage, whatif"),
        ("usage --bogus", "No such option: --bogus"),
        ("usage -n", "'-n' requires an argument"),
        ("usage -o xml", "'xml' is not one of"),
        ("usage -A=maybe", "-A takes true or false"),
        ("usage compute -A", "cannot be combined with --all-namespaces"),
        ("usage -n Shop/x", "not a valid name for a namespace"),
        ("usage --fail-above nan", "--fail-above"),
        ("usage --fail-above inf", "--fail-above"),
        ("usage --fail-above 1e999", "--fail-above"),
        ("usage --fail-above -1", "--fail-above"),
        ("suggest --headroom nan", "--headroom"),
        ("whatif deploy/web --replicas -1", "--replicas"),
        ("whatif deploy/web --replicas 1.5", "--replicas"),
        ("whatif deploy/web --max-replicas 0", "--max-replicas"),
        (f"usage --tokn {TOKEN}", "--token"),
        (f"usage --tokn={TOKEN}", "--token"),
        (f"-token {TOKEN} usage", "unknown command"),
        (f"usage -token={TOKEN}", "No such option: -t"),
        (f"--token= {TOKEN} usage", "unknown command"),
        (f"usage compute {TOKEN}", "Too many arguments"),
        (f"usage '--token {TOKEN}'", "check the quotes"),
        (f"usage '-n shop --token={TOKEN}'", "check the quotes"),
        (f"usage -n --token={TOKEN}", "'-n' requires an argument"),
        (f"usage --context --token {TOKEN}", "'--context' requires an argument"),
    ],
)
def test_usage_error_prints_one_line_without_token(snapshot_path, line, expected_text):
    result = run_cli(f"--snapshot={snapshot_path}", *shlex.split(line))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected_text in result.stderr
    assert TOKEN not in result.stderr


def test_manifest_namespace_conflicting_with_flag_exits_2(snapshot_path):
    web = build_deployment() | {"metadata": {"name": "web", "namespace": "other"}}
    assert run_cli("whatif", "--snapshot", snapshot_path, manifests=[web]).exit_code == 0
    result = run_cli("whatif", "--snapshot", snapshot_path, "-n", "shop", manifests=[web])
    assert result.exit_code == 2
    assert "other" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_starts_with_examples_and_separates_connection_flags(command):
    result = run_cli(command, "--help")
    assert result == run_cli("-h", command) == run_cli("help", command)
    assert result.stdout.split("\n\n")[1].startswith("Examples:\n")
    command_flags, connection_flags = result.stdout.partition("\nFlags:\n")[2].split("\nConnection flags")
    assert "--namespace" in command_flags
    assert "--kubeconfig" in connection_flags
    assert "--kubeconfig" not in command_flags


@pytest.mark.parametrize("line", ["", "-h", "help", "-n shop --help"])
def test_top_level_help_lists_every_command(line):
    result = run_cli(*line.split())
    assert result.exit_code == 0
    assert all(f"\n  {command.__name__} " in result.stdout for command in COMMANDS.values())


@pytest.mark.parametrize("argument", ["--version", "version"])
def test_version_argument_prints_version(argument):
    assert run_cli(argument) == (0, f"kubectl-quota {__version__}\n", "")
