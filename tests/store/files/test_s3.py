"""The S3 storage and its claim, on a real server behind a proxy that makes it fail."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from raycrawl.errors import BadInput, CrawlError
from raycrawl.records.decisions import Skipped
from raycrawl.store.files import claim, outages, s3
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Reader
from raycrawl.store.tables.writer import DecisionWriter
from tests.support.jobs import PATIENCE, begin, run
from tests.support.processes import free_port, until
from tests.support.s3_proxy import slow_writes, write_keys
from tests.support.s3_server import BUCKET, KEY

pytestmark = pytest.mark.cluster


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.002)
    monkeypatch.setattr(outages, "_NOTICE_AFTER", 0)
    monkeypatch.setattr(outages, "BRIEF_PATIENCE", 0.1)


def patient(name, notify=print):
    folder = Folder(name)
    folder.outages.wait_for(PATIENCE, notify)
    folder.manifest()
    return folder


def on_every_other_try(*faults):
    """Return a fault that takes these turn by turn, and lets the next try of the same request pass."""
    tries, turns = Counter(), itertools.cycle(faults)

    def fault(request):
        tries[request] += 1
        return next(turns) if tries[request] % 2 else None

    return fault


@pytest.mark.parametrize("fault", ["slow_down", "error", "reset", "lost_answer", "cut_body"])
def test_every_operation_survives_a_failure_of_each_of_its_requests(s3_proxy, s3_out, monkeypatch, fault):
    monkeypatch.setattr(s3, "_PART_BYTES", 5 * 2**20)
    folder, s3_proxy.fault = patient(s3_out), on_every_other_try(fault)
    contents = {"a/empty": b"", "a/small": b"abc", "a/b c+%/large": random.randbytes(5 * 2**20 + 9)}
    for name, content in contents.items():
        file = folder.storage.new_file(name)
        file.stream.write(content)
        file.commit()
        with folder.storage.open(name) as stored:
            assert (stored.read(2), stored.seek(0, 2), stored.seek(0)) == (content[:2], len(content), 0)
            assert stored.read() == content
    assert folder.files("a", "") == {name: len(content) for name, content in contents.items()}
    folder.move("a/small", "moved")
    assert (folder.storage.read("moved"), folder.storage.read("a/small")) == (b"abc", None)
    assert sorted(folder.storage.top_names()) == ["a", "moved"]
    with pytest.raises(FileNotFoundError):
        folder.storage.open("a/small")


def test_a_query_waits_out_errors_or_names_their_cause(s3_proxy, s3_out):
    folder = begin(s3_out).folder
    writer = DecisionWriter(folder, 1, "test")
    writer.record([Skipped("http://a.test/", "robots")])
    writer.flush()
    query, denied_reader = (
        "select count(*) from _decisions where url = 'http://a.test/' and reason = 'robots'",
        Reader(folder),
    )
    with s3_proxy.failing("denied"), pytest.raises(CrawlError, match=f"in {s3_out}: S3 answered 403 AccessDenied"):
        denied_reader.value(query)
    reader, s3_proxy.fault = Reader(folder), on_every_other_try("slow_down", "reset", "cut_body")
    assert reader.value(query) == 1


def test_errors_that_will_not_pass_are_named_and_show_no_key(s3_proxy, s3_out):
    def cause_for(name):
        with pytest.raises(CrawlError) as error:
            begin(name)
        assert KEY not in str(error.value)
        return str(error.value)

    assert "NoSuchBucket" in cause_for("s3://no-such-bucket/crawl")
    assert "Could not connect" in cause_for(f"s3://{BUCKET}/x?endpoint_override=127.0.0.1:{free_port()}&scheme=http")
    with s3_proxy.failing("denied", only=lambda request: request.method == "PUT"):
        assert "AccessDenied" in cause_for(s3_out)
    with s3_proxy.failing("expired"):
        assert "keys have expired" in cause_for(s3_out)


def test_a_command_that_only_reads_does_not_wait(s3_proxy, s3_out):
    with s3_proxy.failing("slow_down"):
        done = run("status", s3_out)
    assert (done.returncode, "503 SlowDown" in done.stderr) == (1, True)


def test_keys_in_the_environment_that_expire_give_way_to_a_new_profile(s3_proxy, s3_out, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    told = []
    folder = patient(s3_out, lambda message: (told.append(message), write_keys(tmp_path / "credentials", "new")))
    s3_proxy.expired.add(KEY)
    folder.write_json("file", [1])
    assert (folder.read_json("file"), s3_proxy.seen[-1].key) == ([1], "new")
    assert "keys have expired" in told[0]


def start_together(name, count):
    barrier = threading.Barrier(count)

    def start(_):
        folder = patient(name)
        barrier.wait()
        try:
            return FolderClaim(folder, print).__enter__()
        except BadInput:
            return None

    with ThreadPoolExecutor(count) as threads:
        return list(filter(None, threads.map(start, range(count))))


@pytest.mark.parametrize("has_dead_claim", [False, True])
def test_of_20_claims_with_slow_writes_and_lost_answers_exactly_one_is_granted(s3_proxy, s3_out, has_dead_claim):
    if has_dead_claim:
        dead = {"token": "x", "machine": "far", "at": time.time() - 3600, "linger": 40, "news": {}}
        Folder(s3_out).write_json(".claim.json", dead)
    delays = iter([0.1 * n for n in range(20, 0, -1)])

    def fault(request):
        if request.method == "PUT" and request.path.endswith(".claim.json") and (delay := next(delays, None)):
            time.sleep(delay)
            return "lost_answer"
        return None

    s3_proxy.fault = fault
    (holder,) = start_together(s3_out, 20)
    holder.release()
    assert Folder(s3_out).storage.top_names() == []


def test_a_renewal_that_arrives_after_a_takeover_is_refused(s3_proxy, s3_out):
    successor = {"token": "x", "machine": "far", "at": time.time(), "linger": 40, "news": {}}
    with pytest.raises(CrawlError, match="taken over"), FolderClaim(patient(s3_out), print) as holder:
        s3_proxy.fault = lambda request: (
            Folder(s3_out).write_json(".claim.json", successor) if request.is_conditional else None
        )
        holder.publish({}, at_once=True)
        until(lambda: holder.is_held() is None)
    assert Folder(s3_out).read_json(".claim.json") == successor


@pytest.mark.parametrize("fault", ["no_conditions", "not_implemented"])
def test_without_conditions_a_slow_writer_waits_until_the_first_holder_knows(s3_proxy, s3_out, monkeypatch, fault):
    monkeypatch.setattr(claim, "HEARTBEAT_INTERVAL", 0.1)
    monkeypatch.setattr(claim, "EXPIRY", 1.5)
    monkeypatch.setattr(claim, "_READ_BACK_DELAY", 0.2)
    delays = iter([0.8])
    slow = slow_writes(lambda: next(delays, 0))
    s3_proxy.fault = lambda request: fault if request.is_conditional else "claim" in request.path and slow(request)

    def holds(each):
        try:
            return each.is_held()
        except CrawlError:
            return False

    claims = start_together(s3_out, 2)
    until(lambda: sum(map(holds, claims)) == 1)
    for each in claims:
        each.release()
