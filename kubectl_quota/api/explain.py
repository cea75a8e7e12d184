from collections.abc import Sequence
from contextlib import suppress
from copy import replace

from kubectl_quota.admission.status_messages.pasted_text import parse_pasted_text
from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.explain.namespace_result import UsageChanged
from kubectl_quota.commands.explain.options import ExplainOptions
from kubectl_quota.commands.explain.pasted_text import build_unread_gap, requires_cluster
from kubectl_quota.commands.explain.report import build_explain_report, build_offline_report
from kubectl_quota.errors import PluginError
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.model.resource_arguments import parse_resource_arguments
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.sources.client_program import detect_client
from kubectl_quota.sources.source import Source

_MAX_REREADS = 2


@merge_contexts
def explain_rejections(
    source: Source,
    targets: Sequence[str] = (),
    *,
    error_text: str | None = None,
    namespace: str | None = None,
    all_namespaces: bool = False,
    release: str | None = None,
    dry_run: bool = True,
) -> Report:
    """Return why `targets`, such as "deploy/web", or the objects in `error_text` were rejected, with fixes.

    With neither, explain everything that is being rejected in `namespace`, or only in its Helm or Argo CD `release`.
    """
    if all_namespaces and (targets or error_text is not None):
        raise PluginError("a name cannot be combined with --all-namespaces")
    if release and (targets or error_text is not None):
        raise PluginError("a name cannot be combined with --release")
    pasted = None if error_text is None else parse_pasted_text(error_text)
    if pasted and not requires_cluster(pasted):
        return build_offline_report(pasted, namespace or "", source.kubectl, [])
    options = ExplainOptions(
        source.resolve_namespace(namespace, required=not all_namespaces and not (pasted and pasted.namespace)),
        all_namespaces,
        parse_resource_arguments(targets),
        pasted,
        release,
        dry_run,
        is_namespace_explicit=bool(namespace),
    )

    def read_report(verify_usage: bool) -> Report:
        verified = replace(options, verify_usage=verify_usage)
        return source.run_task(lambda cache: build_explain_report(cache, verified, source.kubectl))

    for _ in range(0 if all_namespaces else _MAX_REREADS):
        with suppress(UsageChanged):
            return read_report(verify_usage=True)
    return read_report(verify_usage=False)


def explain_offline(
    error_text: str,
    *,
    namespace: str | None = None,
    kubectl_flags: Sequence[str] = (),
    read_error: PluginError | None = None,
) -> Report:
    """Explain the rejections in `error_text` from their own figures. `read_error` is why no cluster was read."""
    gaps = [build_unread_gap(read_error)] if read_error else []
    kubectl = KubectlCommandBuilder(detect_client(), tuple(kubectl_flags))
    return build_offline_report(parse_pasted_text(error_text), namespace or "", kubectl, gaps)
