"""The values of an installed release. Helm reads them from the release's Secret, so this runs only on request."""

from functools import partial
from typing import Any

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.helm.process import HelmError, run_helm
from kubectl_quota.sources.source import Source

_FLAGS_THAT_HELM_LACKS = ("cluster", "user", "client_certificate", "as_uid", "as_user_extra", "proxy_url")


def fetch_release_values(source: Source, namespace: str, release: str, with_defaults: bool) -> dict[str, Any] | None:
    """Return the values of `release`, or None if it is not installed. `with_defaults` adds those of its chart."""
    arguments = ["get", "values", "--output=json", f"--namespace={namespace}", *["--all"] * with_defaults]
    try:
        output = run_helm([*arguments, "--", release], environment=_build_environment(source))
    except HelmError as error:
        if str(error) == "release: not found":
            return None
        raise PluginError(f"helm cannot read the values of release {release}: {error}") from None
    return msgspec.json.decode(output) or {}


def _build_environment(source: Source) -> dict[str, str]:
    """Return the variables that make Helm reach the cluster of `source`. They keep a token out of the arguments."""
    flags = source.connection_flags
    if not flags:
        raise PluginError("--reuse-values reads the release's Secret, so it needs a cluster and not a snapshot")
    for name in filter(partial(getattr, flags), _FLAGS_THAT_HELM_LACKS):
        raise PluginError(f"--reuse-values runs Helm, which has no --{name.replace('_', '-')}; use --context")
    variables = {
        "HELM_KUBECONTEXT": source.context,
        "HELM_KUBEAPISERVER": flags.server,
        "HELM_KUBETOKEN": flags.token,
        "HELM_KUBEASUSER": flags.as_user,
        "HELM_KUBEASGROUPS": ",".join(flags.as_group),
        "HELM_KUBECAFILE": flags.certificate_authority,
        "HELM_KUBETLS_SERVER_NAME": flags.tls_server_name,
        "HELM_KUBEINSECURE_SKIP_TLS_VERIFY": str(flags.insecure_skip_tls_verify),
    }
    kubeconfig = {"KUBECONFIG": flags.kubeconfig} if flags.kubeconfig else {}
    return {name: value or "" for name, value in variables.items()} | kubeconfig
