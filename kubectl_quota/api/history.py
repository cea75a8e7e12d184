from kubectl_quota.errors import PluginError
from kubectl_quota.model.duration import parse_request_timeout
from kubectl_quota.sources.cluster.source import ClusterSource
from kubectl_quota.sources.prometheus.client import PrometheusClient
from kubectl_quota.sources.prometheus.options import Prometheus
from kubectl_quota.sources.prometheus.reader import HistoryReader
from kubectl_quota.sources.source import Source

_DEFAULT_TIMEOUT = "2m"  # Prometheus's own limit for a query


def attach_prometheus(source: Source, prometheus: Prometheus) -> Source:
    """Make the functions that are given `source` read measured use from `prometheus`, and return `source`."""
    if len(source.context_names) > 1 and not prometheus.is_service:
        raise PluginError("one Prometheus URL cannot serve several contexts; give --prometheus svc/NAMESPACE/NAME:PORT")

    def attach_reader(member: Source) -> None:
        timeout = parse_request_timeout(prometheus.request_timeout or _DEFAULT_TIMEOUT)
        client = PrometheusClient(prometheus, member.client if isinstance(member, ClusterSource) else None, timeout)
        member.execute_history_queries = HistoryReader(client, prometheus).execute_queries

    source.read_contexts(attach_reader)
    return source
