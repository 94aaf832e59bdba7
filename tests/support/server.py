"""A loopback web server that plays many hosts, can misbehave at will, and logs what it saw and when."""

import socket
import ssl
import struct
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import h2.config
import h2.connection
import h2.errors
import h2.events

# With this Linux option the kernel stamps each arrival, so a thread that is slow to wake cannot narrow a gap.
SO_TIMESTAMPNS = 35 if sys.platform == "linux" else None


@dataclass
class Hit:
    """A request as the server saw it. `connection` is an index into `Server.connections`."""

    host: str
    path: str
    headers: dict
    connection: int
    arrived: float
    answered: float | None = None  # This is the time just before the last bytes were sent.
    protocol: str = "http/1.1"
    port: int = 0  # This is the client's port.
    method: str = "GET"
    body: bytes = b""


def response(status=200, body=b"", headers=(), content_type="text/html"):
    body = body.encode() if isinstance(body, str) else body
    fields = ({"Content-Type": content_type} if content_type else {}) | {"Content-Length": len(body)} | dict(headers)
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} X\r\n{head}\r\n".encode() + body


def page(*links, head="", headers=()):
    anchors = "".join(link if link.startswith("<") else f'<a href="{link}">k</a>' for link in links)
    return response(200, f"<title>T</title>{head}<p>words{anchors}", headers)


def robots(text):
    return response(200, text, content_type="text/plain")


def redirect(location, status=301, headers=()):
    return response(status, headers={"Location": location, **dict(headers)})


def in_turn(*replies):
    """Return a route that gives each reply once, and then repeats the last."""
    left = list(replies)
    return lambda hit, connection: left.pop(0) if len(left) > 1 else left[0]


def after(seconds, reply):
    return lambda hit, connection: time.sleep(seconds) or reply


def then_close(data):
    return lambda hit, connection: connection.sendall(data)


def only_in_http1(reply):
    return lambda hit, connection: h2.errors.ErrorCodes.HTTP_1_1_REQUIRED if hit.protocol == "h2" else reply


def hang(hit, connection):
    connection.recv(1)  # This blocks until the client gives up.


def endless(head, chunk, pause=0.0):
    def send(hit, connection):
        connection.sendall(head)
        until = time.monotonic() + 20
        while time.monotonic() < until:
            connection.sendall(chunk)
            time.sleep(pause)

    return send


class Server:
    """Answers each request from `routes`, or else with `fallback`, and records it in `hits`.

    A route is the bytes to send, or None to close the connection, or a function of (hit, socket) that returns a route.
    """

    def __init__(self, tls=None, port=0, address="127.0.0.1"):
        self.routes = {}
        self.fallback = response(404)
        self.hits = []
        self.connections = []
        self._tls = tls
        self._address = address
        self.port = port
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        self._listener = socket.create_server((self._address, self.port), backlog=512)
        if SO_TIMESTAMPNS:
            self._listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def stop(self):
        for each in (self._listener, *self.connections):
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        self._listener.close()

    def url(self, host, path="/"):
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}{path}"

    def add(self, host, routes):
        self.routes |= {(host, path): route for path, route in routes.items()}

    def paths(self, host):
        """Return the paths that the host was asked for, in order, without the /sitemap.xml that every host gets."""
        return [hit.path for hit in self.hits if hit.host == host and hit.path != "/sitemap.xml"]

    def urls(self):
        """Return the URL of each page request, repeats included, sorted."""
        hits = (hit for hit in self.hits if hit.path not in ("/robots.txt", "/sitemap.xml"))
        return sorted(self.url(hit.host, hit.path) for hit in hits)

    def rests(self):
        """Return for each host the times from one response's end to the next request. An overlap is negative."""
        by_host = defaultdict(list)
        for hit in sorted(self.hits, key=lambda hit: hit.arrived):
            by_host[hit.host].append(hit)
        return {
            host: [later.arrived - (earlier.answered or earlier.arrived) for earlier, later in pairwise(hits)]
            for host, hits in by_host.items()
        }

    def least_rest(self):
        return min(rest for rests in self.rests().values() for rest in rests)

    def least_gap(self):
        """Return the shortest time between the arrivals of two requests, whatever their hosts."""
        return min(later - earlier for earlier, later in pairwise(sorted(hit.arrived for hit in self.hits)))

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self.connections.append(connection)
            with connection:
                is_h2 = self._tls and connection.selected_alpn_protocol() == "h2"
                (self._serve_h2 if is_h2 else self._serve_h1)(connection, self.connections.index(connection))

    def _serve_h1(self, connection, number):
        port = connection.getpeername()[1]
        while True:
            data, arrived = _receive(connection)
            while data and b"\r\n\r\n" not in data:
                if data.startswith(b"\x16"):  # This is a TLS handshake, on a plain port.
                    return connection.sendall(response(400))
                more = connection.recv(65536)
                data = more and data + more
            if not data:
                return None
            head, _, body = data.partition(b"\r\n\r\n")
            first, *fields = head.decode("latin-1").strip().split("\r\n")
            method, path, *_ = first.split()
            headers = {name.lower(): value.strip() for name, _, value in (field.partition(":") for field in fields)}
            while len(body) < int(headers.get("content-length", 0)):
                if not (more := connection.recv(65536)):
                    return None
                body += more
            host = headers.get("host", path)  # Python's CONNECT has no Host header.
            hit = Hit(host.rsplit(":", 1)[0], path, headers, number, arrived, port=port, method=method, body=body)
            if (reply := self._reply(hit, connection)) is None:
                return None
            connection.sendall(reply)

    def _serve_h2(self, connection, number):
        config = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
        config.validate_outbound_headers = config.normalize_outbound_headers = False  # A route may break the rules.
        state = h2.connection.H2Connection(config)
        state.initiate_connection()
        arriving = {}
        while data := connection.recv(65536):
            for event in state.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    headers = dict(event.headers)
                    host = headers[":authority"].rsplit(":", 1)[0]
                    arriving[event.stream_id] = Hit(
                        host, headers[":path"], headers, number, time.time(), protocol="h2", method=headers[":method"]
                    )
                elif isinstance(event, h2.events.DataReceived):
                    arriving[event.stream_id].body += event.data
                    state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    hit = arriving.pop(event.stream_id)
                    if (reply := self._reply(hit, connection)) is None:
                        return
                    if isinstance(reply, h2.errors.ErrorCodes):
                        state.reset_stream(event.stream_id, reply)
                        continue
                    head, _, body = reply.partition(b"\r\n\r\n")
                    first, *fields = head.decode().split("\r\n")
                    fields = [(name.lower(), value) for name, value in (field.split(": ", 1) for field in fields)]
                    state.send_headers(event.stream_id, [(":status", first.split()[1]), *fields])
                    for start in range(0, len(body), 16000):
                        state.send_data(event.stream_id, body[start : start + 16000])
                    state.end_stream(event.stream_id)
            connection.sendall(state.data_to_send())

    def _reply(self, hit, connection):
        self.hits.append(hit)
        reply = self.routes.get((hit.host, hit.path), self.fallback)
        while callable(reply):
            reply = reply(hit, connection)
        if reply is not None:
            hit.answered = time.time()
        return reply


def _receive(connection):
    """Return the next bytes, and the time at which they arrived."""
    if isinstance(connection, ssl.SSLSocket) or not SO_TIMESTAMPNS:
        return connection.recv(65536), time.time()
    data, stamps, _, _ = connection.recvmsg(65536, 64)
    if not stamps:
        return data, time.time()
    [(_level, _type, stamp)] = stamps
    seconds, nanoseconds = struct.unpack("qq", stamp)
    return data, seconds + nanoseconds / 1e9
