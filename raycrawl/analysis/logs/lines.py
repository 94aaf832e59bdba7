"""A reader that turns a log file into batches of lines, in bounded memory, whatever bytes the file holds."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from raycrawl.inputs.files import UnreadableFile, read_text

LONGEST_LINE = 2**20

_BLOCK_BYTES = 2**20  # A block of this many bytes fits in the CPU's cache.
_BLOCKS_PER_BATCH = 64
_BLOCKS_IN_FIRST_BATCH = 4  # The first batch is small, so that a file in another format is soon refused.


def batches_of(name: str, warn: Callable[[str], None]) -> Iterator[Any]:
    """Yield Arrow tables with the columns `number` and `line`.

    Escaped quotes and backslashes, and bytes that are not UTF-8, are spelled as `\\xHH`. So every quote that remains in
    a line begins or ends a field.
    """
    parts: list[Any] = []
    first, wanted = 1, _BLOCKS_IN_FIRST_BATCH
    for block in _blocks(_pieces(name, warn)):
        lines = _split(block)
        parts.append(pa.record_batch({"number": np.arange(first, first + len(lines)), "line": lines}))
        first += len(lines)
        if len(parts) >= wanted:
            yield pa.Table.from_batches(parts)
            parts, wanted = [], _BLOCKS_PER_BATCH
    if parts:
        yield pa.Table.from_batches(parts)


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
    """Return the block's lines as an Arrow array. Each line keeps its line end, so that the bytes need no copying."""
    if b"\\" in block:
        block = block.replace(b"\\\\", b"\\x5C").replace(b'\\"', b"\\x22")
    if b"\0" in block:  # A log that was truncated while a server was writing to it begins with NUL bytes.
        block = block.replace(b"\0", b"")
    if b"\r" in block and b"\n" not in block[:-1]:
        block = block.replace(b"\r", b"\n")
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends]).astype(np.int32)
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(block))
