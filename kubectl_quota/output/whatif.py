"""The whatif report as text: the verdict, what changes, the arithmetic, the cause and the fixes."""

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.output.contexts import repeat_for_contexts
from kubectl_quota.output.findings import (
    write_container_amounts,
    write_findings,
    write_fixes,
    write_missing_data,
    write_pod_resources,
    write_verdict,
)
from kubectl_quota.output.text_writer import OutputOptions, TextWriter
from kubectl_quota.output.whatif_sections import UNCHANGED_HEADING, Section, build_sections
from kubectl_quota.output.whatif_tables import build_tables
lazy from kubectl_quota.output.whatif_markdown import format_whatif_markdown


@repeat_for_contexts
def format_whatif(report: WhatIfReport, options: OutputOptions) -> str:
    if options.markdown:
        return format_whatif_markdown(report)
    writer = TextWriter(options)
    for section in build_sections(report, merges_findings=not options.wide):
        writer.add_blank_line()
        write_verdict(writer, section.verdict, section.headline, *section.details, section.scope)
        for table in build_tables(section, options.wide):
            writer.add_blank_line()
            writer.add_table(table.header, table.rows)
            if table.footnote:
                writer.add_paragraph(table.footnote)
        _write_pod_costs(writer, section)
        writer.add_blank_line()
        write_findings(writer, section.other_findings)
        for heading, fixes in section.list_fix_groups():
            write_fixes(writer, fixes, heading)
        if section.unchanged_findings:
            writer.add_heading(UNCHANGED_HEADING)
            write_findings(writer, section.unchanged_findings)
    write_missing_data(writer, report)
    return str(writer)


def _write_pod_costs(writer: TextWriter, section: Section) -> None:
    """Write where the pod's amounts come from: those with a deficit, or those that its manifest does not set."""
    namespace = section.namespace
    if section.primary_finding and not writer.options.wide:
        write_pod_resources(writer, namespace, section.primary_finding)
        return
    limited_keys = {get_requirement_key(row.name) for quota in namespace.quotas for row in quota.resources}
    for workload in namespace.workloads if writer.options.wide or len(namespace.workloads) == 1 else ():
        defaulted_keys = {part.resource for part in workload.pod_cost_parts if not part.written} & limited_keys
        for key in workload.pod_cost:
            if writer.options.wide or (key in defaulted_keys and key.startswith("requests.")):
                write_container_amounts(writer, workload, key)
