"""Starts the workers of a private Ray by forking a process that has done their imports.

Each task and each actor needs a worker, and a new interpreter spends a second on imports. The server spends that second
once, while the driver is still starting, and the workers share the memory. A forked worker is a process of its own, and
runs Ray's own worker script. The server only imports, so no thread of Ray's can hold a lock during a fork.

Ray starts worker_stub.py where it would start a worker. The stub connects to the server, and sends its standard
streams, its arguments and its environment. The server forks, and the child becomes the worker that Ray asked for.
"""

import ctypes
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from raycrawl.cluster.laptop.worker_stub import WORKER_MODULE

_PR_SET_PDEATHSIG = 1
_PRELOADED = [
    "ray",
    "raycrawl.cluster.workers.fetch_task",
    "raycrawl.cluster.workers.shard_actor",
    "raycrawl.store.local.seen",
    # Ray imports these in each worker, before it pickles anything.
    "pydantic.v1",
    "pyarrow.json",
]
# The server gets the driver's `sys.path`, so that it imports the same raycrawl.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


@contextmanager
def fork_server(path: Path, environment: Mapping[str, str]) -> Iterator[None]:
    """Run a server on the Unix socket at `path`. A stub that connects before the imports are done waits for them."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(listener.fileno()), *map(str, sys.path)],
            env=environment,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,  # The server ends when this closes, so it does not outlive a driver that is killed.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C must reach only the driver, which then stops the workers cleanly.
        )
    with server:
        try:
            yield
        finally:
            server.kill()


def serve(descriptor: int) -> None:
    """This runs in the server's process. It also returns in each worker, when that has ended."""
    _preload()
    signal.signal(signal.SIGCHLD, _reap)
    listener = socket.socket(fileno=descriptor)
    # The driver writes nothing to stdin, so that becomes readable only when the driver has ended.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        stub, _ = listener.accept()
        with stub:
            if os.fork() == 0:
                listener.close()
                _become_worker(stub)
                return


def _preload() -> None:
    gc.disable()
    for name in _PRELOADED:
        importlib.import_module(name)
    from raycrawl.web.urls import domain_of

    domain_of("a.test")  # This loads the Public Suffix List.
    gc.freeze()  # A collection in a worker would otherwise copy every page that it shares with the server.
    gc.enable()


def _reap(_number: int, _frame: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _become_worker(stub: socket.socket) -> None:
    """Take over the stub's standard streams, arguments and environment, and run as the worker that Ray asked for."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # The worker ends when the server does.
    os.setpgid(0, 0)  # Ray may signal the whole process group of a worker that has ended.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, descriptor in enumerate(socket.recv_fds(stub, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with stub.makefile("rb") as request:
        sys.argv[1:], environment = marshal.loads(request.read())
    os.environ.update(environment)
    stub.sendall(b".")
    runpy.run_module(WORKER_MODULE, run_name="__main__")
