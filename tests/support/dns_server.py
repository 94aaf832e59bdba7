"""A loopback DNS server with a table of A records, which can be told to fail."""

import socket
import struct
import threading
from contextlib import suppress


class DnsServer:
    def __init__(self, records, ttl=300):
        self.records, self.ttl = records, ttl
        self.failing = lambda name: False
        self.asked = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._socket.getsockname())
        threading.Thread(target=self._serve, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._socket.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                query, client = self._socket.recvfrom(2048)
                self._socket.sendto(self._answer(query), client)

    def _answer(self, query):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
            at += 1 + query[at]
        name, wants_ipv4 = ".".join(labels), query[at + 1 : at + 3] == b"\0\1"
        self.asked += [name] * wants_ipv4
        code = 2 if self.failing(name) else 0 if name in self.records else 3
        addresses = self.records[name] if code == 0 and wants_ipv4 else []
        answers = b"".join(struct.pack("!HHHIH", 0xC00C, 1, 1, self.ttl, 4) + socket.inet_aton(a) for a in addresses)
        return query[:2] + struct.pack("!HHHHH", 0x8180 | code, 1, len(addresses), 0, 0) + query[12 : at + 5] + answers
