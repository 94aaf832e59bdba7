"""A page as a tree of blocks, such as sections, headings and table cells. Its leaves are stretches of text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

TEXT = "#text"  # This is the tag of a leaf.
HEADINGS = frozenset("h1 h2 h3 h4 h5 h6".split())
CELLS = frozenset(["td", "th"])
LISTS = frozenset(["ul", "ol", "menu"])


class Style(NamedTuple):
    """How a run of text is shown. `href` is set if the text is in a link."""

    href: str | None = None
    is_bold: bool = False
    is_italic: bool = False
    is_struck: bool = False
    is_code: bool = False


class Run(NamedTuple):
    """Text in one style. Outside a code block, a newline in it stands for `<br>`."""

    text: str
    style: Style
    image: str | None = None  # If the run is a picture, this is its source, and `text` is its alternative text.


@dataclass(slots=True, eq=False)
class Block:
    """An element that begins on a new line, or a leaf. A leaf and a `pre` have runs, and any other has children.

    Sizes are in bytes of UTF-8, so that a sentence in Chinese weighs about as much as it does in English.
    """

    tag: str
    attributes: dict[str, str | None] = field(default_factory=dict)
    children: list["Block"] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    size: int = 0  # This is the size of all the text in the block.
    linked: int = 0  # This much of that text is in links.
    prose: int = 0  # This much of it is prose, once prose.py has weighed it.
    is_paging: bool = False  # It is a leaf that only links to the next or previous page.
    follows_toggle: bool = False  # It is the first block after a button that unfolds something.

    @property
    def is_links(self) -> bool:
        """Whether most of its text is in links."""
        return 2 * self.linked > self.size

    @property
    def has_few_links(self) -> bool:
        return 4 * self.linked < self.size

    def attribute(self, name: str) -> str:
        return self.attributes.get(name) or ""

    def walk(self) -> Iterator["Block"]:
        """The block and all the blocks in it, in the page's order."""
        pending = [self]
        while pending:
            block = pending.pop()
            yield block
            pending += block.children[::-1]

    def text(self) -> str:
        """All its text, on one line."""
        leaves = ("".join(run.text for run in block.runs if run.image is None) for block in self.walk())
        return " ".join(" ".join(leaves).split())

    def count_children(self) -> None:
        """Bring the sizes up to date, after the children have changed."""
        self.size = self.linked = self.prose = 0
        for child in self.children:
            self.size += child.size
            self.linked += child.linked
            self.prose += child.prose
