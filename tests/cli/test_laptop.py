"""The command as a new user runs it: it starts its own Ray, and none of Ray's settings are made for it."""

import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.jobs import column, command, rows, run_process
from tests.support.processes import send
from tests.support.server import hang, in_turn, page

QUICK = ["--set", "politeness={delay: 0, address_delay: 0}"]


@pytest.fixture
def environment():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        # The priority of the workers is the one exception, for the reason that conftest.py gives.
        yield plain | {"HOME": home, "TMPDIR": home, "RAY_worker_niceness": "0"}


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def start_and_hold(server, out, environment, *flags, prefix=()):
    """Start a crawl, and return when it is waiting for a page. Setting the event lets that page go."""
    arrived, release = threading.Event(), threading.Event()

    def hold(hit, connection):
        arrived.set()
        return page() if release.wait(20) else hang

    server.add("127.0.0.1", {"/": page("/held"), "/held": in_turn(hold, page())})
    arguments = [*prefix, *command("crawl", server.url("127.0.0.1"), "--out", out, *QUICK, *flags)]
    crawl = psutil.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True)
    assert arrived.wait(90)
    return crawl, release


@pytest.mark.parametrize("flags", [[], ["--dashboard"]])
@pytest.mark.cluster
def test_it_listens_on_loopback_alone_and_leaves_nothing_behind(server, out, environment, flags):
    crawl, release = start_and_hold(server, out, environment, *flags)
    family, listening = [crawl, *crawl.children(recursive=True)], []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            listening += [c.laddr.ip for c in process.net_connections() if not c.raddr]
    release.set()
    errors = crawl.communicate(timeout=60)[1]

    assert crawl.returncode == 0
    assert len(listening) > 3
    assert all(map(is_loopback, listening))
    assert ("Ray dashboard: http://127.0.0.1:" in errors) == bool(flags)
    assert "no contact is set" in errors
    assert "Finished" in errors
    assert "\x1b" not in errors
    assert [p for p in psutil.wait_procs(family, timeout=10)[1] if p.status() != psutil.STATUS_ZOMBIE] == []
    assert list(Path(environment["HOME"]).iterdir()) == []


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
@pytest.mark.parametrize("flags", [[], ["--dashboard"]])
@pytest.mark.cluster
def test_it_contacts_nothing_but_the_crawls_hosts(server, out, environment, tmp_path, flags):
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s0", "-o"]
    crawl, release = start_and_hold(server, out, environment, *flags, prefix=[*trace, tmp_path / "calls"])
    release.set()
    crawl.communicate(timeout=60)
    calls = (tmp_path / "calls").read_text()
    contacted = set(re.findall(r'_port=htons\((\d+)\),[^}]*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert (str(server.port), "127.0.0.1") in contacted
    # The seed is an address, so no name needs looking up. A resolver on loopback would pass a question on.
    assert {(port, address) for port, address in contacted if port == "53" or not is_loopback(address)} == set()


@pytest.mark.cluster
def test_ctrl_c_keeps_what_was_fetched_and_the_crawl_resumes(server, out, environment):
    crawl, _ = start_and_hold(server, out, environment)
    os.killpg(crawl.pid, signal.SIGINT)
    assert "Interrupted" in crawl.communicate(timeout=60)[1]
    assert crawl.returncode == 130
    assert column(out, "select url from frontier") == [server.url("127.0.0.1", "/held")]
    resumed = run_process("crawl", "--out", out, "--format", "json", env=environment)
    assert (resumed.returncode, json.loads(resumed.stdout)["pages"]) == (0, 2)
    assert server.paths("127.0.0.1").count("/") == 1


@pytest.mark.cluster
def test_the_next_command_removes_the_temporary_folder_of_a_killed_crawl(server, out, environment):
    crawl, _ = start_and_hold(server, out, environment)
    home, family = Path(environment["TMPDIR"]), [crawl, *crawl.children(recursive=True)]
    assert run_process("sql", out, "select 1", env=environment).returncode == 0
    assert list(home.glob("raycrawl-*/ray_bootstrap_config.yaml"))
    send(family)
    crawl.communicate(timeout=60)
    assert run_process("sql", out, "select 1", env=environment).returncode == 0
    assert list(home.iterdir()) == []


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
