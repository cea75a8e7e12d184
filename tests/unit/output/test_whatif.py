"""The text, Markdown and annotations of `whatif`."""

import pytest

from tests.support.builders import build_cron_job, build_deployment, build_hpa, build_object, build_service
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.data import REPOSITORY_ROOT
from tests.support.reports import list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot


def test_shared_deficit_is_one_message_with_fixes_for_release():
    inputs = {
        "manifests": [build_deployment(name, cpu="500m") for name in "abc"],
        "snapshot": build_quota_snapshot({"requests.cpu": "1200m"}),
    }
    text = run_cli("whatif", **inputs).unwrapped_stdout
    assert text.startswith(
        "BLOCKED Deployment/a, Deployment/b and Deployment/c do not fit: "
        "they exceed requests.cpu by 300m in ResourceQuota/compute."
    )
    assert "error" not in text
    assert "Any one of these makes it fit" in text
    assert list_causes(run_json_report("whatif", **inputs), "error") == ["exceeded-quota"] * 3


def test_change_list_and_needed_column_show_figures():
    live = build_deployment_tree(build_deployment(replicas=4, cpu="500m"))
    manifests = [build_deployment(replicas=4, cpu="800m"), build_service()]
    result = run_cli(
        "whatif", manifests=manifests, snapshot=build_quota_snapshot({"requests.cpu": 3, "services": 1}, *live)
    )
    assert "rollout Deployment/web 4 500m → 800m Also created: Service/web." in result.unwrapped_stdout
    assert "NOW AFTER APPLY NEEDED TO FINISH HARD requests.cpu 2 3.2 3.2 3 over by 0.2" in result.unwrapped_stdout


def test_cron_job_run_in_column_is_named():
    result = run_cli("whatif", manifests=[build_cron_job()], snapshot=build_quota_snapshot({"pods": 4}))
    assert "(AFTER APPLY includes one run of CronJob/report)" in result.stdout


@pytest.mark.parametrize("output", [(), ("-o", "markdown")])
def test_unchanged_finding_is_set_apart_with_only_new(output):
    live = [*build_deployment_tree(build_deployment(replicas=2)), build_hpa(maximum=10)]
    manifests = [build_deployment(replicas=2, image="app:2"), build_hpa(maximum=10)]
    inputs = {"manifests": manifests, "snapshot": build_quota_snapshot({"pods": 6}, *live)}
    counted, excluded = run_cli("whatif", *output, **inputs), run_cli("whatif", "--only-new", *output, **inputs)
    assert (counted.exit_code, excluded.exit_code) == (1, 0)
    assert "This was already so before this change" in counted.unwrapped_stdout
    assert "Deployment/web" in excluded.stdout.partition("Already so before this change")[2]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--fail-above", "75"], (0, "fits")),
        (["--fail-above", "74.9%"], (1, "at-risk")),
        (["--fail-above", "50", "--ignore", "quota-above-threshold"], (0, "fits")),
    ],
)
def test_fail_above_compares_usage_after_apply(flags, expected):
    inputs = {"manifests": [build_deployment(replicas=3)], "snapshot": build_quota_snapshot({"pods": 4})}
    report = run_json_report("whatif", *flags, **inputs)
    assert (report["exit"], report["verdict"]) == expected


def test_markdown_reports_error_on_exit_2():
    result = run_cli("whatif", "-f", "<absent>.yaml", "-o", "markdown")
    assert (result.exit_code, r"cannot read \<absent\>.yaml" in result.stdout) == (2, True)


def test_annotation_keeps_object_name_as_text():
    manifests = [build_object("v1", "ConfigMap", "a%0A\n::stop-commands::x")]
    result = run_cli("whatif", "-o", "github", manifests=manifests, snapshot=build_quota_snapshot({"configmaps": 0}))
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["::notice", "::error"]
    assert r"ConfigMap/a%250A\n::stop-commands::x" in result.stdout


def test_needed_column_equals_the_quota_increase():
    live = [build_deployment("a", 2, cpu="300m"), build_deployment("b", 4, cpu="100m")]
    snapshot = build_quota_snapshot({"requests.cpu": 1}, *(*build_deployment_tree(workload) for workload in live))
    manifests = [build_deployment("a", 2, cpu="100m"), build_deployment("b", 4, cpu="200m")]
    text = run_cli("whatif", manifests=manifests, snapshot=snapshot).unwrapped_stdout
    assert "requests.cpu 1 1 1.9 1 over by 0.9" in text
    assert '"requests.cpu":"1900m"' in text


@pytest.mark.parametrize("arguments", [["node/worker-1"], ["-A", "-f", REPOSITORY_ROOT / "examples/limits.yaml"]])
def test_annotations_across_namespaces_name_the_namespace(arguments):
    output = run_cli("whatif", *arguments, "-o", "github", "--snapshot", REPOSITORY_ROOT / "examples/shop.yaml").stdout
    assert {line.split("::")[2].partition(" ")[0] for line in output.splitlines()} == {"shop:"}
