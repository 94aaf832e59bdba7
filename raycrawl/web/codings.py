"""Content codings, undone within a size limit so that a compression bomb costs no more than a large page."""

import io
from collections.abc import Callable
from typing import Any

import brotli
import zstandard
from isal import isal_zlib

ACCEPTED = "gzip, deflate, br, zstd"

_GZIP_MAGIC = b"\x1f\x8b"
_ERRORS: tuple[Any, ...] = (isal_zlib.error, brotli.error, zstandard.ZstdError)
_MAX_LAYERS = 3
_MAX_GZIP_MEMBERS = 1000


class BadCompression(Exception):
    pass


def decompress(body: bytes, content_encoding: str, limit: int, *, whole: bool = True) -> bytes:
    """At most `limit` + 1 bytes, so that the caller can tell that the limit was passed.

    An unknown coding passes through. With `whole` false the input was cut short, and gives what it can.
    """
    names = content_encoding.lower().replace(",", " ").split()
    decoders = [_DECODERS[name] for name in reversed(names) if name in _DECODERS]
    if len(decoders) > _MAX_LAYERS:
        raise BadCompression(f"{len(decoders)} layers of compression")
    for decoder in decoders if body else ():
        try:
            body, ended = decoder(body, limit + 1)
        except _ERRORS as error:
            raise BadCompression(str(error)) from None
        whole = whole and len(body) <= limit
        if whole and not ended:
            raise BadCompression("the compressed stream ends early")
    return body[: limit + 1]


def _gzip(data: bytes, most: int) -> tuple[bytes, bool]:
    if not data.startswith(_GZIP_MAGIC):
        return data, True  # mislabelled
    body = b""
    for _ in range(_MAX_GZIP_MEMBERS):
        member = isal_zlib.decompressobj(31)
        body += member.decompress(data, most - len(body))
        data = member.unused_data
        if len(body) >= most or not member.eof or not data.startswith(_GZIP_MAGIC):
            return body, member.eof
    raise BadCompression("too many gzip members")


def _deflate(data: bytes, most: int) -> tuple[bytes, bool]:
    # Some servers leave out the zlib wrapper.
    wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    stream = isal_zlib.decompressobj(15 if wrapped else -15)
    return stream.decompress(data, most), stream.eof


def _brotli(data: bytes, most: int) -> tuple[bytes, bool]:
    stream = brotli.Decompressor()
    return stream.process(data, output_buffer_limit=most), stream.is_finished()


def _zstd(data: bytes, most: int) -> tuple[bytes, bool]:
    reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True)
    body = bytearray()
    while len(body) < most and (chunk := reader.read(2**17)):
        body += chunk
    if len(body) >= most:
        return bytes(body), False
    # The bounded reader cannot tell an early end. This one can, and the output is now known to be small.
    frame = zstandard.ZstdDecompressor().decompressobj()
    frame.decompress(data)
    return bytes(body), frame.eof


_DECODERS: dict[str, Callable[[bytes, int], tuple[bytes, bool]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
