"""The documentation matches real output, and its commands run.

`UPDATE_DOCS=1 pytest tests/integration/test_docs.py` regenerates the README's output and docs/usage.svg.
"""

import os
import re
import shutil
import subprocess
from html import escape

import pytest
import yaml

from kubectl_quota import api
from kubectl_quota.findings.codes import CAUSES
from kubectl_quota.output.text_writer import OutputOptions
from kubectl_quota.output.usage import format_usage
from tests.support.builders import (
    build_deployment,
    build_hpa,
    build_limit_range,
    build_object,
    build_quota,
    build_service,
    build_stateful_set,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.data import REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
COLORS = {"0": "#d4d4d4", "1": "#ffffff", "2": "#8a8a8a", "31": "#f26d6d", "32": "#6cc070", "33": "#e5c07b"}


def sync_and_compare_file(path, text):
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(text)
    return path.read_text() == text


def test_readme_output_is_current(monkeypatch):
    monkeypatch.chdir(REPOSITORY_ROOT)

    def render_console_block(block):
        return f"```console\n$ kubectl quota {block[1]}\n{run_cli(*block[1].split()).stdout}```"

    text, count = re.subn(r"(?s)```console\n\$ kubectl quota (.*?)\n.*?```", render_console_block, PAGES[0].read_text())
    assert count == 3
    assert sync_and_compare_file(PAGES[0], text)


def test_usage_svg_is_current():
    report = api.get_usage(api.open_snapshot(REPOSITORY_ROOT / "examples/shop.yaml"))
    text = "$ kubectl quota usage -n shop\n" + format_usage(report, OutputOptions(terminal=True, color=True), False)
    assert sync_and_compare_file(REPOSITORY_ROOT / "docs/usage.svg", render_svg(text.splitlines()))


def render_svg(lines):
    """Return `lines` as SVG. Each word is positioned by column, so that tables align in any font."""
    elements = []
    for row, line in enumerate(lines):
        column = 0
        for color, text in re.findall(r"\x1b\[(\d+)m([^\x1b]*)", f"\x1b[0m{line}"):
            for word in re.finditer(r"\S+", text):
                x, y, width = 16 + 8.4 * (column + word.start()), 28 + 19 * row, 8.4 * len(word[0])
                attributes = f'x="{x:.1f}" y="{y}" textLength="{width:.1f}" fill="{COLORS[color]}"'
                elements.append(f"<text {attributes}>{escape(word[0])}</text>\n")
            column += len(text)
    size = f'width="760" height="{19 * len(lines) + 24}"'
    svg_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="14">\n'
    return f'{svg_tag}<rect {size} rx="8" fill="#1e1e1e"/>\n{"".join(elements)}</svg>\n'


def test_every_cause_is_documented():
    tables = (REPOSITORY_ROOT / "docs/output.md").read_text().partition("## Causes")[2]
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", tables))
    assert set(re.findall("`(.*?)`", first_cells)) == CAUSES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https:)(.*?)\)", page.read_text())):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text())
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_documented_commands_run_without_error(namespace, tmp_path):
    namespace.create(
        build_quota({"requests.cpu": 4}),
        build_limit_range(defaultRequest={"cpu": "250m"}),
        build_deployment(),
    )
    for name in ("deploy.yaml", "web.yaml"):
        shutil.copy(REPOSITORY_ROOT / "examples/deploy.yaml", tmp_path / name)
    (tmp_path / "quota.yaml").write_text(yaml.safe_dump(build_quota({"requests.cpu": 2})))
    (tmp_path / "prod.yaml").write_text("replicaCount: 2\n")
    shutil.copytree(REPOSITORY_ROOT / "helm-plugin", tmp_path / "helm-plugin")
    config = yaml.safe_load(namespace.control_plane.kubeconfig.read_text())
    for context in config["contexts"]:
        context["context"]["namespace"] = namespace.name
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    environment = namespace.control_plane.build_environment() | {"KUBECONFIG": str(tmp_path / "config")}
    pages = (page for page in PAGES[1:] if page.name != "platform.md")  # fleet/test_platform.py runs that one
    blocks = (block for page in pages for block in re.findall(r"(?s)```\w*\n(.*?)```", page.read_text()))
    lines = [line.removeprefix("$ ") for block in blocks for line in block.splitlines()]
    commands = [line for line in lines if re.search(r"(^|\| )(kubectl|oc) quota |^helm |^oc adm ", line)]
    # These need OpenShift's kinds, and test_extension_apis.py runs them against CRDs.
    commands = [line for line in commands if not re.search("dc/|oc process", line)]
    assert len(commands) > 15
    for line in ["helm create chart", *commands]:
        line = re.sub("(-n |ns/)shop", rf"\g<1>{namespace.name}", line).replace(",appliedclusterresourcequotas", "")
        result = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode in (0, 1), f"{line}\n{result.stdout}{result.stderr}"
        assert "error:" not in result.stderr


def test_documented_minimal_role_yields_no_gaps(namespace):
    role = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", (REPOSITORY_ROOT / "docs/permissions.md").read_text())[1])
    binding = build_object("rbac.authorization.k8s.io/v1", "RoleBinding", "reader") | {
        "roleRef": {"kind": "Role", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": "reader"}],
    }
    release = [
        build_deployment(cpu="100m"),
        build_hpa(),
        build_stateful_set(storage="1Gi", cpu="100m"),
        build_service(),
    ]
    namespace.create(
        role, binding, *release, build_quota({"requests.cpu": 4, "requests.storage": "9Gi", "services": 2})
    )
    wait_until(lambda: run_cli("usage", "--as", "reader", namespace=namespace).exit_code == 0)
    for command, manifests in (["usage"], None), (["explain"], None), (["whatif", "--no-dry-run"], release):
        report = run_json_report(*command, "--as", "reader", manifests=manifests, namespace=namespace)
        assert (report["exit"], report["gaps"]) == (0, [])
