"""Install Kubernetes binaries from conda-forge, so that the tests require only Python."""

import asyncio
import fcntl
import hashlib
import os
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

# DIFFERENTIAL_SERVER=1.33 runs the tests against another release.
SERVER_VERSION = os.environ.get("DIFFERENTIAL_SERVER", "1.34")
DEFAULT_PACKAGES = (
    f"kubernetes-server={SERVER_VERSION}",
    "kubernetes-client=1.34",
    "etcd",
    "openshift-cli",
    "kubernetes-helm",
)
# Read at import time, before the tests override HOME.
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubectl-quota"


class UnsupportedPlatformError(Exception):
    """conda-forge does not build one of the packages for this platform."""


def install_binaries(*specs):
    """Install the conda packages `specs` into the cache, and return their bin directory."""
    specs = sorted(specs or DEFAULT_PACKAGES)
    prefix = CACHE_DIRECTORY / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]
    prefix.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            asyncio.run(_install_packages(specs, prefix))
            (prefix / "complete").touch()
    return prefix / "bin"


async def _install_packages(specs, prefix):
    try:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    except SolverError as error:
        raise UnsupportedPlatformError(f"conda-forge has no build for this platform: {error}") from error
    await rattler.install(records, target_prefix=prefix, cache_dir=CACHE_DIRECTORY / "packages", show_progress=False)
