"""Opens a user's file, which may be compressed, and reads it as bytes, text or lines.

Text is UTF-8, or UTF-16 if a byte order mark says so. No other encoding is guessed. Bytes that cannot be decoded become
the character `UNDECODED`. So they do no harm in a comment or an unused column, and each reader refuses a value that it
needs if the value holds that character.

The argument `kind` names the file in error messages, such as "the seed file".
"""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import webencodings
from xopen import xopen

from raycrawl.errors import BadInput

UNDECODED = "\ufffd"
NOT_UTF8 = "is in another encoding than UTF-8 (save the file as UTF-8)"
MAX_LINE = 2**24

_PIECE = 2**18
# Each pattern matches the decoded start of a file that is not usable text. Its value says what the file is.
_NOT_TEXT = {
    r"PK\x03\x04": "a zip archive or a spreadsheet",
    r"\ufffd\ufffd\x11": "a spreadsheet",
    r"PAR1[\x00-\x1f]": "Parquet",
    r"(?s)\x00?(?:[^\x00]\x00+){3}": "in an encoding such as UTF-32, or UTF-16 without a byte order mark",
}


class UnreadableFile(BadInput):
    """A file could not be opened, or could not be read to its end."""

    def __init__(self, name: str | Path, kind: str, error: Exception) -> None:
        self.cause = str(getattr(error, "strerror", None) or error)
        super().__init__(f"cannot read {kind}{' ' if kind else ''}{name}: {self.cause}")


@contextmanager
def open_input(name: str | Path, kind: str) -> Iterator[Any]:
    """Open a file for reading its decompressed bytes. The string `-` stands for standard input.

    The `with` block should do nothing but read, because any error in it is raised as UnreadableFile.
    """
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if name == "-" else stack.enter_context(_open_without_name(Path(name).expanduser()))
            yield xopen(file, "rb", threads=0)
    except Exception as error:  # Each decompressor has an error class of its own.
        raise UnreadableFile(name, kind, error) from None


def _open_without_name(path: Path) -> io.BufferedReader:
    """Open the file by its descriptor, so that xopen must recognise the compression from the content.

    Otherwise xopen would trust the name, and a browser may unpack a download but leave it named `.gz`.
    """
    return os.fdopen(os.open(path, os.O_RDONLY), "rb")


def read_text(name: str | Path, kind: str, errors: str = "replace") -> Iterator[str]:
    """A file's text in pieces of bounded size. `errors` is as in `bytes.decode`."""
    with open_input(name, kind) as file:
        yield from webencodings.iter_decode(iter(lambda: file.read1(_PIECE), b""), "utf-8", errors)[0]


def read_lines(name: str | Path, kind: str) -> Iterator[str]:
    """A text file's lines without their endings, which may be LF, CRLF or CR."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    partial_line = ""
    for number, piece in enumerate(read_text(name, kind)):
        if number == 0:
            _require_text(piece, f"{kind} {name}")
        lines = newlines.decode(piece).split("\n")
        lines[0] = partial_line + lines[0]
        if len(lines[0]) > MAX_LINE:
            raise BadInput(f"{kind} {name} has a line of over 16 MiB")
        partial_line = lines.pop()
        yield from lines
    if partial_line:
        yield partial_line


def _require_text(start: str, file: str) -> None:
    for pattern, form in _NOT_TEXT.items():
        if re.match(pattern, start):
            raise BadInput(f"{file} is {form}; give it as UTF-8 text")
