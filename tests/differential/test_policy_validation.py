"""Random quotas and LimitRanges: `whatif` must call one invalid exactly if the API server rejects it."""

import pytest

from tests.support.builders import build_limit_range, build_object, build_quota
from tests.support.cli_runner import run_json_report
from tests.support.oracle import SeededRandom, list_seeds
from tests.support.reports import get_finding, list_causes

CASES_PER_SEED = 150
VALID_KEYS = [
    *("pods", "cpu", "requests.memory", "limits.cpu", "count/pods", "requests.nvidia.com/gpu", "nvidia.com/gpu"),
    *("requests.ephemeral-storage", "hugepages-2Mi", "requests.hugepages-1Gi", "services.nodeports", "secrets"),
    *("requests.storage", "persistentvolumeclaims", "count/deployments.apps", "a.kubernetes.io/b", "configmaps"),
]
INVALID_KEYS = ["storage", "limits.hugepages-2Mi", "gpu", "a/b/c", "Count/pods", "count/", "count/" + "x" * 64, "a b/c"]
SCOPES = ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity"]
CLASS_SCOPES = ["PriorityClass", "VolumeAttributesClass"]
RESOURCES = ["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "nvidia.com/gpu", "kubernetes.io/x"]
UNUSUAL_RESOURCES = ["storage", "pods", "requests.cpu", "gpu", "requests.a.io/b", "a/b/c"]


def generate_scope(rng):
    return "Unknown" if rng.draw_boolean(0.04) else rng.choice(SCOPES + CLASS_SCOPES * 2)


def generate_expression(rng):
    expression = {"scopeName": generate_scope(rng), "operator": "Exists"}
    if expression["scopeName"] in CLASS_SCOPES or rng.draw_boolean(0.15):
        expression["operator"] = rng.choose_one("In", "In", "NotIn", "Exists", "DoesNotExist", "Equals")
    if ("In" in expression["operator"]) != rng.draw_boolean(0.15):
        expression["values"] = ["high"]
    if rng.draw_boolean(0.05):
        del expression["operator"]
    return expression


def generate_quota(rng, name):
    keys = rng.choose_subset(VALID_KEYS[: rng.choose_one(1, 7, 99)], maximum=2)
    keys += [rng.choice(INVALID_KEYS)] * rng.draw_boolean(0.1)
    hard = {key: "1500m" if rng.draw_boolean(0.15) else "2" for key in keys}
    scopes = [generate_scope(rng) for _ in range(rng.choose_one(0, 0, 1, 2))]
    expressions = [generate_expression(rng) for _ in range(rng.choose_one(0, 0, 1, 2))]
    return build_quota(hard, name, scopes=scopes, scopeSelector={"matchExpressions": expressions})


def generate_item(rng):
    item_type = rng.choose_one(*["Container"] * 5, "Pod", "Pod", "PersistentVolumeClaim", "openshift.io/Image", "Node")
    item = {"type": item_type}
    usual = ["storage", "storage", "cpu"] if item_type == "PersistentVolumeClaim" else RESOURCES
    for resource in rng.choose_subset(UNUSUAL_RESOURCES if rng.draw_boolean(0.15) else usual, maximum=2):
        ranges = {"min": (0, 2), "defaultRequest": (1, 4), "default": (3, 5), "max": (4, 6)}
        for field, bounds in ranges.items():
            if rng.draw_boolean(0.1 if item_type == "Pod" and "default" in field else 0.5):
                item.setdefault(field, {})[resource] = str(rng.randint(*bounds))
        if rng.draw_boolean(0.25):
            item.setdefault("maxLimitRequestRatio", {})[resource] = rng.choose_one("0", "0.9", "1", "2", "2.5", "4")
    return item


def generate_limit_range(rng, name):
    return build_object("v1", "LimitRange", name, {"limits": [generate_item(rng) for _ in range(rng.randint(1, 2))]})


@pytest.mark.parametrize("generate_policy", [generate_quota, generate_limit_range])
@pytest.mark.parametrize("seed", list_seeds(2))
def test_policy_has_error_exactly_if_server_rejects_it(seed, generate_policy, namespace):
    rng = SeededRandom(seed)
    manifests = [generate_policy(rng, f"policy-{index}") for index in range(CASES_PER_SEED)]
    report = run_json_report("whatif", manifests=manifests, namespace=namespace)
    errors = {finding["object"]: finding["message"] for finding in report["findings"] if finding["severity"] == "error"}

    for manifest in manifests:
        status, reply = namespace.try_create(manifest, dry_run=True)
        error = errors.get(f"{manifest['kind']}/{manifest['metadata']['name']}")
        assert status == (422 if error else 201), (manifest["spec"], error, reply.get("message"))
    assert 0.2 < len(errors) / CASES_PER_SEED < 0.9


@pytest.mark.parametrize(
    ("scopes", "is_rejected"), [(["Terminating"], False), (["NotTerminating"], True), (None, True)]
)
def test_changed_scopes_are_immutable_as_on_server(namespace, scopes, is_rejected):
    namespace.apply(build_quota({"pods": 5}, scopes=["Terminating"]))
    desired = build_quota({"pods": 6}, **({"scopes": scopes} if scopes else {}))

    report = run_json_report("whatif", manifests=[desired], namespace=namespace)

    assert list_causes(report, "error") == ["immutable-field"] * is_rejected
    if is_rejected:
        with pytest.raises(AssertionError, match="field is immutable"):
            namespace.apply(desired)
    else:
        namespace.apply(desired)


def test_dropped_key_and_maximum_are_reported_as_removed_limits(namespace):
    namespace.apply(build_quota({"cpu": 4, "requests.nvidia.com/gpu": 2}), build_limit_range(max={"cpu": "2"}))
    desired = [build_quota({"requests.cpu": 4}), build_limit_range(default={"cpu": "1"})]

    report = run_json_report("whatif", manifests=desired, namespace=namespace)
    namespace.apply(*desired)

    removed = [finding["resources"] for finding in report["findings"] if finding["cause"] == "limit-removed"]
    assert (report["verdict"], removed) == ("at-risk", [["requests.nvidia.com/gpu"], ["cpu"]])
    assert "no longer limit requests.nvidia.com/gpu (now 2)" in get_finding(report, "limit-removed")["message"]
    assert namespace.get("ResourceQuota", "compute")["spec"]["hard"] == {"requests.cpu": "4"}


def test_key_that_another_writer_added_is_kept_and_not_reported(namespace):
    namespace.apply(build_quota({"pods": 4}))
    namespace.patch("ResourceQuota", "compute", {"spec": {"hard": {"secrets": "9"}}})

    report = run_json_report("whatif", manifests=[build_quota({"pods": 5})], namespace=namespace)
    namespace.apply(build_quota({"pods": 5}))

    assert report["verdict"] == "fits"
    assert namespace.get("ResourceQuota", "compute")["spec"]["hard"] == {"pods": "5", "secrets": "9"}
