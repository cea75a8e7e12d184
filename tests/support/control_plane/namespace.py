"""A new namespace for one test, with methods that call the API, kubectl and the plugin in it."""

import contextlib
import json
import subprocess
import uuid

import yaml

from tests.support.builders import build_object
from tests.support.control_plane.fake_kubelet import FakeKubelet
from tests.support.control_plane.server import MERGE_PATCH, wait_until

DUMPED_KINDS = "quota,limits,po,deploy,rs,sts,ds,jobs,cj,rc,hpa,pvc,svc,events"
RBAC_GROUP = "rbac.authorization.k8s.io"


class Namespace:
    """A namespace that admits pods as soon as it is constructed. Call `close`, or use it as a context manager.

    Closing also deletes the cluster-scoped objects made by `create` and `try_create`, except definitions of
    custom resources: removing one stalls the quota controller, so they stay and may be created again.
    """

    def __init__(self, control_plane, labels=None, kubelet=False, name=None):
        self.control_plane = control_plane
        self.name = name or f"test-{uuid.uuid4().hex[:10]}"
        self._cleanup = contextlib.ExitStack()
        self.create(build_object("v1", "Namespace", self.name, labels=labels))
        self.try_create(build_object("v1", "ServiceAccount", "default"))  # the controller may create it first
        for user, role in {"viewer": "view", "dev": "edit"}.items():
            binding = {
                "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": role},
                "subjects": [{"apiGroup": RBAC_GROUP, "kind": "User", "name": user}],
            }
            self.create(build_object(f"{RBAC_GROUP}/v1", "RoleBinding", user) | binding)
        if control_plane.controllers:
            # Bindings take effect in order, and this ConfigMap would otherwise change a count mid-test.
            path = self._build_path("ConfigMap", "kube-root-ca.crt")
            wait_until(lambda: control_plane.send_request("GET", path, token="dev")[0] == 200)
        self.kubelet = self._cleanup.enter_context(FakeKubelet(control_plane, self.name)) if kubelet else None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._cleanup.close()
        if self.kubelet:  # the stopped kubelet cannot finish graceful deletions
            self.control_plane.send_request("DELETE", self._build_path("Pod"), {"gracePeriodSeconds": 0})

    # Through the API.

    def try_create(self, obj, dry_run=False):
        """POST `obj`, and return the HTTP status and the response body."""
        path = self._get_collection_path(obj)
        status, reply = self.control_plane.send_request("POST", path + ("?dryRun=All" if dry_run else ""), obj)
        created = status == 201 and not dry_run
        if created and "namespace" not in reply["metadata"] and obj["kind"] != "CustomResourceDefinition":
            self._cleanup.callback(self.control_plane.send_request, "DELETE", f"{path}/{reply['metadata']['name']}")
        return status, reply

    def create(self, *objects):
        """Create `objects`, wait until each takes effect, and return the last as stored."""
        reply = None
        for obj in objects:
            status, reply = self.try_create(obj)
            assert status == 201 or (status, obj["kind"]) == (409, "CustomResourceDefinition"), reply
            reply = self._wait_until_effective(reply if status == 201 else obj)
        return reply

    def get(self, kind, name):
        return self._request_or_fail("GET", self._build_path(kind, name))

    def list(self, kind):
        reply = self._request_or_fail("GET", self._build_path(kind))
        return [{"apiVersion": reply["apiVersion"], "kind": kind, **item} for item in reply["items"]]

    def patch(self, kind, name, merge_patch, subresource=""):
        return self._request_or_fail("PATCH", self._build_path(kind, name, subresource), merge_patch, MERGE_PATCH)

    def delete(self, kind, name):
        return self._request_or_fail("DELETE", self._build_path(kind, name), {"propagationPolicy": "Background"})

    # Through the real clients.

    def run_kubectl(self, *args, stdin=None, user="admin", client="kubectl"):
        return self._run_command([client, "-n", self.name, "--context", user, *args], stdin)

    def apply(self, *objects, flags=()):
        result = _assert_success(self.run_kubectl("apply", "-f", "-", *flags, stdin=objects))
        for obj in objects:
            self._wait_until_effective(obj)
        return result

    def run_plugin(self, *args, stdin=None, user="admin", client="kubectl"):
        return self._run_command([client, "quota", *args, "-n", self.name, "--context", user], stdin)

    def run_plugin_json(self, *args, **options):
        """Run the plugin with `-o json`, and return the report with the exit code under "exit"."""
        result = self.run_plugin(*args, "-o", "json", **options)
        assert result.stdout, result.stderr
        return json.loads(result.stdout) | {"exit": result.returncode}

    def run_shell(self, command):
        """Run `command` in a shell as admin, and assert that it succeeds."""
        return _assert_success(self._run_command(["sh", "-c", command]))

    def save_objects(self, path, kinds=DUMPED_KINDS, output="json"):
        """Write the output of `kubectl get` to `path`. `kinds` is a list or a comma-separated string."""
        kinds = kinds if isinstance(kinds, str) else ",".join(kinds)
        path.write_text(_assert_success(self.run_kubectl("get", kinds, "-o", output)).stdout)
        return path

    def _run_command(self, command, stdin=None):
        text = stdin if isinstance(stdin, str) else yaml.safe_dump_all(stdin or [], sort_keys=False)
        return subprocess.run(
            command,
            input=text,
            env=self.control_plane.build_environment(),
            capture_output=True,
            text=True,
            timeout=120,
        )

    def _wait_until_effective(self, obj):
        spec = obj.get("spec", {})
        if obj["kind"] == "CustomResourceDefinition":
            version = next(version["name"] for version in spec["versions"] if version["served"])
            wait_until(
                lambda: self.control_plane.discover_resource(spec["names"]["kind"], f"{spec['group']}/{version}")
            )
        elif obj["kind"] == "ResourceQuota" and spec.get("hard") and self.control_plane.controllers:
            return wait_until(
                lambda: self._get_reconciled_quota(f"{self._get_collection_path(obj)}/{obj['metadata']['name']}")
            )
        return obj

    def _get_reconciled_quota(self, path):
        # The controller writes `used` along with `hard`, but leaves out the keys that it cannot count.
        quota = self._request_or_fail("GET", path)
        return quota if quota["status"].get("hard") == quota["spec"]["hard"] else None

    def _request_or_fail(self, *request):
        status, reply = self.control_plane.send_request(*request)
        assert status < 300, reply
        return reply

    def _get_collection_path(self, obj):
        namespace = obj.get("metadata", {}).get("namespace")
        return self._build_path(obj["kind"], api_version=obj.get("apiVersion"), namespace=namespace)

    def _build_path(self, kind, *rest, api_version=None, namespace=None):
        resource = self.control_plane.discover_resource(kind, api_version)
        assert resource, f"the server has no kind {kind}"
        scope = ["namespaces", namespace or self.name] if resource["namespaced"] else []
        return "/".join(filter(None, [resource["root"], *scope, resource["name"], *rest]))


def _assert_success(result):
    assert result.returncode == 0, f"{result.args}\n{result.stdout}{result.stderr}"
    return result
