import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback. Its client is no default: a test asks for it."""
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(2, **settings) as workers, Client(workers, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(cluster):
    with Client(cluster.scheduler.address) as default:
        yield default
