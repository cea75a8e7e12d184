"""A real Prometheus on loopback."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

import urllib3

from tests.support.control_plane.binaries import install_binaries
from tests.support.control_plane.server import find_free_ports, wait_until


class Prometheus:
    """A server with `config` as its prometheus.yml, while used as a context manager.

    `files` are written beside the configuration, by name. `arguments` are further flags of the server.
    """

    def __init__(self, config, files=(), arguments=()):
        self._files = {"prometheus.yml": json.dumps(config), **dict(files)}
        self._arguments = arguments
        self.address = f"127.0.0.1:{find_free_ports(1)[0]}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        with contextlib.ExitStack() as cleanup:
            directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="prometheus-")))
            for name, text in self._files.items():
                (directory / name).write_text(text)
            executable = install_binaries("prometheus") / "prometheus"
            log = cleanup.enter_context((directory / "log").open("w"))
            command = [executable, f"--web.listen-address={self.address}", *self._arguments]
            process = cleanup.enter_context(subprocess.Popen(command, cwd=directory, stdout=log, stderr=log))
            cleanup.callback(process.kill)

            def is_ready():
                assert process.poll() is None, (directory / "log").read_text()[-2000:]
                with contextlib.suppress(urllib3.exceptions.HTTPError):
                    return urllib3.request("GET", f"{self.url}/-/ready", retries=False).status == 200

            wait_until(is_ready, timeout=60)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def get_data(self, path, **parameters):
        """Return the `data` of the reply to /api/v1/`path`, such as "query" or "alerts"."""
        reply = urllib3.request("GET", f"{self.url}/api/v1/{path}", fields=parameters).json()
        assert reply["status"] == "success", reply
        return reply["data"]
