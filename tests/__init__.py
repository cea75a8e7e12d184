"""The plugin and its libraries import lazily in the tests, as `kubectl_quota.__main__` makes them do."""

import sys

_LAZY_PACKAGES = {
    "kubectl_quota",
    "jmespath",
    "kubernetes",
    "prometheus_client",
    "tabulate",
    "typer",
    "urllib3",
    "yaml",
}

sys.set_lazy_imports_filter(lambda importer, *_: str(importer).partition(".")[0] in _LAZY_PACKAGES)
sys.set_lazy_imports("all")
