"""The test control plane and FakeKubelet complete a rollout."""

from tests.support.control_plane.server import wait_until


def test_rollout_completes_under_quota_with_fake_kubelet(namespace_with_kubelet):
    namespace_with_kubelet.run_kubectl("create", "quota", "pods", "--hard=pods=4")
    namespace_with_kubelet.run_kubectl("create", "deployment", "web", "--image=web:1", "--replicas=3", user="dev")
    wait_until(lambda: namespace_with_kubelet.get("Deployment", "web")["status"].get("readyReplicas") == 3)
    namespace_with_kubelet.kubelet.stop_delay = 0
    namespace_with_kubelet.run_shell(f"kubectl set image deploy/web web=web:2 -n {namespace_with_kubelet.name}")

    def list_images():
        return [pod["spec"]["containers"][0]["image"] for pod in namespace_with_kubelet.list("Pod")]

    assert wait_until(lambda: list_images() == ["web:2"] * 3)
