"""Checks that the output of each timed command is correct for its seeded namespace."""

import json
import re
from collections.abc import Callable

import yaml

from benchmarks.seeding import WEB_PODS, NamespaceSpec

type Check = Callable[[NamespaceSpec, str], object]


def _check_usage_json(shape: NamespaceSpec, output: str) -> bool:
    rows = [
        row
        for namespace in json.loads(output)["namespaces"]
        for quota in namespace["quotas"]
        for row in quota["resources"]
        if row["name"] == "pods"
    ]
    expected_consumers = {f"Deployment/{name}": str(count) for name, count in shape.owners.items()}
    return bool(rows) and all(
        {consumer["object"]: consumer["amount"] for consumer in row["consumers"]} == expected_consumers for row in rows
    )


def _check_suggestion(shape: NamespaceSpec, output: str) -> bool:
    return int(yaml.safe_load(output)["spec"]["hard"]["pods"].replace("k", "000")) > shape.pods


def _check_snapshot(shape: NamespaceSpec, output: str) -> bool:
    return sum(item["kind"] == "Pod" for item in json.loads(output)["items"]) == shape.pods


def check_pod_list(shape: NamespaceSpec, output: str) -> bool:
    return output.count('"qosClass"') == shape.pods


def count_namespaces_with_quota(output: str) -> int:
    return sum(bool(namespace_report["quotas"]) for namespace_report in json.loads(output)["namespaces"])


# By command, and its `-o` format.
CHECKS: dict[tuple[str, str], Check] = {
    ("usage", ""): lambda _, output: re.search(rf"Deployment/web +{WEB_PODS}\b", output),
    ("usage", "json"): _check_usage_json,
    ("usage", "prometheus"): lambda _, output: 'state="blocked"} 1.0' in output,
    ("whatif", ""): lambda _, output: output.startswith(("FITS", "BLOCKED")),  # the exit code is checked separately
    ("whatif", "json"): lambda _, output: json.loads(output)["verdict"] in ("fits", "blocked"),
    ("explain", ""): lambda _, output: "ResourceQuota/compute" in output and " patch " in output,
    ("explain", "json"): lambda _, output: json.loads(output)["findings"][0]["cause"] == "exceeded-quota",
    ("suggest", ""): _check_suggestion,
    ("snapshot", ""): _check_snapshot,
}
