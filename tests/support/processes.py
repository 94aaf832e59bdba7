"""Finding, stopping and waiting for the processes that a test has started."""

import itertools
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import suppress

import psutil

from tests.support.jobs import PATIENCE, command

# Linux gives out ports from 32768 up. Each process of a parallel run has its own thousand below that.
_FIRST_PORT = 11_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 21)
_port_numbers = itertools.count(random.SystemRandom().randrange(1000))


def until(condition, seconds=PATIENCE):
    """Poll the condition, and return its first true value. Fail if there is none within `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def free_port():
    """Return a port that neither the kernel nor another test will take, even while its server is not listening."""
    for number in itertools.islice(_port_numbers, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", _FIRST_PORT + number % 1000)) as listener:
            return listener.getsockname()[1]
    raise AssertionError("no port is free")


def family(process):
    """Return the process and all its descendants, or nothing if it has ended."""
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def ray_workers(parent, title=""):
    """Return the living descendants of `parent` whose title begins with `ray::TITLE`."""
    found = []
    for process in family(parent):
        with suppress(psutil.Error):
            if process.name().startswith(f"ray::{title}") and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def send(processes, number=signal.SIGKILL):
    """Send a signal to each process that still exists."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Crawl:
    """A crawl or a recrawl in the background. On leaving the context, its processes are killed and its log printed."""

    def __init__(self, log, *arguments, verb="crawl", prefix=(), **options):
        self._log = log
        with log.open("w") as file:
            line = [*prefix, *command(verb, *arguments)]
            self.process = psutil.Popen(line, stderr=file, stdout=subprocess.DEVNULL, **options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        send(family(self.process))
        self.process.wait()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def until(self, condition, seconds=PATIENCE):
        until(lambda: self.process.poll() is not None or condition(), seconds)
        assert self.process.poll() is None, "the crawl ended too early"

    def end(self, seconds=PATIENCE):
        return self.process.wait(seconds)
