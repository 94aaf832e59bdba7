import pickle
import signal
from types import SimpleNamespace

import pytest

from raycrawl.store.files import outages as module
from raycrawl.store.files.outages import BRIEF_PATIENCE, Outages, ServerError, TemporaryError, signals_end_waiting
from tests.support.processes import until


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(module, "time", clock)
    return clock


def failing_until(clock, end, error=TemporaryError):
    def request():
        if clock.now < end:
            raise error("no answer")
        return "done"

    return request


def of_a_run(notify=print, has_worked=True):
    outages = Outages("s3://b/c", has_worked=has_worked)
    outages.wait_for(900, notify)
    return outages


def test_a_run_waits_tells_the_user_each_minute_and_goes_on(clock):
    told = []
    outages = of_a_run(told.append)
    assert outages.retry(failing_until(clock, 290)) == "done"
    assert told == ["waiting up to 900 s for s3://b/c: no answer"] * 5
    clock.sleep(10)
    outages.retry(lambda: None)
    assert (told[5:], outages.is_waiting, outages.cause) == (["s3://b/c works again"], False, None)


@pytest.mark.parametrize(
    ("make", "error", "seconds"),
    [
        (of_a_run, TemporaryError, 900),
        (lambda: pickle.loads(pickle.dumps(of_a_run(lambda message: None))), TemporaryError, 900),
        (lambda: of_a_run(has_worked=False), ServerError, 900),
        (lambda: of_a_run(has_worked=False), TemporaryError, BRIEF_PATIENCE),
        (lambda: Outages("s3://b/c", has_worked=True), ServerError, BRIEF_PATIENCE),
        (of_a_run, PermissionError, 0),
    ],
)
def test_how_long_a_request_is_repeated(clock, make, error, seconds):
    with pytest.raises(OSError, match="no answer"):
        make().retry(failing_until(clock, 10_000, error))
    assert seconds <= clock.now <= seconds + 4


def test_ctrl_c_takes_the_patience_away_and_is_still_raised():
    outages, before = of_a_run(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), signals_end_waiting():
        signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    until(lambda: not outages.is_patient)


def test_an_interruption_ends_a_wait_that_is_under_way(clock):
    outages = of_a_run(lambda message: clock.now > 60 and outages.stop_waiting())
    with pytest.raises(OSError, match="no answer"):
        outages.retry(failing_until(clock, 100))
