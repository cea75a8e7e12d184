"""The krew manifest and archive satisfy krew's validation and installation rules."""

import hashlib
import os
import re
import signal
import subprocess
import sys
import tarfile

import pytest
import yaml

from kubectl_quota import __version__
from tests.support.control_plane.binaries import install_binaries

URL = "https://downloads.example.test/v1"


def assert_valid_and_get_platforms(path):
    manifest = yaml.safe_load(path.read_text())
    spec = manifest["spec"]
    assert (manifest["apiVersion"], manifest["kind"]) == (
        "krew.googlecontainertools.github.com/v1alpha2",
        "Plugin",
    )
    assert manifest["metadata"]["name"] == "quota"
    assert spec["version"] == f"v{__version__}"
    assert re.fullmatch(r"v\d+\.\d+\.\d+(-[\w.]+)?", spec["version"])
    assert re.fullmatch(".+", spec["shortDescription"])
    platforms = {}
    for entry in spec["platforms"]:
        labels = entry["selector"]["matchLabels"]
        assert labels.keys() == {"os", "arch"}
        assert entry["uri"]
        assert re.fullmatch("[0-9a-f]{64}", entry["sha256"])
        assert entry["bin"] == "kubectl-quota" + ".exe" * (labels["os"] == "windows")
        assert platforms.setdefault(f"{labels['os']}-{labels['arch']}", entry) is entry
    return platforms


def run_krew_script(source_directory, dist, *flags):
    subprocess.run(
        [sys.executable, source_directory / "packaging/krew.py", "--url", URL, "--dist", dist, *flags], check=True
    )
    return assert_valid_and_get_platforms(dist / "quota.yaml")


def test_committed_manifest_is_valid_and_has_no_url(source_directory):
    platforms = assert_valid_and_get_platforms(source_directory / "krew-manifest.yaml")
    assert {name.partition("-")[0] for name in platforms} == {"linux", "darwin", "windows"}
    assert "://" not in (source_directory / "krew-manifest.yaml").read_text()


def test_generated_manifest_lists_only_current_version_archives(source_directory, tmp_path):
    name = f"kubectl-quota-v{__version__}-darwin-arm64.tar.gz"
    (tmp_path / name).write_bytes(b"new")
    (tmp_path / "kubectl-quota-v0.0.1-linux-amd64.tar.gz").write_bytes(b"old")
    (entry,) = run_krew_script(source_directory, tmp_path, "--no-build").values()
    assert (entry["uri"], entry["sha256"]) == (f"{URL}/{name}", hashlib.sha256(b"new").hexdigest())


def test_release_workflow_passes_actionlint(pytestconfig):
    env = os.environ | {"PATH": str(install_binaries("actionlint", "shellcheck"))}
    command = ["actionlint", pytestconfig.rootpath / ".github/workflows/release.yml"]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.shipping
def test_archive_installs_like_krew_and_runs_without_python(source_directory, assert_plugin_works, tmp_path):
    (entry,) = run_krew_script(source_directory, tmp_path).values()
    path, store, links = tmp_path / entry["uri"].removeprefix(f"{URL}/"), tmp_path / "store", tmp_path / "bin"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == entry["sha256"]
    with tarfile.open(path) as archive:
        assert all(member.isfile() or member.isdir() for member in archive)
        assert not [name for name in archive.getnames() if ".." in name or name.startswith("/")]
        archive.extractall(store, filter="tar")
    assert (store / "LICENSE").read_text() == (source_directory / "LICENSE").read_text()
    assert list(store.glob("licenses/msgspec-*/LICENSE"))
    assert list(store.glob("**/sources/definitions/*.yaml"))
    assert list(store.glob("**/jmespath/parser.py*"))
    links.mkdir()
    (links / "kubectl-quota").symlink_to(store / entry["bin"])
    for client in ("kubectl", "oc"):  # as the manifest's caveats say
        (links / f"{client}_complete-quota").symlink_to("kubectl-quota")
    assert_plugin_works(links)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:  # the program must get EPIPE, not be killed by SIGPIPE
        assert subprocess.call([links / "kubectl-quota", "--help"], stdout=pipe) == 128 + signal.SIGPIPE
