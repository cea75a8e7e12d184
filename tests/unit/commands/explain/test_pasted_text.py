"""The text around a pasted error, the fixes for it, and pastes that are no quota error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_quota.admission.status_messages.pasted_text import parse_pasted_text
from tests.support.builders import build_deployment, build_job, build_limit_range, build_pvc, set_namespace
from tests.support.cli_runner import explain_stdin, redirect_stdin, run_cli, run_json_report
from tests.support.reports import get_first_finding, get_fix, get_quota_rows, join_finding_text, list_causes
from tests.support.state_builders import build_deployment_tree, build_single_key_quota, format_exceeded_quota

REJECTION = format_exceeded_quota("worker", "requests.cpu", 2, 2, 3)
TWO_NAMESPACES = [
    *set_namespace([build_single_key_quota(3, 2)], "prod"),
    *set_namespace([build_single_key_quota(40)], "dev"),
]


def explain_in_namespace(text, namespace, snapshot):
    with redirect_stdin(text):
        return run_json_report("explain", "-", "-n", namespace, snapshot=snapshot)


@pytest.mark.parametrize(
    ("template", "expected_namespace"),
    [
        ("POST at: https://api.example/api/v1/namespaces/prod/pods. Message: {}", "prod"),
        ('level=error namespace=prod msg="{}"', "prod"),
        ('{{"error":"{}","namespace":"prod"}}', "prod"),
        ("Using Kubernetes namespace: prod\n{}", "prod"),
        ("$ kubectl apply -n prod -f pod.yaml\n{}", "prod"),
        ("dev  1m  Warning  BackOff  pod/a  restarting\nprod  2m  Warning  FailedCreate  job/b  {}", "prod"),
        ("app-namespace=argocd {}", ""),
        ("namespace=dev starting\nnamespace=test starting\n{}", ""),
    ],
)
def test_surrounding_text_gives_namespace_of_rejection(template, expected_namespace):
    (rejection,) = parse_pasted_text(template.format(REJECTION)).rejections
    assert rejection.namespace == expected_namespace


def test_namespace_in_text_is_read_instead_of_default():
    finding = get_first_finding(explain_stdin(f"namespace=prod {REJECTION}", snapshot=TWO_NAMESPACES))
    assert (finding["namespace"], finding["severity"]) == ("prod", "error")
    assert "1 of 3 is free" in finding["message"]


@pytest.mark.parametrize("prefix", ["namespace=prod ", "namespace=absent ", ""])
def test_same_named_quota_in_other_namespace_never_says_try_again(prefix):
    text = join_finding_text(get_first_finding(explain_in_namespace(prefix + REJECTION, "dev", TWO_NAMESPACES)))
    assert "try again" not in text
    assert ("not dev" if prefix else "is 40 in namespace dev, and 3 in the text") in text


def test_unreadable_namespace_in_text_is_a_gap():
    report = explain_stdin(f"namespace=absent {REJECTION}", snapshot=TWO_NAMESPACES)
    assert "1 of 3 was free" in get_first_finding(report)["message"]
    assert 'namespace "absent" not found' in report["gaps"][0]["message"]


@pytest.mark.parametrize(
    "text",
    [
        "Error: UPGRADE FAILED: resource Deployment/shop/web not ready. status: InProgress",
        "resource not ready, name: web, kind: Deployment, status: InProgress",
        "ready.go:303: [debug] Deployment is not ready: shop/web. 0 out of 2 expected pods are ready",
        'error: deployment "web" exceeded its progress deadline',
        "timeout waiting for: [Deployment/shop/web status: 'InProgress']",
        "error: timed out waiting for the condition on deployments/web",
        "Error: INSTALLATION FAILED: context deadline exceeded",
    ],
)
def test_timeout_leads_to_rejected_workload(text):
    snapshot = set_namespace([build_single_key_quota(1), *build_deployment_tree(build_deployment(cpu=2), 0)])
    finding = get_first_finding(explain_stdin(text, snapshot=snapshot))
    assert (finding["cause"], finding["object"]) == ("exceeded-quota", "Deployment/web")


def test_timeout_without_cluster_names_command_to_run():
    finding = get_first_finding(explain_stdin("pre-upgrade hooks failed: resource Job/shop/migrate not ready."))
    assert "`kubectl quota explain job/migrate -n shop`" in finding["message"]


def test_timeout_of_deleted_object_is_no_usage_error():
    report = explain_stdin("job migrate failed: DeadlineExceeded", snapshot=set_namespace([build_job("other")]))
    assert get_first_finding(report)["message"].startswith("Job/migrate does not exist")


def test_figures_without_excess_are_questioned():
    finding = get_first_finding(explain_stdin(format_exceeded_quota("p", "pods", 1, 0, "027 times in the last hour")))
    assert "cannot be the server's" in join_finding_text(finding)
    assert ("free" in finding["message"], finding["fixes"]) == (False, [])


def test_clause_repeated_in_status_causes_is_one_finding():
    clause = 'Invalid value: "3": must be less than or equal to cpu limit of 1'
    report = explain_stdin(
        f'Pod "p" is invalid: spec.containers[0].resources.requests: {clause}. Cause(message={clause})'
    )
    assert [finding["object"] for finding in report["findings"]] == ["Pod/p"]


def test_webhook_message_keeps_further_lines_up_to_next_log_record():
    text = 'admission webhook "w.example" denied the request: 1 rule failed.\n\ncpu is above 28\nlevel=info retrying'
    assert get_first_finding(explain_stdin(text))["details"][0].endswith("1 rule failed. cpu is above 28")


@pytest.mark.parametrize(
    "table",
    [
        "Name: compute\nNamespace: shop\nResource  Used  Hard\n---- --- ---\npods 1 7\nrequests.cpu\t1450m 1500m\n",
        "NAMESPACE  NAME  AGE  REQUEST  LIMIT\nshop  compute  3d  pods: 1/7, requests.cpu: 1450m/1500m\n",
        "$ oc get quota -n shop\nNAME  REQUEST  LIMIT  AGE\ncompute  pods: 1/7, requests.cpu: 1450m/1500m   3d\n",
    ],
)
def test_quota_table_reports_fullest_key(table):
    report = explain_stdin(table)
    assert (list_causes(report), report["namespaces"][0]["name"]) == (["quota-table"], "shop")
    assert "requests.cpu: 97% is used" in get_first_finding(report)["message"]
    assert {name: row["free"] for name, row in get_quota_rows(report).items()} == {"pods": "6", "requests.cpu": "50m"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("couldn't assign flavors to pod set main: resource cpu unavailable in ClusterQueue", "waiting does not help"),
        ("couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor a", "Kueue holds"),
        ("Normal  Unschedulable  volcano  queue resource quota insufficient", "Volcano holds"),
        ("code=MaxLimitExceeded, message=exceeds projectLimit on fields: limits.cpu=8", "Rancher limits"),
        (
            'admission webhook "q.example" denied the request: resource exceeds GlobalResourceQuota "a"',
            "Capsule limits",
        ),
        (format_exceeded_quota("p", "pods", 1, 4, 4, quota="capsule-oil-0"), "change Tenant/oil"),
        (format_exceeded_quota("p", "pods", 1, 0, 0, quota="default-x2k9q"), "Rancher sets 0"),
    ],
)
def test_other_quota_system_is_named_with_next_step(text, expected):
    assert expected in join_finding_text(get_first_finding(explain_stdin(text)))


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("maximum memory usage per Pod is 2Gi, but limit is 2587436800", ["by 420Mi memory", "allow 2468Mi memory"]),
        ("minimum memory usage per Pod is 2587436800, but request is 5000001", ["at least 2468Mi", "allow 4Mi memory"]),
    ],
)
def test_inexact_bytes_in_a_fix_are_rounded_to_the_admitted_side(error, expected):
    text = join_finding_text(get_first_finding(explain_stdin(f'pods "p" is forbidden: {error}')))
    assert [phrase for phrase in expected if phrase not in text] == []


@pytest.mark.parametrize(
    ("error", "keys", "expected"),
    [
        (
            '\n* spec.hard[request.cpu]: Invalid value: "request.cpu": must be a standard resource for quota',
            ["request.cpu"],
            "write requests.cpu",
        ),
        ('spec.hard[pods]: Invalid value: "1500m": must be an integer', ["pods"], "Correct pods in the manifest"),
        (
            'spec.scopes: Invalid value: ["BestEffort"]: unsupported scope applied to resource',
            [],
            "scope BestEffort may hold only pods and keys with a slash",
        ),
    ],
)
def test_invalid_quota_error_names_the_key_or_the_allowed_keys(error, keys, expected):
    finding = get_first_finding(explain_stdin(f'The ResourceQuota "q" is invalid: {error}'))
    assert finding["resources"] == keys
    assert expected in join_finding_text(finding)


def test_pod_maximum_fix_gives_excess_of_sum():
    text = 'pods "p" is forbidden: maximum memory usage per Pod is 2Gi, but limit is 2684354560'
    assert "lower the sum of its containers by 512Mi" in get_first_finding(explain_stdin(text))["fixes"][0]["summary"]


def test_defaults_outside_existing_bounds_are_not_offered():
    snapshot = [build_single_key_quota(1), build_limit_range(type="Pod", min={"cpu": "500m"})]
    text = 'pods "p" is forbidden: failed quota: compute: must specify requests.cpu'
    fixes = get_first_finding(explain_stdin(text, snapshot=set_namespace(snapshot)))["fixes"]
    assert [fix["action"] for fix in fixes] == ["set what is missing"]


def test_defaults_have_no_command_while_namespace_is_unknown():
    text = 'pods "p" is forbidden: failed quota: compute: must specify requests.cpu'
    assert get_fix(get_first_finding(explain_stdin(text)), "add defaults")["command"] is None
    assert "-n shop" in get_fix(get_first_finding(explain_stdin(f"namespace=shop {text}")), "add defaults")["command"]


@pytest.mark.parametrize(
    ("prefix", "requested", "expected_cause"),
    [
        ("error when creating: ", "3Gi", "already-exists"),
        ("", "3Gi", "already-exists"),
        ("error when patching: ", "3Gi", "exceeded-quota"),
        ("", "2Gi", "exceeded-quota"),
    ],
)
def test_existing_claim_is_duplicate_unless_it_is_expanded(prefix, requested, expected_cause):
    snapshot = set_namespace([build_single_key_quota("4Gi", "3Gi", "requests.storage"), build_pvc(storage="3Gi")])
    text = format_exceeded_quota("data", "requests.storage", requested, "3Gi", "4Gi", "persistentvolumeclaims")
    assert get_first_finding(explain_stdin(prefix + text, snapshot=snapshot))["cause"] == expected_cause


FRAGMENTS = (
    *("Name: q", "Namespace: a", "Resource Used Hard", "pods 1 0", "NAMESPACE NAME", "a b pods: 0/0", "x: 1/1e99999"),
    *(
        "namespace=a",
        "job x failed: ",
        "context deadline exceeded",
        'LimitRange "l" is invalid: ',
        "\x1b[2J",
        REJECTION,
    ),
    *('admission webhook "w" denied the request: ', "maximum cpu usage per Pod", " is 0, but limit is 0", "\n", " "),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8), st.sampled_from(["", "\n"]))
def test_any_mix_of_fragments_gets_an_answer(fragments, separator):
    with redirect_stdin(separator.join(fragments)):
        result = run_cli("explain", "-")
    assert (result.exit_code, bool(result.stdout), "\x1b" in result.stdout) == (0, True, False)
