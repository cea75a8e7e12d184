"""The text and CSV output of `usage`, and its flags."""

import csv
import re

import pytest
import yaml

from kubectl_quota.findings.text_format import format_percent
from kubectl_quota.output.text_writer import OutputOptions, Styled, TextWriter, wrap_text
from tests.support.builders import (
    build_deployment,
    build_hpa,
    build_limit_range,
    build_object,
    build_pod,
    build_quota,
    set_namespace,
    set_owner,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.data import REPOSITORY_ROOT
from tests.support.state_builders import build_owned_pods, build_quota_with_status

LONG_NAME = "a-very-long-name-as-helm-makes-them-from-a-release-and-a-chart"


def build_shop_snapshot():
    web, db = (
        build_deployment(replicas=7, cpu="350m", memory="512Mi"),
        build_deployment("db", 3, cpu="500m", memory="512Mi"),
    )
    pods = [
        *build_owned_pods(web, 7, cpu="350m", memory="512Mi"),
        *build_owned_pods(db, 3, cpu="500m", memory="512Mi"),
    ]
    hard = {"requests.cpu": 4, "requests.memory": "8Gi", "pods": 40}
    used = {"requests.cpu": "3950m", "requests.memory": "5Gi", "pods": 10}
    defaults = build_limit_range(min={"cpu": "100m"}, defaultRequest={"cpu": "250m", "memory": "64Mi"})
    return set_namespace([build_quota_with_status(hard, used), defaults, web, db, build_hpa(), *pods], "shop")


def build_long_name_snapshot():
    key = "premium-encrypted.storageclass.storage.k8s.io/requests.storage"
    snapshot = [build_quota_with_status({"pods": 50, key: "1500Gi"}, {"pods": 40, key: 0}, LONG_NAME)]
    for number in range(40):
        name = f"{LONG_NAME[: 5 + number]}x"
        workload = build_deployment(name, cpu="125m")
        snapshot += [workload, build_hpa(name, 30), *build_owned_pods(workload, 1, cpu="125m")]
    return set_namespace(snapshot, LONG_NAME)


def build_multi_namespace_snapshot():
    used = {"idle": 1, "full": 10, "half": 5}
    quotas = [
        obj
        for name in used
        for obj in set_namespace([build_quota_with_status({"pods": 10}, {"pods": used[name]})], name)
    ]
    return [
        build_object("v1", "Namespace", "bare"),
        *quotas,
        *set_namespace([build_quota_with_status({"pods": 0}, {"pods": 0})], "banned"),
    ]


@pytest.fixture
def render_in_terminal(monkeypatch):
    """Return a function that runs `usage` as if stdout were a color terminal of `width` columns."""

    def render_in_terminal(width, *args, snapshot):
        monkeypatch.setattr(
            "kubectl_quota.cli.terminal.OutputOptions", lambda *_, **__: OutputOptions(width, True, True)
        )
        return run_cli("usage", *args, snapshot=snapshot).stdout

    return render_in_terminal


def test_text_lists_usage_consumers_headroom_and_limit_ranges():
    assert run_cli("usage", snapshot=build_shop_snapshot()).stdout.startswith(
        """\
Namespace shop

ResourceQuota/compute
RESOURCE          USED   HARD   FREE   USE               TOP CONSUMERS
requests.cpu      3.95   4      0.05   #########.  99%   web 2.45, db 1.5
requests.memory   5Gi    8Gi    3Gi    ######....  62%   web 3.5Gi, db 1.5Gi
pods              10     40     30     ##........  25%   web 7, db 3

Requests by workload
WORKLOAD         PODS   CPU    MEMORY   CAN ADD   NEXT ROLLOUT   MAX REPLICAS
Deployment/web   7      2.45   3.5Gi    0 more    throttled      10, but only 7 fit
Deployment/db    3      1.5    1.5Gi    0 more    stuck          -

LimitRange/defaults, per Container
RESOURCE   MIN    DEFAULT REQUEST
cpu        100m   250m
memory     -      64Mi
"""
    )


def test_terminal_output_has_color_and_bars(render_in_terminal):
    assert "\x1b[33m█████████▉  99%\x1b[0m" in render_in_terminal(100, snapshot=build_shop_snapshot())


@pytest.mark.parametrize("width", [80, 100])
@pytest.mark.parametrize("args", [(), ("-A",)])
def test_long_names_fit_terminal_width_without_truncation(render_in_terminal, width, args):
    text = re.sub(r"\x1b\[\d+m", "", render_in_terminal(width, *args, snapshot=build_long_name_snapshot()))
    assert [line for line in text.splitlines() if len(line) > width] == []
    assert LONG_NAME in text


def test_long_lists_are_truncated_only_in_default_text():
    assert (
        "... and 25 more workloads; -o wide shows all." in run_cli("usage", snapshot=build_long_name_snapshot()).stdout
    )
    assert "more workloads" not in run_cli("usage", "-o", "wide", snapshot=build_long_name_snapshot()).stdout
    namespace = run_json_report("usage", snapshot=build_long_name_snapshot())["namespaces"][0]
    assert (
        len(namespace["workloads"]) == max(len(row["consumers"]) for row in namespace["quotas"][0]["resources"]) == 40
    )


def test_text_shows_15_most_utilized_quotas():
    output = run_cli(
        "usage",
        snapshot=[build_quota_with_status({"pods": 99}, {"pods": index}, f"q{index:02}") for index in range(20)],
    ).stdout
    assert re.findall(r"^ResourceQuota/(\w+)", output, re.M) == [f"q{index:02}" for index in range(19, 4, -1)]
    assert "5 more quotas" in output


def test_wide_output_lists_container_amounts_and_sources():
    snapshot = [build_limit_range(defaultRequest={"cpu": "250m"}), build_deployment(memory="1Gi")]
    text = run_cli("usage", "-o", "wide", snapshot=snapshot).unwrapped_stdout
    assert "Deployment/web app requests.cpu 250m default of LimitRange/defaults" in text
    assert "Deployment/web app requests.memory 1Gi set in Deployment/web" in text


@pytest.mark.parametrize(("used", "expected_percentage"), [("9999m", " 99%"), ("10", "100%"), ("10001m", "101%")])
def test_only_exactly_full_quota_shows_100_percent(used, expected_percentage):
    assert (
        expected_percentage in run_cli("usage", snapshot=[build_quota_with_status({"cpu": 10}, {"cpu": used})]).stdout
    )


def test_all_namespaces_prints_one_row_each_by_descending_utilization():
    lines = run_cli("usage", "-A", "--no-headers", snapshot=build_multi_namespace_snapshot()).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["full", "half", "idle", "banned", "bare"]
    assert lines[0].split() == ["full", "pods", "10", "10", "##########", "100%", "compute", "ok", "-"]


@pytest.mark.parametrize(("threshold", "code"), [(56.9, 1), (57, 0), (100, 0), ("nan", 2), (-1, 2)])
def test_fail_above_exits_1_only_strictly_above_threshold(threshold, code):
    snapshot = [build_quota_with_status({"pods": 100, "secrets": 0}, {"pods": 57, "secrets": 3})]
    assert run_cli("usage", f"--fail-above={threshold}", snapshot=snapshot).exit_code == code


def test_csv_output_logs_threshold_finding_to_stderr():
    result = run_cli("usage", "-A", "-o", "csv", "--fail-above", 90, snapshot=build_multi_namespace_snapshot())
    assert (result.exit_code, result.stderr) == (
        1,
        "full: ResourceQuota/compute: pods is above 90%, at 10 of 10.\n",
    )


def test_csv_has_exact_unitless_numbers():
    assert run_cli("usage", "-o", "csv", snapshot=build_shop_snapshot()).stdout.splitlines()[:3] == [
        "namespace,quota,resource,used,hard,free,percent,top holder,scope",
        "shop,ResourceQuota/compute,requests.cpu,3.95,4,0.05,98.8,Deployment/web,",
        "shop,ResourceQuota/compute,requests.memory,5368709120,8589934592,3221225472,62.5,Deployment/web,",
    ]
    assert run_cli("usage", "-o", "csv", "--no-headers", snapshot=build_shop_snapshot()).stdout.startswith("shop,")


def test_csv_cells_are_escaped_against_formulas():
    snapshot = [
        build_quota_with_status({"pods": 1, "@SUM(1)/x": 1}, {"pods": 2}),
        set_owner(build_pod(), build_object("x.io/v1", " =1+1", 'a",\n=2')),
    ]
    _, pods, formula_row = csv.reader(run_cli("usage", "-o", "csv", snapshot=snapshot).stdout.splitlines())
    assert (pods[5], pods[7], formula_row[2]) == ("-1", "' =1+1/a\",\\n=2", "'@SUM(1)/x")


@pytest.mark.parametrize("output", [(), *(("-o", output_format) for output_format in ("wide", "csv", "json", "yaml"))])
def test_control_characters_are_escaped_in_every_format(output):
    name = "evil\x1b[2J\x07\r\x7f\x9b\u202e"
    snapshot = [
        build_quota_with_status({"pods": 1, name: 1}, {"pods": 1}, name),
        build_pod(name),
        build_limit_range(name, max={name: "1"}),
    ]
    stdout = run_cli("usage", *output, snapshot=snapshot).stdout
    assert "evil" in stdout
    assert stdout.replace("\n", "").isprintable()


def test_yaml_report_equals_json_report():
    as_yaml = yaml.safe_load(run_cli("usage", "-o", "yaml", snapshot=build_shop_snapshot()).stdout)
    assert as_yaml | {"exit": 0} == run_json_report("usage", snapshot=build_shop_snapshot())


def test_overwide_table_wraps_without_losing_text():
    writer = TextWriter(OutputOptions(width=36))
    writer.add_table(["NAME", "N", "WHY"], [["n" * 34, "1", "short"], ["b", "2", Styled("many words " * 4, "red")]])
    assert str(writer).splitlines() == [
        "NAME  N  WHY",
        "n" * 34,
        "      1  short",
        "b     2  many words many words many",
        "         words many words",
    ]


def test_threshold_finding_is_never_truncated():
    blocked = [build_deployment(f"web-{number}") for number in range(12)]
    result = run_cli(
        "usage", "--fail-above", "90%", snapshot=[build_quota_with_status({"pods": 1}, {"pods": 1}), *blocked]
    )
    assert (
        result.exit_code,
        "more findings; -o wide" in result.stdout,
        "pods is above 90%" in result.unwrapped_stdout,
    ) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("flag", ["-ocsv", "--no-headers"])
def test_row_only_output_logs_missing_quota_to_stderr(flag):
    assert "has no quota" in run_cli("usage", flag, snapshot=[build_pod()]).stderr


def test_long_consumer_name_is_not_truncated():
    consumer = build_deployment(f"{LONG_NAME * 2}-querier")
    output = run_cli(
        "usage",
        snapshot=[build_quota_with_status({"pods": 9}, {"pods": 1}), consumer, *build_owned_pods(consumer, 1)],
    ).stdout
    assert f"% {LONG_NAME * 2}-querier 1 Requests" in " ".join(output.split())


@pytest.mark.parametrize("flags", [[], ["-owide"]])
def test_no_headers_prints_only_rows_prefixed_by_object(flags):
    web = build_deployment(cpu="100m")
    policy = (
        build_quota_with_status({"pods": 9}, {"pods": 1}),
        build_quota({}, "empty"),
        build_limit_range(max={"cpu": "1"}),
    )
    lines = run_cli(
        "usage", "--no-headers", *flags, snapshot=[*policy, web, *build_owned_pods(web, 1)]
    ).stdout.splitlines()
    first_columns = {line.partition(" ")[0] for line in lines}
    assert first_columns == {"ResourceQuota/compute", "Deployment/web", "LimitRange/defaults"}


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (26, ["      AFTER", "NAME  APPLY  WHY", "web   2      unschedulable"]),
        (24, ["      AFTER", "NAME  APPLY", "  WHY", "web   2", "  unschedulable"]),
    ],
)
def test_overwide_table_stacks_titles_then_moves_last_column_below(width, expected):
    writer = TextWriter(OutputOptions(width=width))
    writer.add_table(["NAME", "AFTER APPLY", "WHY"], [["web", "2", "unschedulable"]])
    assert str(writer).splitlines() == expected


@pytest.mark.parametrize(
    "command",
    [
        "rightsize --snapshot history.json",
        "suggest --snapshot history.json",
        "usage -A -o wide --snapshot shop.yaml",
        "whatif -f deploy.yaml -o wide --snapshot shop.yaml",
        "whatif -f limits.yaml -A --snapshot shop.yaml",
    ],
)
def test_examples_fit_80_columns_except_for_commands(monkeypatch, command):
    monkeypatch.chdir(REPOSITORY_ROOT / "examples")
    monkeypatch.setattr(
        "kubectl_quota.cli.terminal.OutputOptions", lambda *args: OutputOptions(80, True, False, *args[3:])
    )
    lines = run_cli(*command.split()).stdout.splitlines()
    assert len(lines) > 5
    assert [line for line in lines if len(line) > 80 and "  kubectl " not in line] == []


@pytest.mark.parametrize(("amount", "expected"), [(0, "0%"), (1, "<1%"), (999, "99%"), (1000, "100%"), (1001, "101%")])
def test_percent_is_0_or_100_only_if_exact(amount, expected):
    assert format_percent(amount, 1000) == expected


def test_command_in_backticks_stays_on_one_line_if_it_fits():
    assert wrap_text("Now run `a b c`, or `d e f g h i j`.", 12) == ["Now run", "`a b c`, or", "`d e f g h i", "j`."]
