"""The command as a new user runs it: it starts its own Ray, and none of Ray's settings are made for it."""

import ipaddress
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.jobs import column, rows, run_process
from tests.support.processes import Crawl, family, ray_workers, send
from tests.support.server import hang, in_turn, page

QUICK = ["--set", "politeness={delay: 0, address_delay: 0}"]
# With the dashboard, a node's agent has many modules to load, and Ray ends the node if that takes over 15 seconds.
FLAGS = [[], pytest.param(["--dashboard"], marks=[pytest.mark.deadline, pytest.mark.xdist_group("first")])]


@pytest.fixture
def environment():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        # The priority of the workers is the one exception, for the reason that conftest.py gives.
        yield plain | {"HOME": home, "TMPDIR": home, "RAY_worker_niceness": "0"}


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture
def start_and_hold(server, out, environment, tmp_path):
    """Starts a crawl, and returns when it is waiting for a page. Setting the event lets that page go."""
    arrived, release = threading.Event(), threading.Event()

    def hold(hit, connection):
        arrived.set()
        return page() if release.wait(20) else hang

    def start(*flags, prefix=()):
        arguments = [server.url("127.0.0.1"), "--out", out, *QUICK, *flags]
        crawl = Crawl(tmp_path / "log", *arguments, prefix=prefix, env=environment, start_new_session=True)
        crawls.enter_context(crawl).until(arrived.is_set)
        return crawl, release

    server.add("127.0.0.1", {"/": page("/held"), "/held": in_turn(hold, page())})
    with ExitStack() as crawls:
        yield start


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.cluster
def test_it_listens_on_loopback_alone_and_leaves_nothing_behind(start_and_hold, environment, flags):
    crawl, release = start_and_hold(*flags)
    processes, listening = family(crawl.process), []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            listening += [c.laddr.ip for c in process.net_connections() if not c.raddr]
    release.set()

    assert crawl.end() == 0
    assert len(listening) > 3
    assert all(map(is_loopback, listening))
    assert ("Ray dashboard: http://127.0.0.1:" in crawl.log) == bool(flags)
    assert "no contact is set" in crawl.log
    assert "Finished" in crawl.log
    assert "\x1b" not in crawl.log
    assert [p for p in psutil.wait_procs(processes, timeout=10)[1] if p.status() != psutil.STATUS_ZOMBIE] == []
    assert list(Path(environment["HOME"]).iterdir()) == []


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.cluster
def test_it_contacts_nothing_but_the_crawls_hosts(start_and_hold, server, tmp_path, flags):
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s0", "-o"]
    crawl, release = start_and_hold(*flags, prefix=[*trace, tmp_path / "calls"])
    release.set()
    assert crawl.end() == 0
    calls = (tmp_path / "calls").read_text()
    contacted = set(re.findall(r'_port=htons\((\d+)\),[^}]*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert (str(server.port), "127.0.0.1") in contacted
    # The seed is an address, so no name needs looking up. A resolver on loopback would pass a question on.
    assert {(port, address) for port, address in contacted if port == "53" or not is_loopback(address)} == set()


@pytest.mark.cluster
def test_ctrl_c_keeps_what_was_fetched_and_the_crawl_resumes(start_and_hold, server, out, environment):
    crawl, _ = start_and_hold()
    os.killpg(crawl.process.pid, signal.SIGINT)
    assert crawl.end() == 130
    assert "Interrupted" in crawl.log
    assert column(out, "select url from frontier") == [server.url("127.0.0.1", "/held")]
    resumed = run_process("crawl", "--out", out, "--format", "json", env=environment)
    assert (resumed.returncode, json.loads(resumed.stdout)["pages"]) == (0, 2)
    assert server.paths("127.0.0.1").count("/") == 1


@pytest.mark.cluster
def test_the_next_command_removes_the_temporary_folder_of_a_killed_crawl(start_and_hold, out, environment):
    crawl, _ = start_and_hold()
    home = Path(environment["TMPDIR"])
    assert run_process("sql", out, "select 1", env=environment).returncode == 0
    assert list(home.glob("raycrawl-*/ray_bootstrap_config.yaml"))
    send(processes := family(crawl.process))
    crawl.end()
    psutil.wait_procs(processes, timeout=10)
    assert run_process("sql", out, "select 1", env=environment).returncode == 0
    assert list(home.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
@pytest.mark.cluster
def test_the_crawl_goes_on_with_ordinary_workers_if_the_fork_server_dies(start_and_hold, out):
    crawl, release = start_and_hold("--set", "fetch.timeout=3")  # The lost task's lease ends soon after this.
    [fork_server] = {worker.parent() for worker in ray_workers(crawl.process)}
    assert "fork_server" in " ".join(fork_server.cmdline())
    fork_server.kill()
    release.set()
    assert crawl.end() == 0
    assert rows(out, "select count(*) from pages") == [(2,)]


@pytest.mark.cluster
def test_a_crawl_that_fetched_nothing_says_why(server, out, environment):
    done = run_process(
        "crawl", server.url("a.test"), "--out", out, "--set", "network.hosts.a.test=127.0.0.1", env=environment
    )
    assert done.returncode == 1
    assert "127.0.0.1 is not a public address, and network.allow does not cover it" in done.stderr
    assert server.connections == []


@pytest.mark.cluster
def test_demo(out, environment):
    done = run_process("demo", "--out", out, env=environment)
    assert done.returncode == 0
    assert rows(out, "select count(distinct domain) from pages") == [(100,)]
    assert rows(out, "select title from pages where depth = 0")[0][0] in done.stdout
