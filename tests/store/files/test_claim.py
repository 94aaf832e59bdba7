import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files import claim
from raycrawl.store.files.claim import FolderClaim, live_progress
from raycrawl.store.files.folder import Folder
from tests.support.processes import until


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(claim, "HEARTBEAT_INTERVAL", 0.1)
    monkeypatch.setattr(claim, "EXPIRY", 1.5)
    monkeypatch.setattr(claim, "_READ_BACK_DELAY", 0.4)


def leave_claim(folder, age):
    folder.write_json(
        ".claim.json", {"token": "x", "machine": "far", "at": time.time() - age, "linger": 40, "news": {}}
    )


def test_a_folder_in_use_is_refused_until_it_is_released(anywhere):
    folder = Folder(anywhere)
    with FolderClaim(folder, print) as first:
        with pytest.raises(BadInput, match="is in use"), FolderClaim(folder, print):
            pass
        first.publish({"pages": 3}, at_once=True)
        until(lambda: live_progress(folder) == {"pages": 3})
        assert first.is_held()
    assert live_progress(folder) is None
    with FolderClaim(folder, print) as second:
        assert second.quiet_at == -math.inf


def test_of_crawls_that_start_together_one_goes_on(anywhere):
    def start(_):
        try:
            return FolderClaim(Folder(anywhere), print).__enter__()
        except BadInput:
            return None

    def holds(each):
        try:
            return each.is_held()
        except CrawlError:
            return False

    with ThreadPoolExecutor(3) as threads:
        claims = list(filter(None, threads.map(start, range(3))))
    # A write that is slower than the read-back replaces the first claim. Its holder learns that when it renews.
    until(lambda: sum(map(holds, claims)) == 1)
    for each in claims:
        each.release()


def test_a_dead_claim_expires_and_its_leases_are_waited_out_even_after_a_second_death(anywhere):
    folder, began = Folder(anywhere), time.monotonic()
    leave_claim(folder, age=0)
    with FolderClaim(folder, print) as successor:
        assert successor.quiet_at >= began + claim.EXPIRY + 40
    with FolderClaim(folder, print) as next_successor:
        assert next_successor.quiet_at >= successor.quiet_at - 0.1


def test_an_old_claim_costs_no_wait(anywhere):
    leave_claim(Folder(anywhere), age=3600)
    with FolderClaim(Folder(anywhere), pytest.fail) as successor:
        assert successor.quiet_at < time.monotonic()


def test_a_holder_that_was_replaced_stops_and_leaves_the_new_claim(anywhere):
    folder = Folder(anywhere)
    with pytest.raises(CrawlError, match="taken over"), FolderClaim(folder, print) as holder:
        until(lambda: leave_claim(folder, age=0) or not holder.is_held())
    assert folder.read_json(".claim.json")["token"] == "x"


def test_a_holder_learns_of_any_error_that_ends_its_heartbeat(out):
    folder = Folder(out)
    with pytest.raises(CrawlError, match="cannot renew the claim"), FolderClaim(folder, print) as holder:
        holder.publish({("not", "JSON"): 1}, at_once=True)
        until(lambda: not holder.is_held())
