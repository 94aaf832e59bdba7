from collections.abc import Callable

def scan(
    html: bytes, blocks: bytes, meta_names: frozenset[str], relations: frozenset[str]
) -> tuple[bytes, bytes, list[tuple[str, dict[str, str], str]], list[tuple[int, int, int]], list[int], bool] | None:
    """The parts of `Markup`, with each script as three offsets: of its attributes, its code and its end tag.

    It returns None if it gives up. `blocks` is the table in html/tags.py.
    """

def attributes_at(html: bytes, start: int, end: int) -> dict[str, str]:
    """The attributes that are written between two offsets."""

def merged_links(
    references: bytes, folder: bytes, resolve: Callable[[str], str | None]
) -> tuple[bytes, bytes, int, set[str], int, int]:
    """The arguments of `Anchors`, the targets that are nofollow, and the two numbers of `LinkCount`.

    `references` is like `Markup.anchors`. `folder` is their base up to its last slash. If it is empty, every relative
    reference goes to `resolve`.
    """

def stretches_by_origin(targets: bytes) -> list[tuple[bytes, bytes]]:
    """Each stretch of a column of URLs that has one origin, with that origin."""

def content_parts(html: bytes, rules: object) -> tuple[str, list[str], list[str], list[str], list[str]]:
    """The text with a gap for each tag, and the data, pictures, links and layouts, by the rules in html/content.py."""

def lines_without_echoes(
    lines: list[str],
    own_words: set[str],
    range_ends: set[str],
    is_dated: bool,
    plain: Callable[[str], str],
    removed_from: Callable[[str], str | None],
) -> list[str | None]:
    """What `removed_from` gives for each line. It is called only for the lines that need it."""

def parities(padded: bytes) -> tuple[bytes, int]:
    """The bits of a sketch and the number of its features. The text has eight bytes of padding at each end."""
