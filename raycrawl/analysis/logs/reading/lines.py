"""A reader that turns log files into batches of lines, in bounded memory, whatever bytes the files hold."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raycrawl.inputs.files import UnreadableFile, read_text

LONGEST_LINE = 2**20

_BLOCK_BYTES = 2**20  # A block of this many bytes fits in the CPU's cache.
_BATCH_BYTES = 2**26
_FIRST_BLOCKS = 4  # A batch ends after this many blocks of a file, so that a file in another format is soon refused.
# A file has whole URLs if most of the request lines in its first block do.
_REQUEST, _WHOLE_URL = re.compile(rb'"[A-Z]+ [/h]'), re.compile(rb'"[A-Z]+ https?://')


def batches_of(names: Sequence[str], warn: Callable[[str], None]) -> Iterator[Any]:
    """Yield Arrow tables with the columns `file`, `number`, `has_whole_urls` and `line`.

    `file` is a position in `names`. Bytes that are not UTF-8 are spelled as `\\xHH`. Small files share a batch, since a
    load balancer writes hundreds a day. A batch that has the start of a file has its first 4 MiB, or all of it.
    """
    parts: list[Any] = []
    size = 0
    for file, name in enumerate(names):
        first, has_whole_urls = 1, False
        for count, block in enumerate(_blocks(_pieces(name, warn)), 1):
            if count == 1:
                has_whole_urls = 2 * len(_WHOLE_URL.findall(block)) > len(_REQUEST.findall(block))
            parts.append(_numbered(_split(block), file, first, has_whole_urls))
            first, size = first + len(parts[-1]), size + len(block)
            if count == _FIRST_BLOCKS or (count > _FIRST_BLOCKS and size >= _BATCH_BYTES):
                yield pa.Table.from_batches(parts)
                parts, size = [], 0
        if size >= _BATCH_BYTES:
            yield pa.Table.from_batches(parts)
            parts, size = [], 0
    if parts:
        yield pa.Table.from_batches(parts)


def _numbered(lines: Any, file: int, first: int, has_whole_urls: bool) -> Any:
    count = len(lines)
    columns = [np.full(count, file, np.int32), np.arange(first, first + count), np.full(count, has_whole_urls), lines]
    return pa.record_batch(columns, ["file", "number", "has_whole_urls", "line"])


def _pieces(name: str, warn: Callable[[str], None]) -> Iterator[bytes]:
    """Yield the log as UTF-8, which Arrow needs. Logs that were joined may have a byte order mark on any line."""
    size = 0
    try:
        for text in read_text(name, "", errors="backslashreplace"):
            piece = text.replace("\ufeff", "").encode()
            size += len(piece)
            yield piece
    except UnreadableFile as error:
        if not size:
            raise
        warn(f"{name} is damaged or cut short, and was read only for {size:,} bytes: {error.cause}")


def _blocks(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Join the pieces into blocks that each end at the end of a line."""
    held: list[bytes] = []
    size = 0
    unended = 0  # This counts the bytes since the last line end.
    for piece in pieces:
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r") + 1
        if not end and unended > LONGEST_LINE:
            continue  # The line is too long to be read. Only its start is kept, to be shown as an example.
        size, unended = size + len(piece), len(piece) - end + (0 if end else unended)
        if end and size >= _BLOCK_BYTES:
            yield b"".join([*held, piece[:end]])
            held, size = [piece[end:]], 0
        else:
            held.append(piece)
    if rest := b"".join(held):
        yield rest + b"\n"


def _split(block: bytes) -> Any:
    """Return the block's lines as an Arrow array. A line loses the spaces around it, but not its tabs."""
    if b"\0" in block:  # A log that was truncated while a server was writing to it begins with NUL bytes.
        block = block.replace(b"\0", b"")
    if b"\r" in block and b"\n" not in block[:-1]:
        block = block.replace(b"\r", b"\n")
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends]).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(block))
    return pc.ascii_trim(lines, " \r\n")
