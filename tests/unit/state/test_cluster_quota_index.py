"""The index of cluster quotas, compared with a test of each quota."""

from itertools import product

import msgspec

from kubectl_quota.model.core_types import Namespace, NamespaceMetadata
from kubectl_quota.model.policy_types import ClusterResourceQuota
from kubectl_quota.state.cluster_quota_index import ClusterQuotaIndex

PAIRS = [{}, {"team": "a"}, {"team": "b"}, {"team": "a", "tier": "b"}]
REQUIREMENTS = [
    *({"key": "team", "operator": operator, "values": ["a", "b"]} for operator in ("In", "NotIn")),
    *({"key": "tier", "operator": operator} for operator in ("Exists", "DoesNotExist")),
]
LABEL_SELECTORS = [
    None,
    *({"matchLabels": labels} for labels in PAIRS),
    *({"matchExpressions": list(pair)} for pair in product(REQUIREMENTS, repeat=2)),
]


def build_quota(labels, annotations, namespaces):
    spec = {"selector": {"labels": labels, "annotations": annotations}}
    return msgspec.convert({"spec": spec, "status": {"namespaces": namespaces}}, ClusterResourceQuota)


def test_index_lists_each_selecting_quota_in_order():
    quotas = [build_quota(*fields) for fields in product(LABEL_SELECTORS, PAIRS, [None, [{"namespace": "shop"}]])]
    index = ClusterQuotaIndex(quotas)
    for name, labels, annotations in product(["shop", "other"], PAIRS, PAIRS):
        namespace = Namespace(metadata=NamespaceMetadata(name, labels=labels, annotations=annotations))
        expected = [
            quota
            for quota in quotas
            if (name == "shop" and quota.status.namespaces) or quota.spec.selector.matches_namespace(namespace)
        ]
        assert index.list_quotas(namespace) == expected
