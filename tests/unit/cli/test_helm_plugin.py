import os

import pytest

from kubectl_quota.cli.helm_plugin import translate_helm_argv
from kubectl_quota.cli.main import COMMANDS
from kubectl_quota.errors import PluginError


@pytest.fixture(autouse=True)
def _clear_helm_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HELM_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("command_line", "expected_flags"),
    [
        ("install --wait shop --timeout 5m ./chart --atomic --dry-run=server -l a=b -o table", ""),
        ("upgrade shop ./chart --install=false", "--helm-flag=--is-upgrade"),
        ("upgrade -i shop ./chart -fa.yaml -f b.yaml", "--helm-flag=--values=a.yaml --helm-flag=--values=b.yaml"),
        ("install shop ./chart --set a=-1 --no-hooks=false", "--helm-flag=--set=a=-1"),
        ("install --server-side shop ./chart", "--server-side=true"),
        ("upgrade -i --server-side false shop ./chart", "--server-side=false"),
        ("upgrade -i --server-side auto shop ./chart --history-max 3", "--history-max=3"),
        ("install --strict --fail-on no-quota shop ./chart -ojson", "--output=json --strict --fail-on=no-quota"),
    ],
)
def test_helm_command_line_translates_to_whatif(command_line, expected_flags):
    expected = ["whatif", "--chart=./chart", "--release=shop", *expected_flags.split()]
    assert translate_helm_argv(command_line.split(), COMMANDS) == expected


def test_global_flags_come_from_environment(monkeypatch):
    monkeypatch.setenv("HELM_NAMESPACE", "shop")
    monkeypatch.setenv("HELM_KUBEASGROUPS", "a,b")
    arguments = translate_helm_argv(["install", "shop", "./chart"], COMMANDS)
    assert arguments[3:] == ["--namespace=shop", "--as-group=a", "--as-group=b"]


@pytest.mark.parametrize("command_line", ["uninstall shop", "install ./chart", "install shop ./chart --set"])
def test_malformed_command_line_is_rejected(command_line):
    with pytest.raises(PluginError, match=r"usage: helm quota|--set needs a value"):
        translate_helm_argv(command_line.split(), COMMANDS)
