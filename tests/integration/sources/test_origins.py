"""Amounts in generated manifests are located at the template or file that they came from."""

import os
from pathlib import Path

import yaml

from tests.support.builders import build_container, build_deployment
from tests.support.chart_builders import build_shop_snapshot
from tests.support.cli_runner import redirect_stdin, run_json_report
from tests.support.control_plane.binaries import install_binaries


def list_amount_sources(*arguments):
    report = run_json_report("whatif", *arguments, snapshot=build_shop_snapshot({"requests.cpu": 9}))
    return {part["container"]: part["source"] for part in report["namespaces"][0]["workloads"][0]["podCostParts"]}


def test_piped_helm_output_is_located_at_template_and_file_at_line(tmp_path):
    text = "---\r\n# Source: shop/templates/web.yaml\r\n" + yaml.safe_dump(build_deployment(cpu=1))
    with redirect_stdin(text):
        assert list_amount_sources("-f", "-") == {"app": "Deployment/web in shop/templates/web.yaml"}
    (tmp_path / "saved.yaml").write_text(text)
    line = [line.strip() for line in text.splitlines()].index("cpu: 1") + 1
    assert list_amount_sources("-f", tmp_path / "saved.yaml") == {"app": f"{tmp_path}/saved.yaml:{line}"}


def test_kustomization_is_located_at_base_file_unless_patched(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{install_binaries()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    base = build_deployment(
        spec={"containers": [build_container("app", cpu="100m"), build_container("log", cpu="50m")]}
    )
    patch = build_deployment(spec={"containers": [build_container("log", cpu="70m")]})
    files = {
        "base/web.yaml": base,
        "base/kustomization.yaml": {"resources": ["web.yaml"]},
        "prod/patch.yaml": patch,
        "prod/kustomization.yaml": {"resources": ["../base"], "namePrefix": "p-", "patches": [{"path": "patch.yaml"}]},
    }
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(yaml.safe_dump(content))
    line = [line.strip() for line in Path("base/web.yaml").read_text().splitlines()].index("cpu: 100m") + 1
    assert list_amount_sources("-k", "prod") == {
        "app": f"base/web.yaml:{line}",
        "log": "a patch of Deployment/p-web in base/web.yaml",
    }
