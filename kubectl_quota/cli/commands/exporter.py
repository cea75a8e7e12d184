from typing import Annotated

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, GlobalFlags
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.cli.metrics_server import serve_metrics
lazy from kubectl_quota.findings.report_schema import Report
lazy from kubectl_quota.model.duration import parse_duration


@expand_flag_groups
def exporter(
    *,
    all_namespaces: AllNamespaces = False,
    address: Annotated[str, declare_flag("--address HOST", "Listen here, in place of 127.0.0.1.")] = "127.0.0.1",
    port: Annotated[int, declare_flag("--port N", "Listen on this port, in place of 9795.", ge=0, le=65535)] = 9795,
    interval: Annotated[str, declare_flag("--interval TIME", "Wait this long between reads, in place of 1m.")] = "1m",
    flags: GlobalFlags,
) -> None:
    """Serve the gauges of `usage -o prometheus`, and keep them fresh.

    \b
    Examples:
      kubectl quota exporter -A
      kubectl quota exporter -A -l tenant=true --address 0.0.0.0 --interval 5m
    """
    if not (interval_seconds := parse_duration(interval, "--interval").total_seconds()):
        raise PluginError("--interval must be above zero")
    with flags.create_source() as source:  # a mistake in the flags or the kubeconfig ends the command
        contexts = source.context_names

    def read_report() -> Report:
        # A new source has the current kubeconfig, token and client certificate.
        with flags.create_source() as source:
            return api.get_usage(source, namespace=flags.namespace, all_namespaces=all_namespaces, cost_parts=False)

    serve_metrics(read_report, contexts, address, port, interval_seconds)
