"""The `whatif` verdict, exit code and summary."""

import pytest

from tests.support.builders import build_container, build_cron_job, build_deployment, build_job, build_object, build_pod
from tests.support.cli_runner import run_cli
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

AT_RISK = {"manifests": [build_deployment()], "snapshot": build_quota_snapshot({"pods": 1})}


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ((), 0),
        (("--strict",), 1),
        (("--fail-on", "next-rollout-stuck"), 1),
        (("--fail-on", "no-quota,rollout-throttled"), 0),
        (("--strict", "--ignore", "next-rollout-stuck"), 0),
        (("--fail-on", "next-rolout-stuck"), 2),
    ],
)
def test_strict_fail_on_and_ignore_flags_set_exit_code(flags, code):
    assert run_cli("whatif", *flags, **AT_RISK).exit_code == code


def test_healthy_release_prints_short_fits_summary():
    result = run_cli(
        "whatif",
        manifests=[build_deployment(replicas=2, cpu="100m")],
        snapshot=build_quota_snapshot({"requests.cpu": 4, "services": 9}),
    )
    assert result.stdout.startswith("FITS     Deployment/web fits at 2 replicas. The quota allows up to 40 replicas.\n")
    *summary, _, assumption = result.stdout.splitlines()
    assert (len(summary), assumption.endswith("we assume that it injects nothing.")) == (8, True)


@pytest.mark.parametrize(
    ("manifest", "headline"),
    [(build_cron_job(), "CronJob/report fits with 1 pod."), (build_pod(), "Pod/p fits.")],
)
def test_pod_and_cron_job_headlines_omit_replicas(manifest, headline):
    assert headline in run_cli("whatif", manifests=[manifest], snapshot=build_quota_snapshot({"pods": 4})).stdout


def test_dominant_init_container_is_labelled():
    web = build_deployment(cpu="100m", spec={"initContainers": [build_container("migrate", cpu=2)]})
    result = run_cli("whatif", manifests=[web], snapshot=build_quota_snapshot({"requests.cpu": 1}))
    assert "an init container, which outweighs the others" in result.unwrapped_stdout


def test_joint_peak_above_hard_limit_is_at_risk():
    snapshot = build_quota_snapshot({"pods": 4}, *build_deployment_tree(build_deployment(replicas=2)))
    result = run_cli("whatif", manifests=[build_deployment(replicas=2, image="app:2"), build_job()], snapshot=snapshot)
    assert result.stdout.startswith("AT-RISK")
    assert "pods 2 3 5 4 over by 1" in result.unwrapped_stdout


def test_markdown_and_text_escape_object_names():
    name = "x|<b>[a](http://e)@all\x1b[2J`"
    inputs = {
        "manifests": [build_object("v1", "ConfigMap", name)],
        "snapshot": build_quota_snapshot({"configmaps": 0}),
    }
    markdown, text = run_cli("whatif", "-o", "markdown", **inputs).stdout, run_cli("whatif", **inputs).stdout
    assert markdown.startswith("### BLOCKED")
    assert "| configmaps | 0 | 1 | 1 | 0 | over by 1 |" in markdown
    assert not any(markup in markdown for markup in ("x|", "<b>", "[a]", "http://", "@all", "\x1b"))
    assert "\\x1b[2J" in text
