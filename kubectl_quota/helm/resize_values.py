"""Restate the steps of `rightsize` as Helm values, and prove each with another render."""

from collections.abc import Sequence
from copy import replace

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.messages.fixes import CombinedChanges
from kubectl_quota.findings.messages.helm import NoValueFound, SetValues
from kubectl_quota.findings.messages.rightsize import SetFirst
from kubectl_quota.helm.rendering import create_renderer, render_release
from kubectl_quota.helm.value_map import build_value_map, render_edits
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_types import index_container_amounts
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.workload import build_workload, is_workload
from kubectl_quota.remediation.container_amounts import get_field_path
from kubectl_quota.sources.helm.options import Chart
from kubectl_quota.sources.helm.renderer import ChartRenderer, open_chart
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.query_planner import QueryTask


def add_resize_values(
    source: Source, cache: ObjectCache, chart: Chart, namespace: str, findings: Sequence[Finding]
) -> QueryTask[list[Finding]]:
    """Return `findings` with values in the steps that resize a workload of `chart`."""
    with open_chart(chart) as path:
        translator = _FixTranslator((yield from create_renderer(source, cache, chart, path, namespace)))
        return [
            replace(finding, fixes=list(map(translator.restate_fix, finding.fixes)))
            if finding.code == FindingCode.RIGHTSIZE_STEP
            else finding
            for finding in findings
        ]


class _FixTranslator:
    def __init__(self, renderer: ChartRenderer) -> None:
        manifest_set, _ = render_release(renderer)
        self._renderer, self._value_map = renderer, build_value_map(renderer, manifest_set)
        self._amounts = _index_amounts(manifest_set)

    def restate_fix(self, fix: Fix) -> Fix:
        edits = [edit for edit in fix.edits if self._value_map.is_rendered(edit.ref) and "resources" in edit.path]
        if fix.commands or not edits:
            return fix
        untranslated = replace(fix, notes=(*fix.notes, NoValueFound()))
        if not (render := render_edits(self._renderer, self._value_map, edits)):
            return untranslated
        # A value that another container shares would resize it without regard to its own use.
        changed = {field for field, _ in _index_amounts(render.manifest_set).items() ^ self._amounts.items()}
        if changed - {edit[:2] for edit in edits}:
            return untranslated
        strategy_notes = [SetFirst(fix.summary.changes[0])] if isinstance(fix.summary, CombinedChanges) else []
        notes = *fix.notes, *strategy_notes
        return replace(fix, summary=SetValues(render.flags, ()), notes=notes, values=render.format_values())


def _index_amounts(manifest_set: ManifestSet) -> dict[tuple[ObjectReference, FieldPath], int]:
    objects = (manifest.object for manifest in manifest_set.manifests)
    return {
        (workload.ref, get_field_path(workload, field)): amount
        for workload in (build_workload(obj) for obj in objects if is_workload(obj.ref))
        for field, amount in index_container_amounts(workload.pod_template.spec.all_containers).items()
    }
