"""The script that a private Ray starts in place of a worker. It asks fork_server.py for one, and waits for its end.

It imports nothing slow. If the server has died and Ray has not, it becomes an ordinary worker itself.
"""

import marshal
import os
import socket
import sys
from contextlib import suppress

SOCKET_VARIABLE = "RAYCRAWL_FORK_SERVER"
WORKER_MODULE = "ray._private.workers.default_worker"


def main() -> None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ[SOCKET_VARIABLE])
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((sys.argv[1:], dict(os.environ))))
        server.shutdown(socket.SHUT_WR)
        if server.recv(1):  # The worker sends one byte as it starts, and the connection closes when it ends.
            server.recv(1)
            return
    # A worker whose raylet has ended would outlive the command, trying to connect.
    if str(os.getppid()) == os.environ["RAY_RAYLET_PID"]:
        os.execv(sys.executable, [sys.executable, "-P", "-m", WORKER_MODULE, *sys.argv[1:]])


if __name__ == "__main__":
    main()
