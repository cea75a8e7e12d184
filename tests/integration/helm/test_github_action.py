"""The composite Action: its shell steps run here, and actionlint checks it. GitHub itself is not run."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

from tests.support.chart_builders import build_shop_snapshot, write_web_chart
from tests.support.control_plane.binaries import install_binaries

ROOT = Path(__file__).parents[3]
ACTION = yaml.safe_load((ROOT / "github-action/action.yml").read_text())
_, INSTALL_STEP, CHECK_STEP = ACTION["runs"]["steps"]
INPUTS = {"namespace": "shop", "chart": "chart", "release": "shop", "snapshot": "shop.json"}


def run_step(step, **inputs):
    """Run `step` as the runner does, and return the process and the job summary."""
    expressions = {f"inputs.{name}": inputs.get(name, "") for name in ACTION["inputs"]}
    expressions["steps.python.outputs.python-path"] = sys.executable
    summary = Path("summary.md").absolute()
    summary.write_text("")
    environment = {name: expressions[value.strip("${} ")] for name, value in step["env"].items()} | {
        "RUNNER_TEMP": os.path.abspath("runner"),
        "GITHUB_ACTION_PATH": str(ROOT / "github-action"),
        "GITHUB_WORKSPACE": os.getcwd(),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True), summary.read_text()


@pytest.fixture(autouse=True)
def _write_repository(helm_log):
    write_web_chart(Path("chart"))
    items = build_shop_snapshot({"requests.cpu": "900m"})
    Path("shop.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


@pytest.fixture
def _link_installation():
    Path("runner/kubectl-quota").mkdir(parents=True)
    Path("runner/kubectl-quota/bin").symlink_to(sysconfig.get_path("scripts"))


@pytest.mark.usefixtures("_link_installation")
def test_blocked_chart_annotates_values_file_and_writes_summary():
    Path("prod, $(eu).yaml").write_text("web:\n  resources:\n    requests:\n      cpu: 600m\n")
    process, summary = run_step(CHECK_STEP, **INPUTS, values='"prod, $(eu).yaml"\n', args="--strict\n--fail-above=90")
    assert process.returncode == 1, process.stderr
    assert "\n::error file=prod%2C $(eu).yaml,line=4,title=quota%3A exceeded-quota::Deployment/web" in process.stdout
    assert all(line.startswith("::") for line in process.stdout.splitlines())
    for text in ("### BLOCKED", "| create | Deployment/web |", "--set web.resources.requests.cpu=450m", "> Please"):
        assert text in summary


@pytest.mark.usefixtures("_link_installation")
def test_error_is_written_to_summary():
    process, summary = run_step(CHECK_STEP, **INPUTS, values="absent.yaml")
    assert (process.returncode, process.stdout[:8], "absent.yaml" in summary) == (2, "::error ", True)
    assert run_step(CHECK_STEP, namespace="shop", snapshot="shop.json")[0].returncode == 2


@pytest.mark.shipping
def test_install_step_installs_working_command():
    process, _ = run_step(INSTALL_STEP)
    assert process.returncode == 0, process.stderr
    process, summary = run_step(CHECK_STEP, **INPUTS, set="web.replicaCount=1\nimage=app:2")
    assert (process.returncode, summary[:4]) == (0, "### "), process.stderr


def test_action_and_documented_workflow_pass_actionlint():
    """actionlint reads only the metadata of an action, so its steps are checked as those of a workflow."""
    documented = re.search(r"(?s)```yaml\n(on:.*?)```", (ROOT / "docs/ci.md").read_text())[1]
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflows = Path(".github/workflows")
    workflows.mkdir(parents=True)
    Path(".git").mkdir()
    shutil.copytree(ROOT / "github-action", "kubectl-quota/github-action")
    (workflows / "documented.yml").write_text(documented)
    (workflows / "steps.yml").write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}})
    )
    directory = install_binaries("actionlint", "shellcheck")
    process = subprocess.run(
        [directory / "actionlint", f"-shellcheck={directory}/shellcheck"], capture_output=True, text=True
    )
    assert (process.returncode, process.stdout) == (0, ""), process.stderr
