"""What the commands that make a document share: their flags, the terminal, and the HTML file."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from raycrawl.analysis.presentation.document import Block, Section, Table
from raycrawl.cli.output.formats import print_table
from raycrawl.errors import BadInput, CrawlError
from raycrawl.text import printable

_LEAST_MEMORY, _MOST_MEMORY = 2 * 10**8, 10**15


def checked_html_path(html: Path | None) -> Path | None:
    html = html and html.expanduser()
    if html and (html.is_dir() or not html.parent.is_dir()):
        raise BadInput(f"--html takes a file in a folder that exists, not {html}")
    return html


@contextmanager
def saving(name: object) -> Iterator[None]:
    sys.stdout.flush()
    try:
        yield
    except OSError as error:
        raise CrawlError(f"cannot write {name}: {error.strerror or error}; name another file with --html") from None


def print_sections(sections: Sequence[Section]) -> None:
    for section in sections:
        print(f"{section.title}\n{'=' * len(section.title)}")
        print_blocks(section.blocks)
        print()


def memory_in_bytes(memory: str) -> int:
    try:
        amount = int(TypeAdapter(ByteSize).validate_python(memory))
    except (ValidationError, OverflowError):
        amount = 0
    if not _LEAST_MEMORY <= amount <= _MOST_MEMORY:
        raise BadInput(f"--memory takes a size from 200MB up, such as 8GB, not {memory[:80]!r}")
    return amount


def print_blocks(blocks: Sequence[Block]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for number, block in enumerate(blocks):
        if number and (isinstance(block, Table) or isinstance(blocks[number - 1], Table)):
            print()
        if isinstance(block, Table):
            if block.caption:
                print(block.caption)
            print_table(block.names, block.rows, width, block.numeric)
        elif isinstance(block, str):
            print(textwrap.fill(printable(block), min(width, 120)) if width else printable(block))
