import json
import os
import signal

import pytest

from tests.support.builders import build_deployment, set_namespace
from tests.support.control_plane.binaries import UnsupportedPlatformError
from tests.support.control_plane.client_environment import ClientEnvironment
from tests.support.control_plane.fake_kubelet import add_node
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import ControlPlane
from tests.support.oracle import open_admission_barrier
from tests.support.state_builders import build_quota_with_status
from tests.support.waits import wait_for_steady_state

pytest.register_assert_rewrite("tests.support.rollout_oracle")

# A background process ignores SIGINT, and the subprocesses that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """Skip tests on a platform that has no server binaries. In CI, a skip fails."""
    if call.excinfo and call.excinfo.errisinstance(UnsupportedPlatformError):
        with pytest.raises(pytest.skip.Exception) as skipped:
            pytest.skip(str(call.excinfo.value))
        call.excinfo = skipped
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _isolate_from_real_clusters(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(home / "no-kubeconfig"))
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        yield


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane() as control_plane:
        for index in range(3):
            add_node(control_plane, f"node-{index}")
        yield control_plane


@pytest.fixture
def namespace(control_plane):
    """Yield a namespace without a kubelet, so that its pods stay Pending."""
    with Namespace(control_plane) as namespace:
        yield namespace


@pytest.fixture
def namespace_with_kubelet(control_plane):
    """Yield a namespace in which a FakeKubelet schedules, starts and terminates pods."""
    with Namespace(control_plane, kubelet=True) as namespace:
        yield namespace


@pytest.fixture
def client_environment(control_plane, tmp_path, monkeypatch):
    return ClientEnvironment(control_plane, tmp_path, monkeypatch)


@pytest.fixture
def apply_and_wait(namespace_with_kubelet):
    """Return a function that applies `objects` and waits for a steady state with `pod_count` pods."""
    namespace_with_kubelet.kubelet.start_delay = namespace_with_kubelet.kubelet.stop_delay = 0.02

    def apply_and_wait(*objects, pod_count, flags=()):
        if objects:
            namespace_with_kubelet.apply(*objects, flags=flags)
        wait_for_steady_state(namespace_with_kubelet, pod_count)

    return apply_and_wait


@pytest.fixture(scope="module")
def wait_for_admission(control_plane):
    """Return a function that waits until admission has seen every quota and LimitRange written so far."""
    with open_admission_barrier(control_plane) as wait_for_admission:
        yield wait_for_admission


@pytest.fixture
def snapshot_path(tmp_path):
    """Return a file with a quota in each of the namespaces `shop` and `other`, and a Deployment in `shop`."""
    quota = build_quota_with_status({"pods": 5}, {"pods": 0})
    items = [*set_namespace([quota, build_deployment("web", 0)]), *set_namespace([quota], "other")]
    path = tmp_path / "dump.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return path
