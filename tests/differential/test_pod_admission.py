"""Predict how many random pods fit a random policy, then create pods until the API server rejects one."""

import contextlib
import json
import re
import warnings

import pytest

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import build_cluster_object, build_deployment, build_object, build_pod
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until
from tests.support.oracle import (
    SeededRandom,
    assert_and_sum_consumers,
    create_or_get_rejection,
    get_enforced_rows,
    has_server_miscounted,
    list_policy_objects,
    list_seeds,
    parse_server_causes,
    read_quota_usage,
    run_whatif_variants,
)
from tests.support.random_objects import (
    COMPUTE_RESOURCES,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    generate_amount,
    generate_limit_ranges,
    generate_pod_spec,
    generate_quotas,
)
from tests.support.reports import get_finding, get_workload, list_causes

CASES_PER_SEED = 20
MAX_PODS = 9


class ServerMiscountError(Exception):
    """The quota controller can overwrite the charge for a pod that is admitted but not yet stored."""


@contextlib.contextmanager
def create_random_classes(rng, namespace):
    """Yield random PriorityClasses and RuntimeClasses. On exit, wait until admission has dropped them."""
    default = rng.choose_one(None, PRIORITY_CLASSES[-1])
    classes = [
        build_cluster_object("scheduling.k8s.io/v1", "PriorityClass", name, value=1, globalDefault=name == default)
        for name in PRIORITY_CLASSES
    ]
    for name in RUNTIME_CLASSES:
        overhead = {resource: generate_amount(rng, resource, 1) for resource in rng.choose_subset(COMPUTE_RESOURCES)}
        classes.append(
            build_cluster_object(
                "node.k8s.io/v1", "RuntimeClass", name, handler="runc", overhead={"podFixed": overhead}
            )
        )

    def probe_class_admission():
        last = (
            {"priorityClassName": PRIORITY_CLASSES[-1]},
            {"runtimeClassName": RUNTIME_CLASSES[-1]},
        )
        return {namespace.try_create(build_pod(spec=spec), dry_run=True)[0] == 201 for spec in last}

    try:
        stored = [namespace.create(obj) for obj in classes]
        wait_until(lambda: probe_class_admission() == {True})
        yield stored
    finally:
        namespace.close()
        wait_until(lambda: probe_class_admission() == {False})


def create_pods_until_rejected(namespace, name, spec):
    """Create up to MAX_PODS pods from `spec`. Return the admitted count and the first rejection, if any."""
    # A controller's pods come from the stored template, whose quantities are already rounded.
    status, stored = namespace.try_create(
        build_object("v1", "PodTemplate", name) | {"template": {"spec": spec}}, dry_run=True
    )
    spec = stored["template"]["spec"] if status == 201 else spec
    for count in range(MAX_PODS):
        if rejection := create_or_get_rejection(namespace, build_object("v1", "Pod", f"{name}-{count}", spec)):
            return count, rejection
    return MAX_PODS, None


def assert_report_matches_server(report, name, count, rejection, before, after):
    fitting_count = get_workload(report, name)["replicasThatFit"]
    assert min(MAX_PODS, MAX_PODS if fitting_count is None else fitting_count) == count
    assert not [gap for gap in report["gaps"] if gap["deciding"]]
    server_causes = parse_server_causes(rejection) if rejection else set()
    errors = set(list_causes(report, "error"))
    if server_causes <= {"exceeded-quota"}:
        assert errors == server_causes
    else:  # the server reports only the first violation; the plugin reports all
        assert server_causes <= errors
    if quota_match := rejection and re.search(r"(exceeded|failed) quota: ([\w-]+)", rejection["message"]):
        finding = get_finding(report, *server_causes)
        keys = re.findall(r"([\w./-]+)(?:=| for:)", rejection["message"])
        assert f"ResourceQuota/{quota_match[2]}" in finding["responsible"]
        assert set(keys) <= set(finding["resources"])
    rows = get_enforced_rows(report)
    assert {quota_key: parse_quantity(row["used"]) for quota_key, row in rows.items()} == before
    pod_usage = {
        quota_key: (parse_quantity(row["afterApply"]) - before[quota_key]) // MAX_PODS
        for quota_key, row in rows.items()
    }
    assert {quota_key: before[quota_key] + count * pod_usage[quota_key] for quota_key in rows} == after


def run_random_cases(rng, namespace, classes):
    """Yield the outcome of each random pod. One more case follows a full quota, as its usage may be lower."""
    cases_at_full_quota = 0
    for number in range(5):
        name, spec = f"web-{number}", generate_pod_spec(rng)
        snapshot, before = list_policy_objects(namespace, "Pod"), read_quota_usage(namespace)
        reports = run_whatif_variants(namespace, [build_deployment(name, MAX_PODS, spec=spec)], snapshot + classes)
        count, rejection = create_pods_until_rejected(namespace, name, spec)
        after = read_quota_usage(namespace)
        for source, report in reports.items():
            try:
                assert_report_matches_server(report, name, count, rejection, before, after)
            except AssertionError as error:
                policy = [obj["spec"] for obj in snapshot if obj["kind"] != "Pod"]
                messages = [finding["message"] for finding in report["findings"]]
                error.add_note(f"{source}: {messages}\nserver: {count}, {rejection and rejection['message']}")
                error.add_note(f"pod: {json.dumps(spec)}\npolicy: {json.dumps(policy)}")
                if has_server_miscounted(namespace, after):
                    raise ServerMiscountError(*error.__notes__) from error
                raise
        yield f"{count} {min(parse_server_causes(rejection)) if rejection else 'admitted'}"
        cases_at_full_quota += bool(cases_at_full_quota or (rejection and "exceeded quota" in rejection["message"]))
        if cases_at_full_quota == 2:
            return


def run_cases_in_new_namespace(rng, control_plane, wait_for_admission, classes):
    with Namespace(control_plane) as namespace:
        for limit_range in generate_limit_ranges(rng):
            status, reply = namespace.try_create(limit_range)
            assert status == 201 or "maxLimitRequestRatio" in reply["message"], reply
        namespace.create(*generate_quotas(rng))
        wait_for_admission()
        outcomes = list(run_random_cases(rng, namespace, classes))
        assert assert_and_sum_consumers(namespace, list_policy_objects(namespace, "Pod")) == read_quota_usage(namespace)
    return outcomes


@pytest.mark.parametrize("seed", list_seeds(10))
def test_admitted_count_cause_and_usage_match_api_server(seed, namespace, wait_for_admission, record_property):
    rng, outcomes = SeededRandom(seed), []
    with create_random_classes(rng, namespace) as classes:
        while len(outcomes) < CASES_PER_SEED:
            state = rng.getstate()
            try:
                outcomes += run_cases_in_new_namespace(rng, namespace.control_plane, wait_for_admission, classes)
            except ServerMiscountError as error:
                warnings.warn(f"the server miscounted, so the case is repeated: {error}", stacklevel=1)
                rng.setstate(state)
                outcomes += run_cases_in_new_namespace(rng, namespace.control_plane, wait_for_admission, classes)
    record_property("outcomes", ",".join(outcomes))
