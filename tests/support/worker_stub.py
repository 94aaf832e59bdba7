"""The script that the shared Ray starts in place of a worker. It asks fork_server.py for one, and waits for its end."""

import marshal
import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ["FORK_SERVER_SOCKET"])
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((sys.argv[1:], dict(os.environ))))
        server.shutdown(socket.SHUT_WR)
        server.recv(1)
