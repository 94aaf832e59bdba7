"""The driver's background work: how it is cancelled, and how its errors reach the driver."""

import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import duckdb
import pytest

from raycrawl.cluster.session import import_ray

ENDLESS_QUERY = "select count(*) from range(1_000_000_000_000) where hash(range) = 0"


@pytest.fixture
def background():
    import_ray(None)  # Ray must be imported with the environment of a private Ray, for the tests that come later.
    from raycrawl.cluster.batch.background import Background

    background = Background()
    yield background
    background.cancel()


def test_an_error_reaches_the_driver_once(background):
    def fail(cancellation):
        raise OSError("the disk is gone")

    background.start("work", fail).exception(30)
    with pytest.raises(OSError, match="the disk is gone"):
        background.raise_error()
    background.raise_error()


def test_cancelling_ends_a_wait_and_a_query_and_is_no_error(background):
    is_watched = threading.Event()

    def query(cancellation):
        connection = cancellation.watch(duckdb.connect(config={"threads": 1}))
        is_watched.set()
        connection.execute(ENDLESS_QUERY)

    waiting = background.start("wait", lambda cancellation: cancellation.sleep(60))
    querying = background.start("query", query)
    assert is_watched.wait(30)
    background.cancel()
    assert isinstance(waiting.exception(30), CancelledError)
    assert isinstance(querying.exception(30), duckdb.InterruptException)
    background.raise_error()
    assert background.start("later", lambda cancellation: cancellation.check()).exception(30) is None


def test_work_that_cannot_be_cancelled_does_not_keep_the_process_alive():
    program = """if True:
        import time
        from raycrawl.cluster.batch.background import Background

        background = Background()
        background.start("stuck", lambda cancellation: time.sleep(600))
        background.cancel()
    """
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
