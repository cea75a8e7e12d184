import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.manifests import files
from kubectl_quota.sources.manifests.documents import read_dump, read_manifest
from kubectl_quota.sources.manifests.files import read_dump_files, read_manifest_files

OBJECT = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


@pytest.fixture(autouse=True)
def _change_to_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(*names, content=OBJECT):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def read_files(*filenames, recursive=False, kustomize=None):
    return dict(read_manifest_files(filenames, recursive, kustomize))


def test_directory_yields_manifests_in_sorted_order():
    write_files("app/c.yml", "app/a.json", "app/b/x.yaml", "app/README.md", "extra.txt")
    Path("app/loop").symlink_to(".")
    assert list(read_files("extra.txt", "app")) == ["extra.txt", "app/a.json", "app/c.yml"]
    assert list(read_files("app", recursive=True)) == ["app/a.json", "app/b/x.yaml", "app/c.yml"]


@pytest.mark.parametrize(
    ("filenames", "kustomize", "message"),
    [
        (["absent.yaml"], None, "cannot read absent.yaml: No such file"),
        (["app"], None, "app holds no .json, .yaml or .yml file; -R"),
        (["-", "-"], None, "only once"),
        (["app"], "app", "-k cannot be combined"),
        (["/dev/zero"], None, "larger than 64 MiB"),
    ],
)
def test_invalid_file_arguments_raise_error(filenames, kustomize, message):
    write_files("app/deeper/a.yaml")
    with pytest.raises(PluginError, match=message):
        read_files(*filenames, kustomize=kustomize)


def read_stdin(**stdin):
    code = f"from {files.__name__} import read_manifest_files; print(*read_manifest_files(['-'], False, None))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60, **stdin)


def test_stdin_is_read_unless_it_is_terminal():
    assert read_stdin(input=b"text").stdout == b"('stdin', b'text')\n"
    controller, terminal = os.openpty()
    with open(controller), open(terminal) as stdin:
        assert b"stdin is a terminal" in read_stdin(stdin=stdin).stderr


def test_process_substitution_path_is_read():
    reader, writer = os.pipe()
    with open(writer, "wb") as stream:
        stream.write(OBJECT)
    with open(reader):
        assert read_files(f"/dev/fd/{reader}") == {f"/dev/fd/{reader}": OBJECT}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/hang"):
            self.rfile.read()
            return
        body = f"{self.path} {self.headers['Authorization']}".encode()
        self.send_response(404 if self.path.startswith("/absent") else 200)
        self.send_header("Content-Length", len(body) + self.path.startswith("/cut"))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_url_credentials_are_sent_but_not_displayed(host):
    assert read_files(f"http://me:p%40ss@{host}/a.yaml?token=t") == {
        f"http://{host}/a.yaml": b"/a.yaml?token=t Basic bWU6cEBzcw=="
    }


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("absent", "HTTP 404"),
        ("cut", "the reply was cut off"),
        ("hang", "timed out"),
        ("a b", "the URL or the reply is malformed"),
    ],
)
def test_download_error_names_reason_without_credentials(host, monkeypatch, path, reason):
    if path == "hang":
        monkeypatch.setattr(files, "URL_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(PluginError) as error:
        read_files(f"http://me:pass@{host}/{path}?token=t")
    assert str(error.value) == f"cannot read http://{host}/{path}: {reason}"


@pytest.mark.parametrize("client", ["kubectl", "oc"])
def test_kustomize_runs_with_kubectl_or_oc(control_plane, tmp_path, monkeypatch, client):
    monkeypatch.setenv("PATH", str(tmp_path))
    write_files("app/a.yaml")
    write_files("app/kustomization.yaml", content=b"resources: [a.yaml]\nnamePrefix: prod-")
    with pytest.raises(PluginError, match="needs kubectl or oc"):
        read_files(kustomize="app")
    Path(client).symlink_to(control_plane.bin_directory / client)
    (document,) = read_manifest(*read_files(kustomize="app").popitem())
    assert b'"prod-a"' in document.json
    with pytest.raises(PluginError, match=r"^kustomize \.: unable to find one of.*tells the rest$"):
        read_files(kustomize=".")


def test_kustomize_error_omits_secret_value(control_plane, monkeypatch):
    monkeypatch.setenv("PATH", str(control_plane.bin_directory))
    write_files("app/kustomization.yaml", content=b"secretGenerator: [{name: s, literals: [key=hunter2, oops]}]")
    with pytest.raises(PluginError, match="loading KV pairs") as raised:
        read_files(kustomize="app")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("filename", ["a.yaml,b.yaml", "[ab].yaml", "a*.yaml,b.yaml"])
def test_filename_accepts_comma_list_and_glob(filename):
    write_files("a.yaml", "b.yaml")
    assert list(read_files(filename)) == ["a.yaml", "b.yaml"]


def test_dump_directory_is_read_recursively_and_skipped_files_are_logged(caplog):
    write_files("dump/a.yaml", "dump/pod.log")
    write_files("dump/shop/b.json", content=OBJECT.decode().encode("utf-16"))
    write_files("dump/notes/empty.yaml", content=b"")
    assert list(dict(read_dump_files("dump"))) == ["dump/a.yaml", "dump/shop/b.json"]
    assert caplog.messages == ["skipped dump/notes/empty.yaml, which holds no Kubernetes object"]
    with pytest.raises(PluginError, match="holds no"):
        list(read_dump_files("dump/notes"))


def test_oc_adm_inspect_directory_is_valid_dump(namespace, caplog):
    spec = {"containers": [{"name": "app", "image": "app"}]}
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
    namespace.run_kubectl("adm", "inspect", f"ns/{namespace.name}", "--dest-dir=gather/image", client="oc")
    write_files("gather/image/etcd_info/members.json", content=b'[{"apiVersion": 3}]')
    kinds = {document.kind for file in read_dump_files("gather") for document in read_dump(*file)}
    assert kinds == {"Namespace", "ConfigMap", "Pod"}
    assert caplog.messages == []
