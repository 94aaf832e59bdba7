"""Running the nginx of a benchmark."""

import signal
import sys
from contextlib import contextmanager

import psutil

from tests.support.processes import send, until


@contextmanager
def running(program, home, advice=""):
    """Run nginx with `home`/nginx.conf and an empty log, and yield its process. The log is whole only afterwards."""
    (home / "access.log").unlink(missing_ok=True)
    nginx = psutil.Popen([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"])
    try:
        until(lambda: (home / "nginx.pid").exists() or nginx.poll() is not None)
        if nginx.poll() is not None:
            sys.exit(f"nginx did not start. {advice}")
        yield nginx
    finally:
        send([nginx], signal.SIGQUIT)  # On this signal nginx writes out its buffered log before it exits.
        nginx.wait()
