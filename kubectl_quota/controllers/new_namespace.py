"""The objects that controllers create in every new namespace."""

from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.metadata import Object

_OPENSHIFT_ACCOUNTS = ("builder", "deployer")


def list_default_objects(rest_mapper: RestMapper) -> list[Object]:
    objects = [kinds.CONFIG_MAP.build_stub("kube-root-ca.crt"), kinds.SERVICE_ACCOUNT.build_stub("default")]
    if rest_mapper.openshift:
        objects.append(kinds.CONFIG_MAP.build_stub("openshift-service-ca.crt"))
        objects += map(kinds.SERVICE_ACCOUNT.build_stub, _OPENSHIFT_ACCOUNTS)
        objects += (kinds.SECRET.build_stub(f"{name}-dockercfg") for name in ("default", *_OPENSHIFT_ACCOUNTS))
    return objects
