"""Compare the identity that kubectl and the plugin's client present to the API server."""

import json
import os
import subprocess

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.kubeconfig import ConnectionFlags, resolve_client_config
from kubectl_quota.sources.cluster.rest_client import RestClient

REVIEW_PATH = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW_BODY = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})


def create_client(kubeconfig=None, **flags):
    return RestClient(resolve_client_config(ConnectionFlags(kubeconfig=kubeconfig and str(kubeconfig), **flags)))


def get_user_info(client):
    return json.loads(client.dry_run(REVIEW_PATH, REVIEW_BODY.encode()))["status"]["userInfo"]


class ClientEnvironment:
    """A home directory and environment variables that kubectl and the plugin's client share."""

    def __init__(self, control_plane, directory, monkeypatch):
        self.control_plane, self.directory = control_plane, directory
        self.kubeconfig = directory / "config"
        for name in os.environ.keys() - control_plane.build_environment().keys():
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(directory))
        monkeypatch.setenv("KUBECONFIG", str(self.kubeconfig))

    def write_kubeconfig(self, user, cluster=(), path="config", name="lab", **top_level_fields):
        """Write a kubeconfig whose context, cluster and user are all called `name`."""
        default_cluster = {
            "server": self.control_plane.url,
            "certificate-authority": str(self.control_plane.authority.certificate),
        }
        config = {
            "current-context": name,
            "clusters": [{"name": name, "cluster": default_cluster | dict(cluster)}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        return self.write(path, json.dumps(config | top_level_fields, default=str))

    def write(self, path, text):
        path = self.directory / path
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o700)
        return path

    def run_kubectl(self, **flags):
        options = [
            f"--{'as' if name == 'as_user' else name.replace('_', '-')}={value}"
            for name, values in flags.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        command = [
            self.control_plane.bin_directory / "kubectl",
            "create",
            "--raw",
            REVIEW_PATH,
            "-f",
            "-",
            *options,
        ]
        return subprocess.run(command, input=REVIEW_BODY, capture_output=True, text=True, timeout=60)

    def assert_same_identity(self, **flags):
        """Assert that both clients authenticate as the same user with `flags`, and return that user's info."""
        result = self.run_kubectl(**flags)
        assert result.returncode == 0, result.stderr
        user_info = get_user_info(create_client(**flags))
        assert user_info == json.loads(result.stdout)["status"]["userInfo"]
        return user_info

    def assert_both_fail(self, **flags):
        """Assert that both clients fail with `flags`, and return the plugin's one-line error message."""
        assert self.run_kubectl(**flags).returncode != 0
        with pytest.raises(PluginError) as raised:
            get_user_info(create_client(**flags))
        assert "\n" not in str(raised.value)
        return str(raised.value)
