"""kuberc's `credentialPluginPolicy`. kubectl starts a plugin before it reads kuberc, so the plugin enforces it."""

import os
import shutil
from typing import Literal

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.kubeconfig import decode_yaml, read_file


class _AllowlistEntry(msgspec.Struct):
    command: str = ""
    name: str = ""
    """The spelling of `command` in kubectl 1.35."""


class _Preference(msgspec.Struct):
    policy: Literal["", "AllowAll", "DenyAll", "Allowlist"] = msgspec.field(default="", name="credentialPluginPolicy")
    allowlist: list[_AllowlistEntry] | None = msgspec.field(default=None, name="credentialPluginAllowlist")


def check_plugin_policy(command: str, kuberc_flag: str | None) -> None:
    """Raise unless the kuberc at `kuberc_flag`, or else the default one, allows the credential plugin `command`."""
    if not (path := _find_kuberc(kuberc_flag)):
        return
    for preference in decode_yaml(f"kuberc {path}", read_file("kuberc", path), list[_Preference], all_documents=True):
        if preference.allowlist is not None and preference.policy != "Allowlist":
            raise PluginError(f"kuberc {path}: credentialPluginAllowlist needs credentialPluginPolicy: Allowlist")
        allowed = {_resolve_command(entry.command or entry.name) for entry in preference.allowlist or ()}
        if preference.policy in ("DenyAll", "Allowlist") and _resolve_command(command) not in allowed:
            raise PluginError(
                f"credential plugin {command} is not allowed by credentialPluginPolicy: {preference.policy} in {path}"
            )


def _find_kuberc(kuberc_flag: str | None) -> str | None:
    variable, default_path = os.environ.get("KUBERC"), os.path.expanduser("~/.kube/kuberc")
    if kuberc_flag:
        return kuberc_flag
    if variable == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false":
        return None
    return variable or (default_path if os.path.exists(default_path) else None)


def _resolve_command(command: str) -> str:
    """Return the path that running `command` executes. As in kubectl, symbolic links are not followed."""
    return os.path.normpath(shutil.which(command) or command)
