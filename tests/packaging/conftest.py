import json
import shutil
import subprocess

import pytest

from kubectl_quota import __version__
from tests.support.builders import build_deployment, build_quota
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until


@pytest.fixture(scope="session")
def source_directory(pytestconfig, tmp_path_factory):
    """Return a copy of the files in the working tree that a package build needs."""
    root, copy = pytestconfig.rootpath, tmp_path_factory.mktemp("source")
    for name in ("kubectl_quota", "packaging"):
        shutil.copytree(root / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "krew-manifest.yaml"):
        shutil.copy(root / name, copy)
    return copy


@pytest.fixture(scope="module")
def assert_plugin_works(control_plane, tmp_path_factory):
    """Yield a function that runs the plugin in `directory` under each client, with no other plugin on PATH."""
    working_directory = tmp_path_factory.mktemp("outside")
    (working_directory / "web.json").write_text(json.dumps(build_deployment("web", 6)))
    for client in ("kubectl", "oc"):
        (working_directory / client).symlink_to(control_plane.bin_directory / client)

    def assert_plugin_works(directory, clients=("kubectl", "oc")):
        env = {
            "PATH": f"{directory}:{working_directory}",
            "KUBECONFIG": str(control_plane.kubeconfig),
            "HOME": str(working_directory),
        }
        for client in clients:
            for line, expected_exit_code, expected_text in [
                ("quota --version", 0, f"kubectl-quota {__version__}\n"),
                (f"quota usage -n {namespace.name}", 0, "Deployment/web"),
                (f"quota whatif -f web.json -n {namespace.name} -o yaml", 1, "verdict: blocked"),
                (f"quota explain deploy/web -n {namespace.name} -o json", 0, "exceeded-quota"),
                ("__complete quota wh", 0, "whatif"),
            ]:
                command = [client, *line.split()]
                result = subprocess.run(command, env=env, cwd=working_directory, capture_output=True, text=True)
                assert result.returncode == expected_exit_code, result
                assert expected_text in result.stdout, result

    with Namespace(control_plane) as namespace:
        namespace.create(build_quota({"pods": 1}), build_deployment("web", 2))
        wait_until(lambda: any(event["reason"] == "FailedCreate" for event in namespace.list("Event")))
        yield assert_plugin_works
