"""The API server as a test oracle, and the plugin runs that are compared with it.

DIFFERENTIAL_SEED picks other random cases, and DIFFERENTIAL_SCALE multiplies their number.
"""

import contextlib
import itertools
import os
import random
import re

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import build_limit_range, build_pod, build_quota
from tests.support.cli_runner import run_json_report
from tests.support.control_plane.binaries import SERVER_VERSION
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until

VERSION_FLAG = f"--server-version={SERVER_VERSION}"
SEED = os.environ.get("DIFFERENTIAL_SEED", "0")
SCALE = float(os.environ.get("DIFFERENTIAL_SCALE", "1"))

# Independent of the plugin's message parser, so that a parser bug cannot mask a prediction bug.
CAUSE_PATTERNS = {
    "exceeded-quota": r"exceeded quota: ",
    "must-specify": r"must specify (cpu|memory|limits|requests)",
    "limitrange-min": r"minimum \S+ usage per",
    "limitrange-max": r"maximum \S+ usage per",
    "limitrange-ratio": r"max limit to request ratio per",
    "request-above-limit": r"less than or equal to (\S+ limit|pod limits)|equal to aggregate container",
}


def list_seeds(count):
    return [f"{SEED}-{number}" for number in range(max(1, round(count * SCALE)))]


class SeededRandom(random.Random):
    def draw_boolean(self, probability):
        return self.random() < probability

    def choose_one(self, *choices):
        return self.choice(choices)

    def choose_subset(self, choices, minimum=1, maximum=3):
        choices = list(choices)
        return self.sample(choices, self.randint(minimum, min(maximum, len(choices))))


def parse_server_causes(reply):
    causes = {cause for cause, pattern in CAUSE_PATTERNS.items() if re.search(pattern, reply["message"])}
    assert causes or reply["code"] == 422, reply
    return causes or {"invalid-resources"}


def create_or_get_rejection(namespace, manifest):
    """Create `manifest` and return the rejection, if any. Retry on a quota status update conflict."""
    while True:
        status, reply = namespace.try_create(manifest)
        if "the object has been modified" not in reply.get("message", ""):
            return None if status == 201 else reply


def read_quota_usage(namespace):
    """Return `status.used` of the quotas in `namespace`, by quota and key."""
    return _read_quota_status(namespace, "used")


def _read_quota_status(namespace, field):
    return {
        (f"ResourceQuota/{quota['metadata']['name']}", key): parse_quantity(amount)
        for quota in namespace.list("ResourceQuota")
        for key, amount in quota["status"].get(field, {}).items()
    }


def recount_quota_usage(namespace):
    """Edit each `spec.hard` in `namespace` to force a recount, wait for it, and return the usage."""
    for quota in namespace.list("ResourceQuota"):
        edit = {"count/nothing": None if "count/nothing" in quota["spec"]["hard"] else 0}
        namespace.patch("ResourceQuota", quota["metadata"]["name"], {"spec": {"hard": edit}})
    wait_until(
        lambda: all(quota["status"]["hard"] == quota["spec"]["hard"] for quota in namespace.list("ResourceQuota"))
    )
    return read_quota_usage(namespace)


def has_server_miscounted(namespace, charged):
    """Return whether a recount differs from `charged` or exceeds a hard limit."""
    recounted = recount_quota_usage(namespace)
    hard = _read_quota_status(namespace, "hard")
    return any(
        recounted[quota_key] != amount or recounted[quota_key] > hard[quota_key]
        for quota_key, amount in charged.items()
    )


def get_enforced_rows(report):
    """Return the enforced rows of `report`, by quota and key."""
    return {
        (quota["object"], row["name"]): row
        for quota in report["namespaces"][0]["quotas"]
        for row in quota["resources"]
        if row["enforced"]
    }


def list_policy_objects(namespace, *kinds):
    return [obj for kind in ("ResourceQuota", "LimitRange", *kinds) for obj in namespace.list(kind)]


def run_whatif_variants(namespace, manifests, snapshot):
    return {
        "live": run_json_report("whatif", manifests=manifests, namespace=namespace),
        "no dry run": run_json_report("whatif", "--no-dry-run", manifests=manifests, namespace=namespace),
        "dump": run_json_report("whatif", "-n", namespace.name, VERSION_FLAG, manifests=manifests, snapshot=snapshot),
    }


def assert_and_sum_consumers(namespace, snapshot):
    """Assert that `usage` sums the same consumers live and from `snapshot`; return the sums by quota and key."""
    live, saved = (
        {
            quota_key: sum(parse_quantity(consumer["amount"]) for consumer in row["consumers"])
            for quota_key, row in get_enforced_rows(report).items()
        }
        for report in (
            run_json_report("usage", namespace=namespace),
            run_json_report("usage", "-n", namespace.name, VERSION_FLAG, snapshot=snapshot),
        )
    )
    assert live == saved
    return live


@contextlib.contextmanager
def open_admission_barrier(control_plane):
    """Yield a function that waits until admission has seen every quota and LimitRange written so far.

    Admission reads them from caches, which take changes in order, so it is enough to see a later one.
    """
    with Namespace(control_plane) as namespace:
        namespace.create(build_quota({"pods": 0}, "mark"), build_limit_range("mark", "Pod", min={"cpu": 1}))
        marker_values = itertools.count(2)

        def get_rejection_message(cpu):
            return namespace.try_create(build_pod(cpu=str(cpu)), dry_run=True)[1].get("message", "")

        def wait_for_admission():
            marker_value = next(marker_values)
            namespace.patch(
                "LimitRange", "mark", {"spec": {"limits": [{"type": "Pod", "min": {"cpu": f"{marker_value}m"}}]}}
            )
            namespace.patch("ResourceQuota", "mark", {"spec": {"hard": {"pods": None, "cpu": f"{marker_value}m"}}})
            wait_until(lambda: f"per Pod is {parse_quantity(f'{marker_value}m')}," in get_rejection_message("1m"))
            wait_until(
                lambda: get_rejection_message(1000).endswith(f"limited: cpu={parse_quantity(f'{marker_value}m')}")
            )

        yield wait_for_admission
