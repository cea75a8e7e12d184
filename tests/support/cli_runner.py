"""Run CLI commands in the test process, which is about ten times faster than a subprocess."""

import contextlib
import io
import json
import logging
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from kubectl_quota.cli import main
from tests.support.builders import set_namespace
from tests.support.reports import get_fix


class CliResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def unwrapped_stdout(self):
        """Return stdout with each run of whitespace replaced by one space."""
        return " ".join(self.stdout.split())


def run_cli(*args, manifests=None, snapshot=None, namespace=None, user="admin"):
    """Run the CLI with `manifests` as -f and `snapshot` as --snapshot, or as `user` in the live `namespace`."""
    with tempfile.TemporaryDirectory() as directory:
        args = [str(arg) for arg in args]
        for flag, objects in (("-f", manifests), ("--snapshot", snapshot)):
            if objects is not None:
                path = Path(directory, "manifest.json" if flag == "-f" else "dump.json")
                path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=1))
                args += [flag, str(path)]
        if namespace:
            args += [
                "--kubeconfig",
                str(namespace.control_plane.kubeconfig),
                "--context",
                user,
                "-n",
                namespace.name,
            ]
        stdout, stderr = io.StringIO(), io.StringIO()
        handler = logging.StreamHandler(stderr)
        main.log.addHandler(handler)
        try:
            with contextlib.redirect_stdout(stdout):
                exit_code = main.run_command_line(args)
        finally:
            main.log.removeHandler(handler)
    assert "a bug in kubectl-quota" not in stderr.getvalue(), stderr.getvalue()
    return CliResult(exit_code, stdout.getvalue(), stderr.getvalue())


def run_json_report(*args, **inputs):
    """Run the CLI with `-o json`, and return the report with the exit code under "exit"."""
    result = run_cli(*args, "-o", "json", **inputs)
    assert result.stdout, result.stderr
    return json.loads(result.stdout) | {"exit": result.exit_code}


def run_snapshot_cli(*args, snapshot, **inputs):
    """Run a command in namespace `shop` of `snapshot`, and return its CliResult."""
    return run_cli(*args, "-n", "shop", snapshot=snapshot, **inputs)


def run_snapshot_report(*args, snapshot, **inputs):
    """Run a command in namespace `shop` of `snapshot`, and return its JSON report."""
    return run_json_report(*args, "-n", "shop", snapshot=snapshot, **inputs)


def run_snapshot_whatif(snapshot, *manifests):
    return run_snapshot_report("whatif", snapshot=snapshot, manifests=list(manifests))


def run_explain(namespace, *args, user="viewer"):
    return run_json_report("explain", *args, namespace=namespace, user=user)


def explain_snapshot(objects, *args):
    return run_json_report("explain", *args, snapshot=set_namespace(objects))


def explain_stdin(text, **inputs):
    with redirect_stdin(text):
        return run_json_report("explain", "-", **inputs)


@contextlib.contextmanager
def redirect_stdin(text):
    """Make file descriptor 0 read `text`."""
    with tempfile.TemporaryFile() as file, open(os.dup(0)) as original_stdin:
        file.write(text.encode())
        file.seek(0)
        os.dup2(file.fileno(), 0)
        try:
            yield
        finally:
            os.dup2(original_stdin.fileno(), 0)


def run_fix_command(namespace, finding, action):
    """Run the command of the fix `action` of `finding` in a shell, as admin."""
    namespace.run_shell(get_fix(finding, action)["command"].replace("--context viewer", "--context admin"))
