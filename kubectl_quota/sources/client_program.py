"""Which client the user runs: kubectl or oc."""

import os


def detect_client() -> str:
    """Return the client that started this process. It execs the plugin, so only the shell's `_` names it."""
    return "oc" if os.path.basename(os.environ.get("_", "")).removesuffix(".exe") == "oc" else "kubectl"
