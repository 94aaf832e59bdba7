"""A loopback DNS server with a table of addresses and reverse names, which can be told to fail."""

import socket
import struct
import threading
from contextlib import suppress
from ipaddress import ip_address

A, PTR, AAAA = 1, 12, 28
NOERROR, SERVFAIL, NXDOMAIN = 0, 2, 3


class DnsServer:
    """`records` maps a name to its addresses, or a reverse name to its names. Any other name does not exist.

    A name for which `failing` is true gets SERVFAIL. `asked` lists the names of the A queries, in order.
    """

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
        """Return the reply to a query. RFC 1035 §4.1 gives the layout of both."""
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
            at += 1 + query[at]
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        if kind == A:
            self.asked.append(name)
        if self.failing(name):
            code, found = SERVFAIL, []
        elif name in self.records:
            code, found = NOERROR, [data for own_kind, data in map(_encoded, self.records[name]) if own_kind == kind]
        else:
            code, found = NXDOMAIN, []
        answers = b"".join(struct.pack("!HHHIH", 0xC00C, kind, 1, self.ttl, len(data)) + data for data in found)
        return query[:2] + struct.pack("!HHHHH", 0x8180 | code, 1, len(found), 0, 0) + query[12 : at + 5] + answers


def _encoded(record):
    try:
        address = ip_address(record)
    except ValueError:
        return PTR, b"".join(bytes([len(label)]) + label.encode() for label in [*record.split("."), ""])
    return A if address.version == 4 else AAAA, address.packed
