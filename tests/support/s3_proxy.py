"""A proxy on loopback that stands before the tests' S3 server, and makes it fail."""

import http.client
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.support.processes import free_port
from tests.support.s3_server import KEY, SECRET

ERRORS = {
    "slow_down": (503, "SlowDown"),
    "error": (500, "InternalError"),
    "denied": (403, "AccessDenied"),
    "expired": (400, "ExpiredToken"),
    "not_implemented": (501, "NotImplemented"),
}
_CONDITIONS = ("If-Match", "If-None-Match")


class Seen(NamedTuple):
    method: str
    path: str
    key: str | None
    is_conditional: bool


class S3Proxy(ThreadingHTTPServer):
    """It takes any keys that are not in `expired`, and signs each request anew for the real server.

    `fault` is asked about each request. It may sleep, and returns None, a name in ERRORS, or one of these:

    - `reset` and `hang`: the request is not passed on, and gets no answer.
    - `lost_answer` and `cut_body`: the request is carried out, and gets no answer or half of one.
    - `no_conditions`: the request is passed on without its conditions.
    """

    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.upstream, self.url = endpoint.removeprefix("http://"), f"http://127.0.0.1:{self.server_port}"
        self.fault, self.expired, self.seen = lambda request: None, set(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.socket.close()

    def handle_error(self, request, client_address):
        """Clients that have given up close their connections, which is no error."""

    @contextmanager
    def failing(self, fault, only=lambda request: True):
        before, self.fault = self.fault, lambda request: fault if only(request) else None
        try:
            yield
        finally:
            self.fault = before

    @contextmanager
    def refusing_connections(self):
        with self.failing("reset"):
            self.__exit__()
            try:
                yield
            finally:
                self.socket = socket.create_server(self.server_address, backlog=self.request_queue_size)
                self.__enter__()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def _handle(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = re.search(r"Credential=([^/]+)", self.headers.get("Authorization", ""))
        request = Seen(self.command, self.path, key and key[1], any(name in self.headers for name in _CONDITIONS))
        proxy.seen.append(request)
        fault = "expired" if request.key in proxy.expired else proxy.fault(request)
        if fault in ERRORS:
            status, code = ERRORS[fault]
            # Some servers repeat the key in their message.
            error = f"<Error><Code>{code}</Code><Message>Not now, {request.key}.</Message></Error>"
            self._answer(status, [], error.encode())
        elif fault == "hang":
            with suppress(OSError):
                self.rfile.read(1)  # This returns when the client gives up.
            self.close_connection = True
        elif fault == "reset":
            self._reset()
        else:
            answer = self._pass_on(body, () if fault == "no_conditions" else _CONDITIONS)
            if fault == "lost_answer":
                self._reset()
            else:
                self._answer(*answer, is_cut=fault == "cut_body")

    do_GET = do_PUT = do_POST = do_DELETE = _handle

    def _pass_on(self, body, conditions):
        upstream = self.server.upstream
        kept = {
            name: self.headers[name] for name in ("Range", "x-amz-copy-source", *conditions) if name in self.headers
        }
        request = AWSRequest(self.command, f"http://{upstream}{self.path}", kept, body)
        S3SigV4Auth(Credentials(KEY, SECRET), "s3", "us-east-1").add_auth(request)
        connection = http.client.HTTPConnection(upstream, timeout=60)
        try:
            connection.request(self.command, self.path, body, dict(request.headers))
            response = connection.getresponse()
            headers = [(name, value) for name in ("ETag", "Content-Range") if (value := response.getheader(name))]
            return response.status, headers, response.read()
        finally:
            connection.close()

    def _answer(self, status, headers, body, is_cut=False):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection = is_cut and bool(body)

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True


def slow_writes(seconds):
    """Return a fault that holds up each PUT for `seconds()`."""
    return lambda request: time.sleep(seconds()) if request.method == "PUT" else None


def write_keys(path, key):
    path.write_text(f"[default]\naws_access_key_id={key}\naws_secret_access_key=secret-of-{key}\n")
