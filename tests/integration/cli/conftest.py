import pytest

from tests.support.builders import build_deployment, build_quota
from tests.support.control_plane.namespace import Namespace


@pytest.fixture(scope="module")
def shop_namespace(control_plane):
    """Yield a shared namespace with a quota and a Deployment, for read-only tests."""
    with Namespace(control_plane) as namespace:
        namespace.create(build_quota({"pods": 5}), build_deployment("web", 2))
        yield namespace
