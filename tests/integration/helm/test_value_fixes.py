"""`whatif --chart` against a snapshot, with real Helm."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.builders import build_deployment, build_rolling_update
from tests.support.chart_builders import build_deployment_template, build_shop_snapshot, write_chart, write_web_chart
from tests.support.cli_runner import redirect_stdin, run_cli, run_json_report, run_snapshot_cli
from tests.support.reports import get_first_finding, get_fix, get_workload
from tests.support.state_builders import build_deployment_tree

CHART = Path("chart")
CHART_FLAGS = ("--chart", "chart", "--release", "shop")
CPU_QUOTA = {"requests.cpu": "900m"}


def evaluate_chart(*flags, hard=CPU_QUOTA, objects=(), chart="chart"):
    snapshot = build_shop_snapshot(hard, *objects)
    return run_json_report("whatif", "--chart", chart, "--release", "shop", *flags, snapshot=snapshot)


def list_values(report):
    return [fix["values"] for fix in get_first_finding(report)["fixes"] if fix["values"]]


def test_fitting_release_costs_one_render(helm_log):
    write_web_chart(CHART)
    assert evaluate_chart(hard={"requests.cpu": 9})["verdict"] == "fits"
    assert helm_log.read_text().split() == ["template"]


def test_fix_names_value_and_line_of_last_values_file():
    write_web_chart(CHART)
    Path("a.yaml").write_text("web: {resources: {requests: {cpu: 700m}}}\n")
    Path("b.yaml").write_text("\ufeff# prod\r\nweb:\r\n  resources:\r\n    requests:\r\n      cpu: 600m\r\n")
    report = evaluate_chart("--values", "a.yaml,b.yaml")
    finding = get_first_finding(report)
    fix = get_fix(finding, "shrink the pod")
    assert fix["values"] == {"web.resources.requests.cpu": "450m"}
    assert fix["summary"] == "--set web.resources.requests.cpu=450m (overrides b.yaml:5)"
    assert get_fix(finding, "run fewer pods")["values"] == {"web.replicaCount": "1"}
    assert get_fix(finding, "raise the quota")["values"] is None
    assert fix["notes"][-1] == "With it the verdict is at-risk (next-rollout-stuck)."
    assert finding["location"] == {"file": "b.yaml", "line": 5}
    assert get_workload(report, "web")["podCostParts"][0]["source"] == "web.resources.requests.cpu in b.yaml:5"


def test_value_from_set_string_is_overridden_with_set_string():
    write_web_chart(CHART)
    fix = get_fix(get_first_finding(evaluate_chart("--set-string", "web.resources.requests.cpu=1")), "shrink the pod")
    assert fix["summary"].startswith("--set-string web.resources.requests.cpu=450m")


@pytest.mark.parametrize(
    ("values", "template"),
    [
        ("web: {}\n", build_deployment_template()),
        ("web:\n  port: 80\n  # resources: {}\n", build_deployment_template(resources='(get .Values "web").resources')),
        ("web: {image: a}\n", build_deployment_template(resources='(get .Values "web").resources')),
    ],
    ids=["only in a template", "only in a comment", "beside an image"],
)
def test_value_absent_from_defaults_is_found(values, template):
    write_chart(CHART, values, web=template)
    assert list_values(evaluate_chart(hard={"limits.memory": "9Gi"})) == [{"web.resources.limits.memory": "512Mi"}]


def test_value_is_found_in_aliased_subchart_of_archive():
    write_chart(CHART, "", metadata={"dependencies": [{"name": "shop", "version": "1.0.0", "alias": "front"}]})
    write_web_chart(Path("subchart"))
    subprocess.run(["helm", "package", "subchart", "-d", "chart/charts"], check=True, capture_output=True)
    subprocess.run(["helm", "package", "chart"], check=True, capture_output=True)
    assert {"front.web.resources.requests.cpu": "450m"} in list_values(evaluate_chart(chart="shop-1.0.0.tgz"))


def test_fix_keeps_other_amounts_of_preset():
    preset = 'dict "requests" (dict "cpu" "1" "memory" "1Gi") "limits" (dict "cpu" "2" "ephemeral-storage" "2Gi")'
    template = build_deployment_template(resources=f".Values.resources | default ({preset})")
    write_chart(CHART, "resourcesPreset: small\nresources: {}\n", web=template)
    fix = get_fix(get_first_finding(evaluate_chart()), "shrink the pod")
    assert fix["values"] == {
        "resources.requests.cpu": "900m",
        "resources.requests.memory": "1Gi",
        "resources.limits.cpu": "2000m",
        "resources.limits.ephemeral-storage": "2Gi",
    }
    assert fix["summary"].endswith("(overrides resourcesPreset in chart/values.yaml:1)")


def test_scalar_value_with_dotted_key_is_found():
    template = build_deployment_template(resources='dict "requests" (dict "cpu" (get .Values "app.cpu"))')
    write_chart(CHART, "app.cpu: 1\n", web=template)
    assert list_values(evaluate_chart()) == [{r"app\.cpu": "900m"}]


@pytest.mark.parametrize("is_exposed", [True, False])
def test_strategy_is_offered_only_if_chart_exposes_it(is_exposed):
    strategy = build_rolling_update(1, 0)
    spec = "strategy: " + ("{{ toJson .Values.strategy }}" if is_exposed else json.dumps(strategy["strategy"]))
    values = strategy | {"image": "app:2", "web": {"resources": {"requests": {"cpu": "500m"}}}}
    write_chart(CHART, yaml.safe_dump(values), web=build_deployment_template(spec=spec))
    report = evaluate_chart(objects=build_deployment_tree(build_deployment(cpu="500m")))
    actions = {fix["action"]: fix["values"] for fix in get_first_finding(report)["fixes"]}
    assert actions["shrink the pod"] == {"web.resources.requests.cpu": "400m"}
    expected = {"strategy.rollingUpdate.maxSurge": "0", "strategy.rollingUpdate.maxUnavailable": "1"}
    assert actions.get("change the strategy", "absent") == (expected if is_exposed else "absent")


def test_hard_coded_amount_is_located_at_its_template():
    write_chart(CHART, "", web=build_deployment_template(resources='dict "requests" (dict "cpu" "1")'))
    fix = get_fix(get_first_finding(evaluate_chart()), "shrink the pod")
    assert fix["values"] is None
    assert fix["summary"].endswith("(Deployment/web in chart/templates/web.yaml)")
    assert "No Helm value was found that makes this change." in fix["notes"]


def test_value_that_schema_rejects_is_not_offered():
    write_web_chart(CHART)
    schema = {"properties": {"web": {"properties": {"replicaCount": {"minimum": 2, "maximum": 5}}}}}
    (CHART / "values.schema.json").write_text(json.dumps(schema))
    assert list_values(evaluate_chart()) == [{"web.resources.requests.cpu": "450m"}]


def test_many_values_and_failing_markers_cost_five_renders(helm_log):
    names = [f"app{index}" for index in range(12)]
    values = {name: {"replicas": 2, "resources": {"requests": {"cpu": "100m"}}} for name in names}
    templates = {name: build_deployment_template(name, replicas=f".Values.{name}.replicas") for name in names}
    guard = '{{ if gt (int .Values.app0.replicas) 5 }}{{ fail "too many" }}{{ end }}'
    write_chart(CHART, yaml.safe_dump(values), guard=guard, **templates)
    report = evaluate_chart(hard={"requests.cpu": "2300m"})
    assert len(helm_log.read_text().split()) <= 5
    flags = [f"--set={key}={value}" for key, value in list_values(report)[0].items()]
    assert evaluate_chart(*flags, hard={"requests.cpu": "2300m"})["exit"] == 0


def test_values_from_stdin_reach_every_render():
    write_web_chart(CHART)
    with redirect_stdin("web: {replicaCount: 3}\n"):
        assert {"web.resources.requests.cpu": "300m"} in list_values(evaluate_chart("--values", "-"))


@pytest.mark.parametrize(("flags", "has_values"), [((), False), (("--helm-flag=--reset-values",), True)])
def test_upgrade_gets_no_value_that_would_discard_kept_values(flags, has_values):
    write_web_chart(CHART)
    report = evaluate_chart("--helm-flag=--is-upgrade", *flags)
    assert (report["verdict"], bool(list_values(report))) == ("blocked", has_values)


def test_upgrade_that_needs_lookup_is_rendered_as_install():
    guard = '{{ if and .Release.IsUpgrade (not (lookup "v1" "Secret" "a" "b")) }}{{ fail "no password" }}{{ end }}'
    write_web_chart(CHART, guard=guard)
    report = evaluate_chart("--helm-flag=--is-upgrade", hard={"pods": 9})
    assert (report["verdict"], [gap["cause"] for gap in report["gaps"]]) == (
        "fits",
        ["dry-run", "helm-values", "helm-lookup"],
    )


@pytest.mark.parametrize(
    ("live_replicas", "flags", "verdict"),
    [
        (2, (), "fits"),
        (5, (), "unknown"),
        (5, ("--helm-flag=--reset-values",), "fits"),
        (5, ("--ignore=helm-values",), "fits"),
    ],
)
def test_upgrade_without_values_is_unknown_if_defaults_shrink_the_release(live_replicas, flags, verdict):
    write_web_chart(CHART)
    live = build_deployment_tree(build_deployment("web", live_replicas, cpu="100m"))
    report = evaluate_chart("--helm-flag=--is-upgrade", *flags, hard={"pods": 99}, objects=live)
    assert report["verdict"] == verdict


@pytest.mark.parametrize("output", ["wide", "json", "markdown", "github"])
def test_secret_values_are_never_printed(output):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: {{ .Values.password }} }\n"
    write_web_chart(CHART, secret=secret)
    result = run_cli(
        "whatif", *CHART_FLAGS, "--set=password=hunter2", "-v", "-o", output, snapshot=build_shop_snapshot(CPU_QUOTA)
    )
    assert result.exit_code == 1
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("flags", "expected_error"),
    [
        (("--set", "password=hunter2"), "the chart does not render: execution error at (shop/templates/guard.yaml"),
        (("--set", "a=b,hunter2"), "failed parsing --set data"),
        (("--values", "absent.yaml"), "absent.yaml: no such file"),
        (("--values", "broken.yaml"), "broken.yaml:1: an alias has no anchor"),
        (("--reuse-values",), "needs a cluster and not a snapshot"),
        (("--helm-flag=--output-dir=out",), "a Helm flag must be one of"),
        (("-f", "prod.yaml"), "give a values file with --values"),
    ],
)
def test_bad_input_exits_2_without_quoting_values(flags, expected_error):
    write_web_chart(CHART, guard='{{ with .Values.password }}{{ fail (print "weak: " .) }}{{ end }}')
    Path("broken.yaml").write_text("password: *hunter2\n")
    result = run_snapshot_cli("whatif", *CHART_FLAGS, *flags, snapshot=build_shop_snapshot(CPU_QUOTA))
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert expected_error in result.stderr
    assert "hunter2" not in result.stderr


def test_missing_dependency_and_missing_helm_exit_2(monkeypatch):
    write_chart(CHART, "", metadata={"dependencies": [{"name": "redis", "version": "1.0.0"}]})
    result = run_cli("whatif", *CHART_FLAGS, snapshot=build_shop_snapshot(CPU_QUOTA))
    assert (result.exit_code, "missing in charts/ directory: redis" in result.stderr) == (2, True)
    monkeypatch.setenv("PATH", "absent")
    result = run_cli("whatif", *CHART_FLAGS, snapshot=build_shop_snapshot(CPU_QUOTA))
    assert (result.exit_code, result.stderr) == (2, "--chart needs helm on the PATH\n")


def test_suggest_sizes_chart_without_cluster():
    write_web_chart(CHART)
    result = run_cli("suggest", *CHART_FLAGS, "--set", "web.replicaCount=3", "--keys", "requests.cpu")
    expected = run_cli("suggest", "--keys", "requests.cpu", manifests=[build_deployment(replicas=3, cpu="500m")])
    assert yaml.safe_load(result.stdout)["spec"]["hard"] == yaml.safe_load(expected.stdout)["spec"]["hard"]


def test_value_that_also_scales_down_another_workload_is_not_offered():
    values = "replicas: 3\nweb: {resources: {requests: {cpu: 400m}}}\nworker: {resources: {requests: {cpu: 0}}}\n"
    templates = {name: build_deployment_template(name, replicas=".Values.replicas") for name in ("web", "worker")}
    write_chart(CHART, values, **templates)
    report = evaluate_chart(objects=build_deployment_tree(build_deployment("worker", replicas=3, cpu=0)))
    assert list_values(report) == [{"web.resources.requests.cpu": "300m"}]
    assert {"replicas": "2"} in list_values(evaluate_chart())
