"""kubectl 1.8 to 1.11, which read plugin.yaml, parse the flags themselves and pass them as environment variables."""

import os
from typing import get_args
lazy import csv

from kubectl_quota.cli.flags import GlobalFlags

_LOCAL_PREFIX, _GLOBAL_PREFIX = "KUBECTL_PLUGINS_LOCAL_FLAG_", "KUBECTL_PLUGINS_GLOBAL_FLAG_"


def read_legacy_flags() -> list[str]:
    """Return those flags, and restore the user's working directory, which such a kubectl changes."""
    if not os.environ.get("KUBECTL_PLUGINS_DESCRIPTOR_COMMAND", "").startswith("kubectl-quota "):
        return []
    if os.path.isdir(directory := os.environ.get("PWD", "")):
        os.chdir(directory)
    flags = [
        (f"--{key.removeprefix(_LOCAL_PREFIX).lower().replace('_', '-')}", value)
        for key, value in os.environ.items()
        if key.startswith(_LOCAL_PREFIX)
    ]
    for parameter in GlobalFlags.list_parameters():
        name = get_args(parameter.annotation)[1].default
        value = os.environ.get(_GLOBAL_PREFIX + name[2:].upper().replace("-", "_"), "")
        if name == "--as-group":  # arrives as [a,"b,c"]
            flags += [(name, group) for group in next(csv.reader([value[1:-1]]))]
        elif (name, value) != ("--request-timeout", "0"):  # kubectl's default must not disable the plugin's timeout
            flags.append((name, value))
    return [f"{name}={value}" for name, value in flags if value]
