"""What the commands that make a document share: checks of their flags, printing, and the HTML file."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from raycrawl.analysis.presentation.document import Block, Bullets, Lead, Plot, Section, Table
from raycrawl.cli.output.formats import print_table, terminal_width
from raycrawl.errors import BadInput, CrawlError
from raycrawl.text import printable

_LEAST_MEMORY = 2 * 10**8
_MOST_MEMORY = 10**15
_WIDEST_PARAGRAPH = 120


def checked_html_path(html: Path | None) -> Path | None:
    html = html and html.expanduser()
    if html and (html.is_dir() or not html.parent.is_dir()):
        raise BadInput(f"--html takes a file in a folder that exists, not {html}")
    return html


@contextmanager
def write_errors_explained(name: Path | str) -> Iterator[None]:
    """Turn a failure to write the HTML file into a message. What was printed before comes out ahead of the message."""
    sys.stdout.flush()
    try:
        yield
    except OSError as error:
        raise CrawlError(f"cannot write {name}: {error.strerror or error}; name another file with --html") from None


def print_sections(sections: Sequence[Section]) -> None:
    for section in sections:
        print(f"{section.title}\n{'=' * len(section.title)}")
        _print_blocks(section.blocks)
        print()


def memory_in_bytes(memory: str) -> int:
    """Parse the value of `--memory`."""
    try:
        amount = int(TypeAdapter(ByteSize).validate_python(memory))
    except (ValidationError, OverflowError):
        amount = 0
    if not _LEAST_MEMORY <= amount <= _MOST_MEMORY:
        raise BadInput(f"--memory takes a size from 200MB up, such as 8GB, not {memory[:80]!r}")
    return amount


def _print_blocks(blocks: Sequence[Block]) -> None:
    """Print the blocks with a blank line between them, unless one is a list that its paragraph introduces.

    Plots are left out.
    """
    width = terminal_width()
    for number, block in enumerate(block for block in blocks if not isinstance(block, Plot)):
        if number and not isinstance(block, Bullets):
            print()
        if isinstance(block, Table):
            if block.caption:
                print(block.caption)
            print_table(block.names, block.rows, width, block.numeric)
        elif isinstance(block, Bullets):
            for bullet in block.items:
                print(_wrapped(bullet.text, width, "- "))
                for line in bullet.lines:
                    print(f"    {printable(line)}")
        else:
            print(_wrapped(block.text if isinstance(block, Lead) else block, width))


def _wrapped(text: str, width: int | None, mark: str = "") -> str:
    if not width:
        return mark + printable(text)
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_PARAGRAPH), initial_indent=mark, subsequent_indent=" " * len(mark), break_on_hyphens=False
    )
    return wrapper.fill(printable(text))
