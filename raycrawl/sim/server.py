"""Serves the synthetic web over HTTP on 127.0.0.1, so that a real crawl can fetch it.

All hosts share that address and differ only in the Host header, because macOS has no 127.0.0.2.
"""

import asyncio
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http.client import responses

import uvloop

from raycrawl.sim.web import Reply, SyntheticWeb

_REQUEST = re.compile(r"GET (?P<path>\S+) .*?\nhost: *(?P<host>[^:\r]*)", re.IGNORECASE | re.DOTALL)

Watcher = Callable[[Reply], None]


@contextmanager
def serving(web: SyntheticWeb, watch: Watcher = lambda reply: None) -> Iterator[SyntheticWeb]:
    """Serve a web on a free port, and yield it with that port in its URLs. `watch` is called for each request."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    web, stop = replace(web, port=listener.getsockname()[1]), threading.Event()
    thread = threading.Thread(target=uvloop.run, args=(_serve(listener, web, watch, stop),), daemon=True)
    thread.start()
    try:
        yield web
    finally:
        stop.set()
        thread.join()


async def _serve(listener: socket.socket, web: SyntheticWeb, watch: Watcher, stop: threading.Event) -> None:
    server = await asyncio.start_server(partial(_serve_connection, web, watch), sock=listener, backlog=4096)
    while not stop.is_set():
        await asyncio.sleep(0.05)
    server.close()


async def _serve_connection(
    web: SyntheticWeb, watch: Watcher, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(EOFError, OSError, asyncio.LimitOverrunError, asyncio.CancelledError):
        while request := _REQUEST.match((await reader.readuntil(b"\r\n\r\n")).decode("latin-1")):
            reply = web.reply(request["host"], request["path"])
            watch(reply)
            if reply.seconds:
                await asyncio.sleep(reply.seconds)
            if writer.is_closing():
                break
            head = f"HTTP/1.1 {reply.status} {responses[reply.status]}\r\nContent-Type: {reply.content_type}\r\n"
            writer.write(f"{head}Content-Length: {len(reply.body)}\r\n\r\n".encode() + reply.body)
    writer.close()
