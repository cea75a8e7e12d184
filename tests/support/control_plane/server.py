"""A throwaway etcd, API server and controller manager, all on loopback.

`admin` may do anything; `dev` and `viewer` have no rights until a binding gives them some. Each one's
token is its name. The HPA controller is off, as there are no metrics: tests scale workloads directly.
"""

import contextlib
import json
import os
import socket
import ssl
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import urllib3

from tests.support.control_plane.binaries import install_binaries
from tests.support.control_plane.certificates import CertificateAuthority

MERGE_PATCH = "application/merge-patch+json"
USERS = {"admin": "system:masters", "dev": "tenants", "viewer": "tenants"}
# An audit policy cannot select by user agent, so test setup requests use tokens of the `unaudited` group.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "userGroups": ["unaudited"]},
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "Request"},
    ],
}


def wait_until(predicate, timeout=30):
    """Poll `predicate` and return its first truthy result. Fail after `timeout` seconds."""
    deadline, interval = time.monotonic() + timeout, 0.005
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(interval)
        interval = min(interval * 1.5, 0.2)
    return value


def write_kubeconfig(path, server, authority, token="{}"):
    """Write a kubeconfig for `server` to `path`, with a context for each user; `admin` is current."""
    cluster = {"server": server, "certificate-authority": str(authority.certificate)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "admin",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": user, "user": {"token": token.format(user)}} for user in USERS],
        "contexts": [{"name": user, "context": {"cluster": "lab", "user": user}} for user in USERS],
    }
    path.write_text(json.dumps(config))
    return path


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class ControlPlane:
    """A control plane. Without `controllers`, quotas get no status and the `view` and `edit` roles are empty."""

    def __init__(self, controllers=True, apiserver_args=(), packages=()):
        self.controllers = controllers
        self.bin_directory = install_binaries(*packages)
        self._apiserver_args = apiserver_args
        self._processes = {}
        self._resources = {}

    def __enter__(self):
        with contextlib.ExitStack() as self._cleanup:
            self.directory = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="plane-")))
            # The reaper's stdin closes when this process exits for any reason; it then kills its process group.
            self._reaper = self._cleanup.enter_context(
                subprocess.Popen(
                    ["sh", "-c", 'read _; rm -rf "$0"; kill -9 0', self.directory],
                    stdin=subprocess.PIPE,
                    process_group=0,
                )
            )
            self._start_servers()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def send_request(self, method, path, body=None, content_type="application/json", token="admin"):
        """Send a request that is excluded from the audit log. Return the status and the body, decoded if JSON."""
        token = f"{token}-unaudited" if token in USERS else token
        reply = self._pool.urlopen(
            method,
            path,
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {token}", "Content-Type": content_type},
        )
        is_json = "json" in reply.headers.get("Content-Type", "")
        return reply.status, reply.json() if is_json else reply.data.decode()

    def discover_resource(self, kind, api_version=None):
        """Return the discovery entry of `kind` with its `apiVersion` and URL `root`, or None if it is not served."""
        if (kind, api_version) not in self._resources:
            versions = [api_version]
            if not api_version:
                groups = self.send_request("GET", "/apis")[1]["groups"]
                versions = ["v1", *(group["preferredVersion"]["groupVersion"] for group in groups)]
            for version in versions:
                root = "/api/v1" if version == "v1" else f"/apis/{version}"
                status, served = self.send_request("GET", root)
                for entry in served["resources"] if status == 200 else ():
                    if "/" not in entry["name"]:
                        resource = {**entry, "apiVersion": version, "root": root}
                        self._resources.setdefault((entry["kind"], api_version), resource)
        return self._resources.get((kind, api_version))

    def build_environment(self):
        """Return an environment with kubectl, oc and the plugin on PATH, and only this cluster configured."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().endswith("_PROXY") and not name.startswith("KUBE")
        }
        return inherited | {
            "KUBECONFIG": str(self.kubeconfig),
            "HOME": str(self.directory / "home"),
            "XDG_CACHE_HOME": str(self.directory / "cache"),
            "KUBECACHEDIR": str(self.directory / "cache"),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), str(self.bin_directory), os.environ["PATH"]]),
        }

    def read_audit_events(self):
        """Return the audit events of the plugin's requests, oldest first."""
        lines = (self.directory / "audit.log").read_bytes().split(b"\n")[:-1]  # the last may be half written
        return [json.loads(line) for line in lines if b'"userAgent":"kubectl-quota' in line]

    def _start_servers(self):
        directory = self.directory
        (directory / "home").mkdir()
        (directory / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        (directory / "tokens.csv").write_text(
            "".join(
                f'{user},{user},{user},{group}\n{user}-unaudited,{user},{user},"{group},unaudited"\n'
                for user, group in USERS.items()
            )
        )
        self.authority = CertificateAuthority(directory)
        serving, accounts = (
            self.authority.issue_certificate("apiserver"),
            self.authority.issue_certificate("accounts"),
        )
        etcd_port, etcd_peer_port, port = find_free_ports(3)
        self.url = f"https://127.0.0.1:{port}"
        self.kubeconfig = write_kubeconfig(directory / "kubeconfig", self.url, self.authority)
        self.tls = ssl.create_default_context(cafile=self.authority.certificate)
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._pool = self._cleanup.enter_context(
            urllib3.connection_from_url(self.url, ssl_context=self.tls, maxsize=64, retries=False, timeout=90)
        )
        self._spawn_process(
            "etcd",
            f"--data-dir={directory}/etcd",
            f"--listen-client-urls=http://127.0.0.1:{etcd_port}",
            f"--advertise-client-urls=http://127.0.0.1:{etcd_port}",
            f"--listen-peer-urls=http://127.0.0.1:{etcd_peer_port}",
            f"--quota-backend-bytes={8 << 30}",
            "--unsafe-no-fsync",
            "--log-level=error",
        )
        self._spawn_process(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            # A webhook in a manifest makes the server dial its Service.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={self.authority.certificate}",
            f"--token-auth-file={directory}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={accounts.key}",
            f"--service-account-signing-key-file={accounts.key}",
            "--service-account-issuer=https://127.0.0.1",
            f"--audit-policy-file={directory}/audit.json",
            f"--audit-log-path={directory}/audit.log",
            "--audit-log-maxsize=10000",
            "--allow-privileged=true",
            # No controller would give a namespace its default ServiceAccount, so no pod would be admitted.
            *([] if self.controllers else ["--disable-admission-plugins=ServiceAccount"]),
            *self._apiserver_args,
        )
        self._wait_for_endpoint("/readyz", bool)
        if self.controllers:
            config = write_kubeconfig(directory / "controllers", self.url, self.authority, "{}-unaudited")
            disabled_controllers = ("node-lifecycle", "taint-eviction", "horizontal-pod-autoscaler")
            self._spawn_process(
                "kube-controller-manager",
                f"--kubeconfig={config}",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
                f"--service-account-private-key-file={accounts.key}",
                f"--root-ca-file={self.authority.certificate}",
                "--controllers=*," + ",".join(f"-{name}-controller" for name in disabled_controllers),
            )
            self._wait_for_endpoint("/apis/rbac.authorization.k8s.io/v1/clusterroles/edit", lambda role: role["rules"])

    def _spawn_process(self, name, *args):
        with (self.directory / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [self.bin_directory / name, *args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.build_environment(),
                process_group=self._reaper.pid,
            )
        self._processes[name] = process
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

    def _wait_for_endpoint(self, path, is_ready):
        def check_ready():
            for name, process in self._processes.items():
                assert process.poll() is None, (self.directory / f"{name}.log").read_text()[-2000:]
            try:
                status, reply = self.send_request("GET", path)
            except urllib3.exceptions.HTTPError:
                return False
            return status == 200 and is_ready(reply)

        wait_until(check_ready, timeout=120)
