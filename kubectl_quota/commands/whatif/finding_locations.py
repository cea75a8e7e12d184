"""The file and line that a reviewer should look at for each finding."""

from copy import replace

from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.model.manifest import Manifest, ManifestSet


def locate_findings(report: WhatIfReport, manifest_set: ManifestSet) -> WhatIfReport:
    """Return `report` with the location of each finding whose object is in `manifest_set`."""
    manifests = {(item.object.metadata.namespace, str(item.object.ref)): item for item in manifest_set.manifests}
    findings = []
    for finding in report.findings:
        target = finding.target or ""
        manifest = manifests.get((finding.namespace or "", target)) or manifests.get(("", target))
        findings.append(_locate_finding(finding, manifest) if manifest else finding)
    return replace(report, findings=findings)


def _locate_finding(finding: Finding, manifest: Manifest) -> Finding:
    """Locate `finding` at the first field of `manifest` that a fix edits and that has a line."""
    paths = [edit.path for fix in finding.fixes for edit in fix.edits if edit.ref == manifest.object.ref]
    locations = [manifest.location.join_path(*path).resolve_origin() for path in (*paths, ())]
    return replace(finding, location=next((location for location in locations if location.line), locations[-1]))
