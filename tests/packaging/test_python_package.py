"""The plugin installed as a Python package."""

import os
import subprocess
import sys

import pytest

from tests.support.control_plane.binaries import CACHE_DIRECTORY

UV = (sys.executable, "-m", "uv")


def run_command(*command, **env):
    # The tests override HOME, which would give each installer an empty cache.
    env |= {"XDG_CACHE_HOME": CACHE_DIRECTORY / "installers", "UV_PYTHON_DOWNLOADS": "never"}
    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def install_with_pip(package, home):
    run_command(sys.executable, "-m", "venv", home)
    run_command(home / "bin/pip", "install", package)


def install_with_pipx(package, home):
    directories = {"PIPX_HOME": home, "PIPX_BIN_DIR": home / "bin", "PIPX_MAN_DIR": home / "man"}
    run_command(sys.executable, "-m", "pipx", "install", "--python", sys.executable, package, **directories)


def install_with_uv(package, home):
    directories = {"UV_TOOL_DIR": home, "UV_TOOL_BIN_DIR": home / "bin"}
    run_command(*UV, "tool", "install", "--python", sys.executable, package, **directories)


@pytest.fixture(scope="module")
def packages(source_directory, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run_command(*UV, "build", "--python", sys.executable, "--out-dir", dist, source_directory)
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.test commit -m source"):
        run_command("git", "-C", source_directory, *step.split())
    return {
        "wheel": next(dist.glob("*.whl")),
        "sdist": next(dist.glob("*.gz")),
        "git": f"git+{source_directory.as_uri()}",
    }


def test_wheel_installs_working_plugin(packages, assert_plugin_works, tmp_path):
    install_with_uv(packages["wheel"], tmp_path)
    assert_plugin_works(tmp_path / "bin", ["kubectl"])


@pytest.mark.shipping
@pytest.mark.parametrize("package", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("install", [install_with_pip, install_with_pipx, install_with_uv])
def test_every_installer_and_package_format_installs_working_plugin(
    packages, assert_plugin_works, tmp_path, install, package
):
    install(packages[package], tmp_path)
    assert_plugin_works(tmp_path / "bin")
