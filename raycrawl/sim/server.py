"""The synthetic web, served on 127.0.0.1. Its hosts differ only in the Host header, since macOS has no 127.0.0.2."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from raycrawl.sim.web import SyntheticWeb


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    web: SyntheticWeb

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would also ask DNS for its own name

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A crawler that hangs up is no error."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        reply = self.server.web.reply(self.headers.get("Host", "").partition(":")[0], self.path)
        time.sleep(reply.seconds)
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the terminal for the crawl."""


@contextmanager
def serving(web: SyntheticWeb) -> Iterator[SyntheticWeb]:
    """Serve a web on a free port, and yield it with that port in its URLs."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.web = replace(web, port=server.server_address[1])
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.web
        finally:
            server.shutdown()
