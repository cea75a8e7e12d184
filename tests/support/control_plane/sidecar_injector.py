"""A mutating webhook on loopback that adds a container to every pod of one namespace."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.control_plane.server import wait_until


class SidecarInjector:
    """Injects `container`, as a native sidecar if `native` is set, into the pods that have `labels`."""

    def __init__(self, namespace, container, native=False, labels=None):
        self._namespace, self._labels = namespace, labels or {}
        self._container = container | ({"restartPolicy": "Always"} if native else {})
        self._field = "initContainers" if native else "containers"
        self._called = threading.Event()

    def __enter__(self):
        review = self._handle_review

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                body = json.dumps(request | {"response": review(request.pop("request"))}).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self._namespace.control_plane.authority.issue_certificate(self._namespace.name))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self._namespace.create(self._build_configuration())
        spec = {"containers": [{"name": "c", "image": "c"}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hello", "labels": self._labels}}
        wait_until(lambda: self._namespace.try_create(pod | {"spec": spec}, dry_run=True) and self._called.is_set())
        return self

    def __exit__(self, *_):
        self._namespace.delete("MutatingWebhookConfiguration", self._namespace.name)
        self._server.shutdown()
        self._server.server_close()

    def _handle_review(self, request):
        self._called.set()
        existing_containers = request["object"]["spec"].get(self._field, [])
        should_prepend = self._field == "initContainers"
        containers = (
            [self._container, *existing_containers] if should_prepend else [*existing_containers, self._container]
        )
        patch = [{"op": "add", "path": f"/spec/{self._field}", "value": containers}]
        return {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": _encode_base64(json.dumps(patch)),
        }

    def _build_configuration(self):
        webhook = {
            "name": "injector.lab.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace.name}},
            "objectSelector": {"matchLabels": self._labels},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self._server.server_port}",
                "caBundle": _encode_base64(self._namespace.control_plane.authority.certificate.read_text()),
            },
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self._namespace.name},
            "webhooks": [webhook],
        }


def _encode_base64(text):
    return base64.b64encode(text.encode()).decode()
