"""The usage of Services, claims and live pods, and quantity parsing, compared with the API server."""

import pytest

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import (
    build_cluster_object,
    build_container,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_service,
    set_metadata,
)
from tests.support.cli_runner import run_json_report
from tests.support.control_plane.binaries import SERVER_VERSION
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until
from tests.support.oracle import (
    SeededRandom,
    assert_and_sum_consumers,
    create_or_get_rejection,
    get_enforced_rows,
    list_policy_objects,
    list_seeds,
    parse_server_causes,
    read_quota_usage,
    recount_quota_usage,
    run_whatif_variants,
)
from tests.support.random_objects import (
    SCOPED_KEYS,
    UNSCOPED_KEYS,
    generate_amount,
    generate_class_scope,
    generate_pod_spec,
    generate_quotas,
)
from tests.support.reports import list_causes

CPU_KEY = "ResourceQuota/compute", "cpu"
STORAGE = "storage.k8s.io/v1"
CLASSES = ("random-fast", "random-slow")
DEFAULT_CLASS = {"storageclass.kubernetes.io/is-default-class": "true"}


def assert_prediction_matches_write(namespace, manifest, write, snapshot):
    """Run `whatif` on `manifest`, call `write`, and compare the verdict, causes and usage. Return any rejection."""
    before = read_quota_usage(namespace)
    reports = run_whatif_variants(namespace, [manifest], snapshot)
    rejection = write()
    server_causes = parse_server_causes(rejection) if rejection else set()
    for source, report in reports.items():
        context = source, manifest, rejection, report["findings"], snapshot
        assert report["exit"] == bool(rejection), context
        assert server_causes <= set(list_causes(report, "error")), context
        if not rejection:
            # Admission only increases usage; the quota controller decreases it later.
            rows = get_enforced_rows(report).items()
            increased_usage = {
                quota_key: parse_quantity(row["afterApply"])
                for quota_key, row in rows
                if parse_quantity(row["afterApply"]) > before[quota_key]
            }
            assert increased_usage == {
                quota_key: amount
                for quota_key, amount in read_quota_usage(namespace).items()
                if amount > before[quota_key]
            }, context
    return rejection


def create_and_assert_usage(namespace, manifests, others=()):
    kind = manifests[0]["kind"]
    for manifest in manifests:
        assert_prediction_matches_write(
            namespace,
            manifest,
            lambda manifest=manifest: create_or_get_rejection(namespace, manifest),
            [*list_policy_objects(namespace, kind), *others],
        )
    assert assert_and_sum_consumers(namespace, [*list_policy_objects(namespace, kind), *others]) == read_quota_usage(
        namespace
    )


def apply_or_get_rejection(namespace, manifest):
    result = namespace.run_kubectl("apply", "-f", "-", stdin=[manifest])
    return {"code": 403, "message": result.stderr} if result.returncode else None


def usage_matches_recount(namespace, kind):
    """Return whether `usage` of `kind` equals a recount. The controller's cache can lag, so callers poll."""
    return recount_quota_usage(namespace) == assert_and_sum_consumers(namespace, list_policy_objects(namespace, kind))


# Quantities.


def generate_quantity(rng):
    def generate_digits(maximum):
        return "".join(rng.choices("00123456789", k=rng.randint(0, maximum)))

    number = rng.choose_one("", "", "+") + generate_digits(6) + rng.choose_one("", "." + generate_digits(5))
    suffixes = ["", *"numkMG", "Ki", "Mi", "Gi", "Ti", f"{rng.choose_one('e', 'E')}{rng.randint(-9, 9)}"]
    if rng.draw_boolean(0.1):
        suffixes = ["K", "ki", "mi", "e", " Gi", "MB", "GiB", "e3m", "e1.5", "_000", ",5", "..", "i", "\t"]
    return number + rng.choice(suffixes)


@pytest.mark.parametrize("seed", list_seeds(1))
def test_quantity_parsing_matches_api_server(seed, namespace):
    rng = SeededRandom(seed)
    for text in (generate_quantity(rng) for _ in range(400)):
        manifest = build_object("v1", "ResourceQuota", "q", {"hard": {"memory": text}})
        status, reply = namespace.try_create(manifest, dry_run=True)
        if status != 201:
            with pytest.raises(ValueError, match="not a quantity"):
                parse_quantity(text)
            continue
        assert parse_quantity(text) == parse_quantity(reply["spec"]["hard"]["memory"]), text
        # The server may echo the text unchanged, so also compare the values through LimitRange validation.
        exact, below = f"{parse_quantity(text):d}m", f"{parse_quantity(text) - 1:d}m"
        for limit, expected_status in ((exact, 201), (below, 422)):
            sized = build_limit_range(type="Pod", min={"memory": text}, max={"memory": limit})
            assert namespace.try_create(sized, dry_run=True)[0] == expected_status, (text, limit)


# Services.


def generate_service(rng, name):
    kind = rng.choose_one("ClusterIP", "NodePort", "LoadBalancer", "LoadBalancer")
    allocates = {"allocateLoadBalancerNodePorts": rng.draw_boolean(0.5)} if kind == "LoadBalancer" else {}
    obj = build_service(name, kind, rng.randint(1, 3), **allocates)
    for port in obj["spec"]["ports"]:
        port["port"] += rng.choose_one(0, 0, 100)
        port["name"] += rng.choose_one("", "", "x")
    return obj


def generate_service_quota(rng):
    keys = ["services", "count/services", "services.loadbalancers", "services.nodeports"]
    return build_quota({key: rng.randint(1, 7) for key in rng.choose_subset(keys, 2, 4)})


@pytest.mark.parametrize("seed", list_seeds(3))
def test_new_service_usage_matches_api_server(seed, namespace, wait_for_admission):
    rng = SeededRandom(seed)
    namespace.create(generate_service_quota(rng))
    wait_for_admission()
    create_and_assert_usage(namespace, [generate_service(rng, f"web-{index}") for index in range(6)])


@pytest.mark.parametrize("seed", list_seeds(12))
def test_updated_service_usage_delta_matches_api_server(seed, namespace, wait_for_admission):
    rng = SeededRandom(seed)
    old, new = generate_service(rng, "web"), generate_service(rng, "web")
    namespace.apply(old)
    namespace.create(
        build_quota({"services.loadbalancers": rng.choose_one(0, 1, 1), "services.nodeports": rng.randint(0, 4)})
    )
    wait_until(lambda: usage_matches_recount(namespace, "Service"))
    wait_for_admission()
    assert_prediction_matches_write(
        namespace, new, lambda: apply_or_get_rejection(namespace, new), list_policy_objects(namespace, "Service")
    )


# Claims.


def generate_claim(rng, name):
    size = generate_amount(rng, "storage", rng.randint(1, 12))
    obj = build_pvc(name, size, rng.choose_one(None, None, "", *CLASSES))
    if rng.draw_boolean(0.4):
        obj["spec"]["volumeAttributesClassName"] = rng.choose_one("gold", "silver")
    annotated = {"volume.beta.kubernetes.io/storage-class": rng.choose_one("", *CLASSES)}
    return set_metadata(obj, annotated) if rng.draw_boolean(0.2) else obj


def generate_claim_quota(rng, name):
    keys = ["requests.storage", "persistentvolumeclaims"]
    keys += [f"{storage_class}.storageclass.storage.k8s.io/{key}" for storage_class in CLASSES for key in keys]
    hard = {
        key: f"{rng.randint(10, 50) * 64}Mi" if key.endswith("storage") else rng.randint(1, 6)
        for key in rng.choose_subset([*keys, "count/persistentvolumeclaims"], 2, 5)
    }
    scope = generate_class_scope(rng, "VolumeAttributesClass", ["gold", "silver"])
    is_scoped = rng.draw_boolean(0.5) and SERVER_VERSION >= "1.33"
    return build_quota(hard, name, **({"scopeSelector": {"matchExpressions": [scope]}} if is_scoped else {}))


@pytest.mark.parametrize("seed", list_seeds(4))
def test_pvc_usage_matches_api_server(seed, namespace, wait_for_admission):
    rng = SeededRandom(seed)
    default = rng.choose_one(None, *CLASSES)

    def get_default_storage_class():
        return namespace.try_create(build_pvc(), dry_run=True)[1]["spec"].get("storageClassName")

    with Namespace(namespace.control_plane) as claim_namespace:
        classes = [
            claim_namespace.create(
                build_cluster_object(
                    STORAGE,
                    "StorageClass",
                    name,
                    DEFAULT_CLASS if name == default else {},
                    provisioner="none",
                )
            )
            for name in CLASSES
        ]
        wait_until(lambda: get_default_storage_class() == default)
        bounds = {"min": {"storage": "128Mi"}, "max": {"storage": "0.625Gi"}}
        claim_namespace.create(
            build_limit_range(type="PersistentVolumeClaim", **dict(rng.choose_subset(bounds.items())))
        )
        claim_namespace.create(generate_claim_quota(rng, "one"), generate_claim_quota(rng, "two"))
        wait_for_admission()
        create_and_assert_usage(claim_namespace, [generate_claim(rng, f"data-{index}") for index in range(8)], classes)
    wait_until(lambda: get_default_storage_class() is None)


@pytest.mark.parametrize(("size", "rejected"), [("3Gi", False), ("3.01Gi", True)])
def test_pvc_expansion_usage_delta_matches_api_server(size, rejected, namespace, wait_for_admission):
    namespace.create(
        build_cluster_object(STORAGE, "StorageClass", namespace.name, provisioner="none", allowVolumeExpansion=True)
    )
    old, new = (build_pvc("data", storage, namespace.name) for storage in ("2Gi", size))
    volume = {
        "capacity": {"storage": "2Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": namespace.name,
    }
    namespace.create(
        build_object(
            "v1",
            "PersistentVolume",
            namespace.name,
            volume | {"csi": {"driver": "none", "volumeHandle": "v"}},
        )
    )
    wait_until(lambda: namespace.get("PersistentVolume", namespace.name)["status"]["phase"] == "Available")
    namespace.create(old, build_quota({"requests.storage": "3Gi"}))
    wait_until(lambda: namespace.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound")
    wait_until(lambda: usage_matches_recount(namespace, "PersistentVolumeClaim"))
    wait_for_admission()
    assert (
        bool(
            assert_prediction_matches_write(
                namespace,
                new,
                lambda: apply_or_get_rejection(namespace, new),
                list_policy_objects(namespace, "PersistentVolumeClaim"),
            )
        )
        == rejected
    )
    namespace.delete("PersistentVolumeClaim", "data")  # a bound PersistentVolume cannot be deleted


def generate_resource_claim(rng, name):
    def generate_devices():
        amount = rng.choose_one({}, {}, {"count": rng.randint(1, 9)}, {"allocationMode": "All"})
        return {"deviceClassName": rng.choose_one("gpu", "nic"), **amount}

    def generate_request():
        choices = [{"name": f"choice-{index}", **generate_devices()} for index in range(rng.randint(1, 3))]
        return rng.choose_one({"exactly": generate_devices()}, {"firstAvailable": choices})

    requests = [{"name": f"request-{index}", **generate_request()} for index in range(rng.randint(1, 3))]
    return build_object("resource.k8s.io/v1", "ResourceClaim", name, {"devices": {"requests": requests}})


@pytest.mark.parametrize("seed", list_seeds(2))
@pytest.mark.skipif(SERVER_VERSION < "1.34", reason="no resource.k8s.io API")
def test_resource_claim_usage_matches_api_server(seed, namespace, wait_for_admission):
    rng = SeededRandom(seed)
    hard = {f"{name}.deviceclass.resource.k8s.io/devices": rng.randint(30, 150) for name in ("gpu", "nic")}
    namespace.create(build_quota(hard | {"count/resourceclaims.resource.k8s.io": rng.randint(4, 7)}))
    wait_for_admission()
    create_and_assert_usage(namespace, [generate_resource_claim(rng, f"devices-{index}") for index in range(7)])


# Existing pods.


def generate_resize_status(rng, spec):
    """Return a pod status whose container resources differ from those in `spec`."""

    def generate_amounts():
        return {name: generate_amount(rng, name, rng.randint(1, 9)) for name in rng.choose_subset(["cpu", "memory"])}

    def generate_container_statuses(containers):
        return [
            {"name": container["name"], "image": "app:1", "allocatedResources": rng.choose_one({}, generate_amounts())}
            | rng.choose_one(
                {},
                {"resources": {}},
                *[{"resources": {"requests": generate_amounts(), "limits": generate_amounts()}}] * 3,
            )
            for container in containers
            if rng.draw_boolean(0.9)
        ]

    pending = {
        "type": "PodResizePending",
        "status": "True",
        "reason": rng.choose_one("Infeasible", "Deferred"),
    }
    return {
        "phase": rng.choose_one(*["Running"] * 6, "Succeeded", "Failed"),
        "conditions": rng.choose_one([], [pending]),
        "containerStatuses": generate_container_statuses(spec["containers"]),
        "initContainerStatuses": generate_container_statuses(spec["initContainers"]),
    }


@pytest.mark.parametrize("seed", list_seeds(3))
def test_resizing_finished_and_terminating_pod_usage_matches_quota_controller(seed, namespace):
    rng = SeededRandom(seed)
    for number in range(25):
        name, spec = f"p-{number}", generate_pod_spec(rng)
        spec |= {"nodeName": "node-0", "terminationGracePeriodSeconds": 3600}
        spec = {field: value for field, value in spec.items() if not field.endswith("ClassName")}
        if not create_or_get_rejection(namespace, build_object("v1", "Pod", name, spec)):
            status = generate_resize_status(rng, spec)
            if SERVER_VERSION < "1.33":  # a kubelet reports no resources while in-place resize is disabled
                status |= {"containerStatuses": [], "initContainerStatuses": []}
            namespace.patch("Pod", name, {"status": status}, "status")
            if rng.draw_boolean(0.2):  # without a kubelet, the pod stays Terminating
                namespace.delete("Pod", name)
    all_keys = dict.fromkeys(SCOPED_KEYS + UNSCOPED_KEYS, "1M")
    namespace.create(build_quota(all_keys), *generate_quotas(rng))
    assert wait_until(lambda: usage_matches_recount(namespace, "Pod"))


@pytest.mark.skipif(SERVER_VERSION < "1.33", reason="no resize subresource")
def test_pod_resize_increase_is_counted_immediately(namespace, wait_for_admission):
    namespace.create(build_quota({"cpu": 2}))
    wait_for_admission()
    namespace.create(build_pod(cpu="500m"))
    namespace.patch("Pod", "p", {"spec": {"containers": [build_container(cpu="1500m")]}}, "resize")
    assert (
        assert_and_sum_consumers(namespace, list_policy_objects(namespace, "Pod"))
        == read_quota_usage(namespace)
        == {CPU_KEY: parse_quantity("1500m")}
    )


def test_terminating_pod_is_not_counted_after_twice_its_grace_period(namespace):
    namespace.create(
        build_pod(spec={"nodeName": "node-0", "terminationGracePeriodSeconds": 1}, cpu="1"),
        build_quota({"cpu": 1}),
    )
    namespace.delete("Pod", "p")
    wait_until(lambda: not get_enforced_rows(run_json_report("usage", namespace=namespace))[CPU_KEY]["consumers"])
    assert recount_quota_usage(namespace) == {CPU_KEY: 0}
    assert namespace.get("Pod", "p")["metadata"]["deletionTimestamp"]
