import os

import pytest

from tests.support.control_plane.binaries import install_binaries


@pytest.fixture(autouse=True)
def helm_log(tmp_path, monkeypatch):
    """Work in `tmp_path` with Helm on the PATH, and return a file that gets the subcommand of each of its runs."""
    log, wrapper = tmp_path / "helm.log", tmp_path / "bin/helm"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho "$1" >> "{log}"\nexec "{install_binaries()}/helm" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(wrapper.parent), str(install_binaries()), os.environ["PATH"]]))
    monkeypatch.chdir(tmp_path)
    return log
