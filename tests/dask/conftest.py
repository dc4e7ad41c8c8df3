import pytest

from pylinclf import _core


@pytest.fixture(autouse=True)
def _rows_stay_where_they_are():
    """The plan would gather rows as few as a test has."""
    _core.override_route("gather", False)
    yield
    _core.lift_overrides()


@pytest.fixture(scope="package")
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=60)
        yield client
