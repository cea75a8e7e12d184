"""The explain report as text: what was refused, the chain down to the cause, and what to change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.controllers.generated_names import group_by_name_pattern
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import ChainLink, Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.messages.owner_chain import KeyDemand, ObjectStates, PodCount
from kubectl_quota.findings.messages.reclaimable import IncreaseNotNeeded
from kubectl_quota.findings.messages.server_rejections import RejectedObject
from kubectl_quota.findings.messages.shared_cause import ExplainOneWorkload, RetriesOmitted, SharedRejection
from kubectl_quota.findings.report_schema import NamespaceReport, Report, ResourceReport
from kubectl_quota.findings.text_format import format_count
from kubectl_quota.model.quantity import format_quantities, format_quantity
from kubectl_quota.output.contexts import repeat_for_contexts
from kubectl_quota.output.findings import (
    format_label,
    format_source,
    write_findings,
    write_fixes,
    write_missing_data,
    write_pod_resources,
)
from kubectl_quota.output.tables import write_hidden_count
from kubectl_quota.output.text_writer import Cell, OutputOptions, Styled, TextWriter

_MAX_DETAILED_GROUPS = 5
_MAX_GROUP_ROWS = 8
_MAX_CONSUMERS = 4
_MIN_VIOLATION_GROUP_SIZE = 3


@repeat_for_contexts
def format_explain(report: Report, options: OutputOptions) -> str:
    writer = TextWriter(options)
    namespaces = {namespace.name: namespace for namespace in report.namespaces}
    has_many_namespaces = len({finding.namespace for finding in report.findings} - {None}) > 1
    main = [finding for finding in report.findings if finding.code != FindingCode.RECLAIMABLE]
    groups = [[finding] for finding in main] if options.wide else _group_by_cause(main)
    detailed = groups if options.wide else groups[:_MAX_DETAILED_GROUPS]
    for group in detailed:
        first = group[0]
        prefix = f"{first.namespace}: " if has_many_namespaces and first.namespace else ""
        label = format_label(first.severity) if len(groups) > 1 or first.severity == "warning" else ""
        writer.add_blank_line()
        namespace = namespaces.get(first.namespace or "")
        if len(group) == 1:
            writer.add_paragraph(prefix + str(first.message), label)
            _write_finding_parts(writer, first, namespace)
            continue
        if first.deficits:
            _write_shared_deficit(writer, group, prefix, label)
        else:
            for finding in group[:_MAX_GROUP_ROWS]:
                writer.add_paragraph(prefix + str(finding.message), format_label(finding.severity))
        _write_shared_parts(writer, group, namespace)
    writer.add_blank_line()
    remaining = [*group for group in groups[len(detailed) :]]
    write_findings(writer, [*remaining, *_list_unquoted_notes(report)], has_many_namespaces)
    write_missing_data(writer, report)
    if report.snapshot_taken:
        writer.add_paragraph(f"From {format_source(report)}.")
    return str(writer)


def _group_by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Return `findings` in their order, with those of one deficit, or many of one violation, in one group."""
    by_cause = defaultdict(list)
    for finding in findings:
        cause = type(finding.message) if not finding.deficits else None
        by_cause[finding.namespace, finding.severity, finding.code, cause, *finding.responsible].append(finding)
    groups = []
    for group in by_cause.values():
        is_shared = group[0].deficits or (group[0].chain and len(group) >= _MIN_VIOLATION_GROUP_SIZE)
        groups += [group] if is_shared else [[finding] for finding in group]
    return groups


def _list_unquoted_notes(report: Report) -> list[Finding]:
    """Return the notes on reclaimable objects, except those that another finding quotes."""
    details = (*finding.details for finding in report.findings)
    quoted = {detail.reclaimable for detail in details if isinstance(detail, IncreaseNotNeeded)}
    notes = (finding for finding in report.findings if finding.code == FindingCode.RECLAIMABLE)
    return [note for note in notes if note.message not in quoted]


def _write_finding_parts(writer: TextWriter, finding: Finding, namespace: NamespaceReport | None) -> None:
    """Write the chain, details, consumers and fixes of `finding`."""
    if finding.chain:
        writer.add_blank_line()
        writer.add_table(None, _build_tree_rows(finding.chain, finding.responsible))
    writer.add_blank_line()
    for line in map(str, (*finding.details, *finding.deficits)):
        writer.add_paragraph(line)
    if namespace and finding.severity != "note":
        write_pod_resources(writer, namespace, finding)
        _write_consumers(writer, namespace, [finding])
    _write_fixes(writer, finding.fixes, "Any one of these fixes it", "To fix it")


def _write_shared_deficit(writer: TextWriter, group: Sequence[Finding], prefix: str, label: Cell) -> None:
    deficits = {(deficit.quota, deficit.resource): deficit for finding in group for deficit in finding.deficits}
    are_workloads = all(finding.workload for finding in group)
    writer.add_paragraph(prefix + str(SharedRejection(len(group), are_workloads, tuple(deficits.values()))), label)
    writer.add_blank_line()
    rows = [(finding.target or "An object", _format_pod_count(finding), _format_needs(finding)) for finding in group]
    header = ("WORKLOAD", "PODS", "NEXT POD NEEDS") if are_workloads else ("OBJECT", "", "NEEDS")
    writer.add_table(header, rows[:_MAX_GROUP_ROWS])


def _write_shared_parts(writer: TextWriter, group: Sequence[Finding], namespace: NamespaceReport | None) -> None:
    """Write the details and fixes that all of `group` have."""
    write_hidden_count(writer, len(group[_MAX_GROUP_ROWS:]), "finding")
    writer.add_blank_line()
    for detail in group[0].details:
        if all(detail in finding.details for finding in group):
            writer.add_paragraph(str(detail))
    if namespace:
        _write_consumers(writer, namespace, group)
    fixes = []
    for fix in group[0].fixes:
        copies = [other for finding in group for other in finding.fixes if other.summary == fix.summary]
        if len(copies) == len(group):
            fixes.append(_merge_commands(copies))
    _write_fixes(writer, fixes, "Any one of these fixes them all", "To fix them all")
    if workload := group[0].workload:
        writer.add_blank_line()
        writer.add_paragraph(str(ExplainOneWorkload(workload, group[0].namespace)))


def _merge_commands(copies: Sequence[Fix]) -> Fix:
    """Return the first of `copies` with the retry command of each, or with none of them if they are many."""
    counts = Counter(*fix.commands for fix in copies)
    if len(copies) <= _MAX_GROUP_ROWS:
        return replace(copies[0], commands=tuple(counts))
    shared = tuple(command for command, count in counts.items() if count == len(copies))
    return replace(
        copies[0], commands=shared, notes=(*copies[0].notes, *[RetriesOmitted()] * (len(shared) < len(counts)))
    )


def _write_fixes(writer: TextWriter, fixes: Sequence[Fix], heading: str, single_heading: str) -> None:
    write_fixes(writer, fixes, heading, single_heading)
    if request := next((fix.admin_request for fix in fixes if fix.admin_request), None):
        writer.add_heading("If you may not change the quota, send your admin this")
        writer.add_paragraph(str(request), "  ")


def _format_pod_count(finding: Finding) -> str:
    states = (*state.states for link in finding.chain for state in link.states if isinstance(state, ObjectStates))
    return next((state.format_counts() for state in states if isinstance(state, PodCount)), "")


def _format_needs(finding: Finding) -> str:
    """Return the amount of each exceeded key that the next object of `finding` needs."""
    states = (*link.states for link in finding.chain)
    amounts = {state.key: state.required[0][1] for state in states if isinstance(state, KeyDemand) and state.required}
    if isinstance(finding.message, RejectedObject):
        amounts |= {amount.key: amount.requested for amount in finding.message.amounts}
    amounts = amounts or {deficit.resource: deficit.needed - deficit.used for deficit in finding.deficits}
    return ", ".join(f"{format_quantity(key, amount)} {key}" for key, amount in amounts.items())


def _build_tree_rows(chain: Sequence[ChainLink], responsible: Sequence[str]) -> Iterator[tuple[Cell, str]]:
    for index, link in enumerate(chain):
        is_last = all(later.depth != link.depth for later in chain[index + 1 :])
        indent = "   " * (link.depth - 1)
        branch = indent + ("└─ " if is_last else "├─ ") if link.depth else ""
        first, *others = list(map(str, link.states)) or [""]
        yield Styled(branch + link.object, "red" if link.object in responsible else ""), first
        yield from (("" if is_last else f"{indent}│", state) for state in others)


def _write_consumers(writer: TextWriter, namespace: NamespaceReport, group: Sequence[Finding]) -> None:
    deficit_keys = {(deficit.quota, deficit.resource) for finding in group for deficit in finding.deficits}
    for quota in namespace.quotas:
        for row in quota.resources:
            if (quota.object, row.name) in deficit_keys and (shares := _list_shares(row)):
                used, hard, *amounts = format_quantities(row.name, row.used, row.hard, *shares.values())
                writer.add_heading(f"{quota.object} has {used} of {hard} {row.name} in use")
                writer.add_table(None, zip(shares, amounts, strict=True), "  ")


def _list_shares(row: ResourceReport) -> dict[str, int]:
    consumers = list(group_by_name_pattern({consumer.object: consumer.amount for consumer in row.consumers}).items())
    shares = dict(consumers[:_MAX_CONSUMERS])
    if others := consumers[_MAX_CONSUMERS:]:
        shares[format_count(len(others), "other")] = sum(amount for _, amount in others)
    if row.used_elsewhere:
        shares["other projects"] = row.used_elsewhere
    return shares
