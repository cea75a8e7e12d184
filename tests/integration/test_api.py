"""The Python API: its documented example, fresh reads, and the absence of side effects."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import kubectl_quota
from kubectl_quota import api
from kubectl_quota.errors import PluginError
from tests.support.builders import build_quota

ROOT = Path(__file__).parents[2]
SIDE_EFFECT_SCRIPT = """
import gc, logging, os, signal, sys, warnings
import urllib3  # its import adds warning filters

def read_state():
    log_level = logging.getLogger("kubectl_quota").level
    return sys.get_lazy_imports(), [*warnings.filters], gc.isenabled(), signal.getsignal(2), log_level, dict(os.environ)

sys.set_lazy_imports("all")
before = read_state()
from kubectl_quota import api
with api.connect(sys.argv[1], "admin", insecure_skip_tls_verify=True) as source:
    api.get_usage(source)
assert read_state() == before
assert "typer" not in sys.modules
"""


def test_documented_example_prints_documented_output(monkeypatch, capsys):
    code, expected_output = re.findall(r"(?s)```\w+\n(.*?)```", (ROOT / "docs/api.md").read_text())[:2]
    monkeypatch.chdir(ROOT)
    exec(code, {})
    assert capsys.readouterr().out == expected_output


def test_closed_source_reads_fresh_data(namespace):
    with api.connect(namespace.control_plane.kubeconfig, "admin") as source:
        assert api.get_usage(source, namespace=namespace.name).namespaces[0].quotas == []
    namespace.create(build_quota({"pods": 3}))
    with source:
        (quota,) = api.get_usage(source, namespace=namespace.name).namespaces[0].quotas
    assert str(quota.resources[0].hard) == "3"


def test_package_root_exports_the_api():
    assert kubectl_quota.get_usage is api.get_usage
    assert all(getattr(module, name) for module in (kubectl_quota, api) for name in module.__all__)


def test_snapshot_source_serves_several_calls(snapshot_path):
    source = api.open_snapshot(snapshot_path)
    assert api.evaluate_manifests(source, targets=["deploy/web"], namespace="shop", replicas=6).verdict == "blocked"
    assert api.evaluate_manifests(source, targets=["deploy/web"], namespace="shop", replicas=1).verdict == "fits"
    assert api.explain_rejections(source, namespace="other").findings[0].code == "not-refused"
    assert api.suggest_quota(source, namespace="shop").suggestions[0].namespace == "shop"
    with pytest.raises(PluginError, match="several namespaces"):
        api.get_usage(source)


def test_api_changes_no_process_state_and_imports_no_typer(control_plane):
    command = [sys.executable, "-c", SIDE_EFFECT_SCRIPT, control_plane.kubeconfig]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
