"""Reading a seed file, however it was saved."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from raycrawl.errors import BadInput
from raycrawl.records import Target
from raycrawl.web.seeds import MAX_LINE, parse_seed_lines

_MAX_COMPLAINTS = 100
_MAX_SKIPPED_CHARACTERS = 2**24
_NOT_TEXT = {b"PK\x03\x04": "a zip archive or a spreadsheet", b"PAR1": "Parquet", b"\xd0\xcf\x11\xe0": "a spreadsheet"}


def read_seed_file(name: str, warn: Callable[[str], None]) -> Iterator[Target]:
    """The seeds in a file, or on standard input for `-`. Each bad line is reported and skipped."""
    bad_lines = 0

    def complain(number: int, line: str) -> None:
        nonlocal bad_lines
        bad_lines += 1
        if bad_lines <= _MAX_COMPLAINTS:
            warn(f"{name}: line {number} holds no HTTP(S) URL or domain, and is skipped: {line[:80]!r}")

    yield from parse_seed_lines(read_lines(name, "seed file"), complain)
    if bad_lines > _MAX_COMPLAINTS:
        warn(f"{name}: {bad_lines - _MAX_COMPLAINTS} more lines were skipped")


def read_lines(name: str, kind: str) -> Iterator[str]:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).expanduser().open("rb") as file:
            yield from _lines(file, f"{kind} {name}")
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise BadInput(f"cannot read the {kind} {name}: {getattr(error, 'strerror', None) or error}") from None


def _lines(file: Any, name: str) -> Iterator[str]:
    if file.peek(2).startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=file)
    start = file.peek(4)[:4]
    if start in _NOT_TEXT:
        raise BadInput(f"the {name} is {_NOT_TEXT[start]}; give it as text or CSV, gzipped or not")
    text = io.TextIOWrapper(file, _encoding(start), "surrogateescape")
    while line := text.readline(MAX_LINE + 2):
        rest, skipped = line, 0
        while len(rest) > MAX_LINE and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE + 2)
            skipped += len(rest)
            if skipped > _MAX_SKIPPED_CHARACTERS:
                raise BadInput(f"the {name} is not a list: it has a line of over 16 MiB")
        yield line if line.isascii() else _repaired(line)


def _encoding(start: bytes) -> str:
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    if start[1::2] == b"\0\0":
        return "utf-16-le"
    return "utf-16-be" if start[::2] == b"\0\0" else "utf-8-sig"


def _repaired(line: str) -> str:
    """A line that is not UTF-8 was most likely saved by a Western Windows."""
    raw = line.encode(errors="surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")
