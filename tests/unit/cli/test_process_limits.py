"""What a short run imports, and how it ends when memory runs out."""

import subprocess
import sys

import pytest


def run_script(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_valid_flags_import_neither_pydantic_nor_prometheus_client(snapshot_path):
    script = (
        "import sys; from kubectl_quota.cli.main import run_command_line;"
        "print(run_command_line(sys.argv[1:]), *sys.modules, file=sys.stderr)"
    )
    arguments = "usage", "-A", "--snapshot", snapshot_path, "--fail-above", "90", "-o", "wide", "--as-group", "a"
    exit_code, *modules = run_script(script, *arguments).stderr.split()
    assert exit_code == "0"
    assert not {"pydantic", "prometheus_client", "kubernetes"} & set(modules)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_running_out_of_memory_is_a_clear_error(tmp_path):
    with (tmp_path / "dump.json").open("wb") as file:
        file.truncate(2**30)
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28));"
        "from kubectl_quota.__main__ import main; main()"
    )
    result = run_script(script, "usage", "--snapshot", tmp_path / "dump.json")
    assert (result.returncode, result.stderr.partition(";")[0]) == (2, "error: out of memory")
