"""Starts the workers of the shared Ray by forking a process that has done their imports.

Each actor of a crawl needs a new worker, and a new worker spends most of a second on imports. That is more than the
rest of a small crawl costs. A forked worker is still a process of its own, and runs Ray's own worker script.
The tests that start a Ray of their own (laptop mode, kills, several nodes) start their workers as users do.
"""

import gc
import importlib
import inspect
import marshal
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

_PRELOADED = [
    "ray",
    "raycrawl.cluster.workers.shard_actor",
    "raycrawl.cluster.workers.fetch_task",
    "raycrawl.cluster.extract",
    "pandas",
]


@contextmanager
def forked_workers():
    """A Ray node that is started within this context gets its workers from a fork server."""
    from unittest.mock import patch

    from ray._private import services

    from tests.support.processes import family, send

    start_raylet = services.start_raylet

    def start_with_server(*arguments, **options):
        call = inspect.signature(start_raylet).bind(*arguments, **options)
        # The server starts here, so that it has the private HOME and the token that the raylet has.
        command = [sys.executable, "-P", __file__, str(listener.fileno()), call.arguments["worker_path"]]
        server = stack.enter_context(subprocess.Popen(command, pass_fds=[listener.fileno()]))
        stack.callback(lambda: send(family(psutil.Process(server.pid))))
        call.arguments["worker_path"] = str(Path(__file__).with_name("worker_stub.py"))
        with patch.dict(os.environ, FORK_SERVER_SOCKET=listener.getsockname()):
            return start_raylet(*call.args, **call.kwargs)

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # a socket's path must be short
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(f"{folder}/socket")
        listener.listen(64)
        stack.enter_context(patch.object(services, "start_raylet", start_with_server))
        yield


def _serve(listener, worker_script):
    parent = os.getppid()
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()  # A collection in a worker would otherwise copy every page that it shares with the server.
    signal.signal(signal.SIGCHLD, _reap)
    listener.settimeout(1)
    while os.getppid() == parent:
        try:
            stub, _ = listener.accept()
        except TimeoutError:
            continue
        with stub:
            if os.fork() == 0:
                listener.close()
                _become_worker(stub, worker_script)
                return


def _reap(_number, _frame):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _become_worker(stub, worker_script):
    os.setpgid(0, 0)  # Ray may signal the whole process group of a worker that has ended.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, descriptor in enumerate(socket.recv_fds(stub, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with stub.makefile("rb") as request:
        arguments, environment = marshal.loads(request.read())
    os.environ.update(environment)
    sys.argv = [worker_script, *arguments]
    runpy.run_path(worker_script, run_name="__main__")


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
