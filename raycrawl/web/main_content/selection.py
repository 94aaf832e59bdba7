"""Chooses the blocks that are a page's main content.

A block that is wrongly dropped is lost in silence, and one that is wrongly kept is only noise. So all is kept unless
there is a reason against it. There are four steps:

1. Keep only the main area, if the page names one.
2. Drop the blocks whose markup says that they surround the content, unless their text shows otherwise.
3. On a page that names no main area, drop the blocks of links around the text.
4. On a page that says it is an article, keep only the title and the body. Manuals, shops and listings skip this step,
   because their content has many parts, and need not be prose.

*Prose* is text in long stretches that are not mostly links, together with code and the text of table cells.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile

from raycrawl.web.main_content import outline
from raycrawl.web.main_content.articles import narrow_to_article
from raycrawl.web.main_content.blocks import HEADINGS, Block
from raycrawl.web.main_content.boilerplate import Mark, is_main, marks_in
from raycrawl.web.main_content.prose import PARAGRAPH, dominant_child, has_code_or_data, own_prose, weigh


def main_content(page: Block, title: str, host: str, *, is_article: bool) -> Block:
    """The block that holds the content, with the rest taken out of it. `title` is the text of the page's `<title>`."""
    selection = _Selection(page, title, is_article)
    root, heading = selection.without_boilerplate(), selection.title
    if is_article:
        narrow_to_article(root, selection.around_title, host)
    elif root is page:
        _remove_menus(root, selection.around_title)
    if heading and root not in selection.around_title and not outline.first_heading(root):
        root.children.insert(0, heading)
    return root


class _Selection:
    """Takes the first two steps. `around_title` holds the title's heading and then each block around it."""

    def __init__(self, page: Block, title: str, is_article: bool) -> None:
        self._page, self._is_article = page, is_article
        self._parents = {child: block for block in page.walk() for child in block.children}
        marks = marks_in(page)
        self._marks = {block: mark for block, mark in marks if is_article or mark is not Mark.ARTICLE_EXTRA}
        self.title = min(outline.title_headings(page, title), key=self._rank_as_title, default=None)
        self.around_title = list(self._ancestors(self.title)) if self.title else []

    def without_boilerplate(self) -> Block:
        self._unmark(self.around_title)
        weigh(self._page, self._marks)
        root = self._main_area()
        self._unmark_content(root)
        self._remove_marked(root)
        return root

    def _ancestors(self, block: Block) -> Iterator[Block]:
        """The block itself, and each block around it."""
        yield block
        while block in self._parents:
            yield (block := self._parents[block])

    def _rank_as_title(self, heading: Block) -> tuple[bool, bool, str, int]:
        around = list(self._ancestors(heading))
        is_in_content = any(is_main(block) or block.tag == "article" for block in around)
        marks = sum(block in self._marks for block in around)
        return not is_in_content, marks > 0, heading.tag, marks

    def _unmark(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._marks.pop(block, None)

    def _main_area(self) -> Block:
        """The element that the page calls its main one, unless most of the prose is elsewhere."""
        areas = (block for block in self._parents if block.size and is_main(block))
        best = max(areas, key=lambda block: (block.prose, block.size), default=None)
        if best is None or self._page.prose > 3 * (best.prose + PARAGRAPH):
            return self._page
        self._unmark(self._ancestors(best))
        return best

    def _unmark_content(self, root: Block) -> None:
        """Names mislead, so take the mark from each block that its text shows to be content."""
        marked = [block for block in root.walk() if block in self._marks]
        comments = self._blocks_within(marked, Mark.COMMENTS)
        # A long footer outweighs the text of a short page, so the site's own parts are doubted only in a main area.
        certain = self._blocks_within(marked, Mark.SITE) if root is self._page and self.title else set()
        doubted = [block for block in marked if block not in comments and block not in certain]
        best = max(doubted, key=lambda block: block.prose, default=None)
        in_comments = sum(block.prose for block in marked if block in comments)
        if best and best.prose > max(2 * root.prose, PARAGRAPH):
            self._unmark(self._ancestors(best))
        elif in_comments > root.prose and not (self._is_article and root.prose):  # The page is a discussion.
            self._unmark([block for block in marked if self._marks[block] is Mark.COMMENTS])
        in_text = {parent for parent in {self._parents[block] for block in marked} if own_prose(parent)}
        self._unmark([block for block in marked if self._parents[block] in in_text and self._belongs_in_text(block)])
        if not self._is_article:
            self._unmark(self._listed(marked))

    def _blocks_within(self, marked: list[Block], mark: Mark) -> set[Block]:
        inside: set[Block] = set()
        for block in marked:
            if self._marks[block] is mark and block not in inside:
                inside.update(block.walk())
        return inside

    def _belongs_in_text(self, block: Block) -> bool:
        """Whether a marked block that stands among paragraphs holds code, a table, or the prose of a box."""
        mark = self._marks.get(block)
        if mark in (Mark.COMMENTS, Mark.SITE) or block.is_links or not block.prose:
            return False
        is_box = mark is Mark.ASIDE and not self._is_article and self._parents[block].tag != "body"
        return is_box or has_code_or_data(block)

    def _listed(self, marked: list[Block]) -> list[Block]:
        """The marked blocks that repeat with different texts, as classified ads do, or the prices in cards' footers."""
        texts: defaultdict[tuple[str, str], dict[Block, str]] = defaultdict(dict)
        for block in marked:
            if self._marks.get(block) not in (None, Mark.COMMENTS, Mark.UNSEEN) and not block.is_links:
                texts[outline.build_of(block)][block] = block.text()
        return [block for alike in texts.values() if len(set(alike.values())) > 2 for block in alike]

    def _remove_marked(self, block: Block) -> None:
        if block.children:
            block.children = [child for child in block.children if child not in self._marks]
            for child in block.children:
                self._remove_marked(child)
            block.count_children()


def _remove_menus(root: Block, around_title: list[Block]) -> None:
    """Remove the blocks of links that come before the title, or that lie outside the block that has the text."""
    for inner, outer in pairwise(around_title):
        before = outer.children[: outer.children.index(inner)]
        first = list(takewhile(lambda child: not child.prose or child.is_links, before))
        outer.children[: len(first)] = [child for child in first if not _is_banner(child)]
    block = root
    while (best := dominant_child(block)) and not own_prose(block):
        if block in around_title and best not in around_title:
            break
        # Links that outweigh the text are what the page is for, as in a table of contents.
        block.children = [child for child in block.children if not (child.is_links and child.size < best.size)]
        block = best


def _is_banner(block: Block) -> bool:
    """Whether a block at the top of the page is a menu, or a logo with a few words."""
    inside = list(block.walk())
    has_picture = any(run.image for each in inside for run in each.runs)
    return block.is_links or (has_picture and not any(each.tag in HEADINGS for each in inside))
