"""Accessors for the JSON reports. A `get_` function fails if the report lacks the item."""


def list_causes(report, severity=None):
    return [finding["cause"] for finding in report["findings"] if severity in (None, finding["severity"])]


def get_finding(report, cause):
    findings = [finding for finding in report["findings"] if finding["cause"] == cause]
    assert findings, report["findings"]
    return findings[0]


def get_first_finding(report):
    return report["findings"][0]


def get_single_error(report):
    (error,) = [finding for finding in report["findings"] if finding["severity"] == "error"]
    return error


def join_messages(report, cause):
    return " ".join(finding["message"] for finding in report["findings"] if finding["cause"] == cause)


def get_gap_messages(report):
    """Return the message of each gap in `report`, by cause."""
    return {gap["cause"]: gap["message"] for gap in report["gaps"]}


def get_workload(report, name):
    workloads = (workload for namespace in report["namespaces"] for workload in namespace["workloads"])
    return next(workload for workload in workloads if workload["object"].endswith(f"/{name}"))


def get_quota_rows(report, quota="ResourceQuota/compute"):
    """Return the rows of `quota` in the first namespace of `report`, by resource name."""
    (entry,) = (entry for entry in report["namespaces"][0]["quotas"] if entry["object"] == quota)
    return {row["name"]: row for row in entry["resources"]}


def get_consumers(row):
    """Return the amount that each consumer in `row` uses, by object."""
    return {consumer["object"]: consumer["amount"] for consumer in row["consumers"]}


def get_quota_consumers(report, quota="ResourceQuota/compute", resource="requests.cpu"):
    return get_consumers(get_quota_rows(report, quota)[resource])


def get_owner_chain(finding):
    return [link["object"] for link in finding["chain"]]


def join_finding_text(finding):
    """Return the message, details, chain states and fix summaries of `finding` as one string."""
    states = (link["state"] for link in finding["chain"])
    summaries = (fix["summary"] for fix in finding["fixes"])
    return " ".join([finding["message"], *finding["details"], *states, *summaries])


def get_fix(finding, action):
    (fix,) = [fix for fix in finding["fixes"] if fix["action"] == action]
    return fix


def list_fix_commands(finding):
    return [fix["command"] for fix in finding["fixes"] if fix["command"]]
