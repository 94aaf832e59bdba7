"""Decompresses bodies within a size limit, so that a compression bomb costs no more than a large page."""

import io
from collections.abc import Callable
from typing import Any

import brotli
import zstandard
from isal import isal_zlib

from raycrawl.web.media_types import looks_like_html

ACCEPTED = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"

_ERRORS: tuple[Any, ...] = (isal_zlib.error, brotli.error, zstandard.ZstdError)
_TEXT_BYTES = bytes(range(32, 127)) + b"\t\r\n"
_MAX_LAYERS = 3
_MAX_GZIP_MEMBERS = 1000


class BadCompression(Exception):
    """A body cannot be decompressed."""


def decompress(body: bytes, content_encoding: str, limit: int, *, whole: bool = True) -> bytes:
    """Undoes the codings, and gives at most `limit` + 1 bytes, so that the caller can tell that the limit was passed.

    An unknown coding is ignored. If `whole` is false, the body was cut short, and whatever can be decoded is returned.
    """
    names = content_encoding.lower().replace(",", " ").split()
    decoders = [_DECODERS[name] for name in reversed(names) if name in _DECODERS]
    if len(decoders) > _MAX_LAYERS:
        raise BadCompression(f"{len(decoders)} layers of compression")
    for decoder in decoders:
        if not body:
            break
        try:
            decoded, ended = decoder(body, limit + 1)
            fault = "the compressed stream ends early" if whole and len(decoded) <= limit and not ended else None
        except _ERRORS as error:
            fault = str(error)
        if fault is None:
            body = decoded
            whole = whole and len(decoded) <= limit
        elif not (looks_like_html(body) or _is_text(body)):  # Such a body was never compressed.
            raise BadCompression(fault)
    return body[: limit + 1]


def _is_text(data: bytes) -> bool:
    return len(data) >= 16 and not data[:512].translate(None, _TEXT_BYTES)


def _gzip(data: bytes, most: int) -> tuple[bytes, bool]:
    if not data.startswith(GZIP_MAGIC):
        return data, True  # The header was wrong, and the body is not compressed.
    members: list[bytes] = []
    for _ in range(_MAX_GZIP_MEMBERS):
        # Browsers ignore the checksum, and some servers leave it out.
        stream = isal_zlib.decompressobj(-15)
        members.append(stream.decompress(memoryview(data)[_gzip_header_length(data) :], most))
        most -= len(members[-1])
        data = stream.unused_data[8:]
        if most <= 0 or not stream.eof or not data.startswith(GZIP_MAGIC):
            return b"".join(members), stream.eof
    raise BadCompression("too many gzip members")


def _gzip_header_length(data: bytes) -> int:
    flags = int.from_bytes(data[3:4])
    length = 10
    if flags & 4:
        length += 2 + int.from_bytes(data[10:12], "little")
    for text_flag in (8, 16):  # These flags announce a file name and a comment, each ended by a NUL.
        if flags & text_flag:
            length = data.find(0, length) + 1 or len(data)
    return length + 2 if flags & 2 else length  # This flag announces a checksum of the header.


def _deflate(data: bytes, most: int) -> tuple[bytes, bool]:
    if data.startswith(GZIP_MAGIC):
        return _gzip(data, most)
    # Some servers leave out the zlib wrapper, or the checksum at its end.
    wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    stream = isal_zlib.decompressobj(-15)
    return stream.decompress(data[2:] if wrapped else data, most), stream.eof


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
    # The reader above cannot tell whether the stream ends early. This second one can. It has no limit, which is safe
    # now that the output is known to be small.
    frame = zstandard.ZstdDecompressor().decompressobj()
    frame.decompress(data)
    return bytes(body), frame.eof


# A decoder gives about as many bytes as it is asked for at most, and says whether the stream reached its end.
_DECODERS: dict[str, Callable[[bytes, int], tuple[bytes, bool]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
