"""`rightsize` against the time of its Prometheus queries alone."""

import re
import subprocess
import sys
from typing import TYPE_CHECKING

from benchmarks.objects import HASH
from benchmarks.seeding import NamespaceSpec
from benchmarks.timing import Row, Run
from tests.support.history import DAY, History

if TYPE_CHECKING:
    from benchmarks.groups import BenchmarkContext

# It sends as many queries at a time as the plugin does, and discards the replies.
_QUERY_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener
opener = build_opener(ProxyHandler({}))
bodies = ThreadPoolExecutor(4).map(lambda url: opener.open(url).read(), sys.argv[1:])
print(sum(b'"success"' in body for body in bodies))
"""


def benchmark_history(context: BenchmarkContext) -> list[Row]:
    """Two weeks of history"""
    spec = NamespaceSpec("measured", context.scale_size(200), pods_per_owner=2)
    environment = context.start_control_plane(spec).build_environment()
    history = History()
    for name, pod_count in spec.owners.items():
        for index in range(pod_count):
            history.add_deployment_pod(spec.name, f"{name}-{HASH}-{index}", lambda age: age % DAY / DAY / 20, 60)
    url = context.cleanup.enter_context(history.start_server()).url
    command = ["kubectl-quota", "rightsize", "-n", spec.name, "--prometheus", url]
    log = subprocess.run([*command, "-v"], env=environment, capture_output=True, text=True, check=True).stderr
    queries = re.findall(rf"(?m)^GET ({re.escape(url)}\S+)", log)
    measured = Run(
        f"`rightsize`, {spec.pods} containers",
        command,
        environment,
        lambda text: text.count(" Resize Deployment/") == len(spec.owners),
    )
    baseline = Run(
        f"its {len(queries)} queries alone",
        [sys.executable, "-I", "-S", "-c", _QUERY_SCRIPT, *queries],
        environment,
        lambda text: int(text) == len(queries),
    )
    return [Row(measured, baseline, {"time": 1.5})]
