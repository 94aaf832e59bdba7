"""Chooses the blocks that are a page's main content.

A block that is wrongly dropped is lost in silence, and one that is wrongly kept is only noise. So all is kept unless
there is a reason against it. There are four steps:

1. Keep only the main area, if the page names one.
2. Drop the blocks whose markup says that they surround the content, unless their text shows otherwise.
3. On a page that names no main area, drop the menus and notices around the text (surroundings.py).
4. On a page that says it is an article, keep only the title, the body and what belongs with it (articles.py). Manuals,
   shops and listings skip this step, because their content has many parts, and need not be prose.

*Prose* is text in long stretches that are not mostly links, together with code and the text of table cells.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from raycrawl.web.main_content.selection import outline
from raycrawl.web.main_content.selection.articles import narrow_to_article
from raycrawl.web.main_content.selection.boilerplate import Mark, is_main, is_unseen, marks_in
from raycrawl.web.main_content.selection.page_kinds import PageKind
from raycrawl.web.main_content.selection.prose import PARAGRAPH, has_code_or_data, has_price, own_prose, weigh
from raycrawl.web.main_content.selection.surroundings import remove_surroundings
from raycrawl.web.main_content.tree.blocks import HEADINGS, Block


def main_content(page: Block, title: str, host: str, kind: PageKind) -> Block:
    """The block that holds the content, with the rest taken out of it. `title` is the text of the page's `<title>`."""
    selection = _Selection(page, title, kind)
    root = selection.without_boilerplate()
    if kind.is_article:
        narrow_to_article(root, selection.around_title, host, is_news=kind is PageKind.NEWS)
    elif root is page:
        remove_surroundings(root, selection.around_title)
    if (heading := selection.title) and root not in selection.around_title and _lacks_title(root, heading):
        root.children[:0] = outline.title_with_lead(selection.around_title)
    return root


def _lacks_title(root: Block, title: Block) -> bool:
    """A heading that is a link is more likely the site's name than the title of a text with headings of its own."""
    own = outline.first_heading(root)
    return own is None or (own.tag > title.tag and not title.linked)


def _is_offer(block: Block) -> bool:
    """A plan that is called `popular`, or a price that is called `promo`, is what the page is for."""
    return block.has_few_links and has_price(block) and not is_unseen(block)


class _Selection:
    """Takes the first two steps. `around_title` holds the title's heading and then each block around it."""

    def __init__(self, page: Block, title: str, kind: PageKind) -> None:
        self._page, self._kind = page, kind
        self._parents = {child: block for block in page.walk() for child in block.children}
        marks = marks_in(page)
        self._marks = {block: mark for block, mark in marks if kind.is_article or mark is not Mark.ARTICLE_EXTRA}
        self.title = min(outline.title_headings(page, title), key=self._rank_as_title, default=None)
        if self.title and self.title.tag not in HEADINGS:
            self.title.tag = "h1"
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
        """The element that the page calls its main one, unless most of the prose is elsewhere, or it has several."""
        areas = [block for block in self._parents if block.size and is_main(block)]
        best = max(areas, key=lambda block: (block.prose, block.size), default=None)
        if best is None or self._page.prose > 3 * (best.prose + PARAGRAPH):
            return self._page
        beside = [block for block in self._parents[best].children if is_main(block) and block not in self._marks]
        if any(block is not best and block.prose for block in beside):
            return self._page
        self._unmark(self._ancestors(best))
        return best

    def _unmark_content(self, root: Block) -> None:
        """Names mislead, so take the mark from each block that its text shows to be content."""
        marked = [block for block in root.walk() if block in self._marks]
        comments = self._blocks_within(marked, Mark.COMMENTS)
        certain = comments | self._blocks_within(marked, Mark.CONSENT)
        if root is self._page and self.title:
            # A long footer outweighs the text of a short page, so the site's own parts are doubted only in a main area.
            certain |= self._blocks_within(marked, Mark.SITE)
        doubted = [block for block in marked if block not in certain]
        if self._is_discussion(root, sum(block.prose for block in marked if block in comments)):
            self._unmark([block for block in marked if self._marks[block] is Mark.COMMENTS])
        if bulk := self._bulk_of(root, doubted):
            self._unmark(self._ancestors(bulk))
        self._unmark(self._within_text(marked))
        if not self._kind.is_article:
            self._unmark(self._listed(marked))
            self._unmark([block for block in doubted if _is_offer(block)])

    def _bulk_of(self, root: Block, doubted: list[Block]) -> Block | None:
        """The marked block that has most of the prose, or nearly all the text of a page that has no other prose."""
        best = max(doubted, key=lambda block: (block.prose, block.size), default=None)
        if best is None or best.prose > max(2 * root.prose, PARAGRAPH):
            return best
        if root.prose or best.size < 0.8 * root.size:
            return None
        is_index = self.title and is_main(root) and best.size > PARAGRAPH
        is_wrapper = not best.is_links and self._marks.get(best) in (Mark.ASIDE, Mark.NAVIGATION, Mark.ARTICLE_EXTRA)
        return best if is_index or is_wrapper else None

    def _is_discussion(self, root: Block, in_comments: int) -> bool:
        """Comments are content if the page says so, or if it has little else and does not call itself an article."""
        if self._kind is not PageKind.OTHER:
            return self._kind is PageKind.DISCUSSION or (in_comments > 0 and not root.prose)
        is_post = any(block.tag == "article" for block in self.around_title)
        return in_comments > root.prose or (root.prose < 3 * PARAGRAPH and not is_post)

    def _within_text(self, marked: list[Block]) -> list[Block]:
        """The marked blocks that are part of the text around them: boxes, code, tables and some captions."""
        parents = {self._parents[block] for block in marked}
        texts = {parent for parent in parents if own_prose(parent) or any(each.tag == "p" for each in parent.children)}
        figures = {parent for parent in parents if parent.tag == "figure" and self._needs_caption(parent)}
        boxes = [block for block in marked if self._parents[block] in texts and self._belongs_in_text(block)]
        return boxes + [block for block in marked if block.tag == "figcaption" and self._parents[block] in figures]

    def _needs_caption(self, figure: Block) -> bool:
        """The picture in a story only decorates it. A plain caption elsewhere is the author's, and explains."""
        if any(block.tag in ("pre", "table", "blockquote") for block in figure.walk()):
            return True
        captions = (child for child in figure.children if child.tag == "figcaption")
        return self._kind is not PageKind.NEWS and not any(caption.attributes for caption in captions)

    def _blocks_within(self, marked: list[Block], mark: Mark) -> set[Block]:
        inside: set[Block] = set()
        for block in marked:
            if self._marks[block] is mark and block not in inside:
                inside.update(block.walk())
        return inside

    def _belongs_in_text(self, block: Block) -> bool:
        """Whether a marked block that stands among paragraphs holds code, a table, or the text of a box."""
        mark = self._marks.get(block)
        if mark in (Mark.COMMENTS, Mark.SITE) or block.is_links:
            return False
        if self._parents[block].tag == "body" and mark in (Mark.ASIDE, Mark.CONSENT):
            return False
        is_box = mark is Mark.ASIDE and self._kind is not PageKind.NEWS and block.has_few_links
        return is_box or has_code_or_data(block)

    def _listed(self, marked: list[Block]) -> list[Block]:
        """The marked blocks that repeat with different texts, as classified ads do, or the prices in cards' footers."""
        texts: defaultdict[tuple[str, str], dict[Block, str]] = defaultdict(dict)
        for block in marked:
            if self._marks.get(block) not in (None, Mark.COMMENTS, Mark.CONSENT, Mark.UNSEEN) and not block.is_links:
                texts[outline.build_of(block)][block] = block.text()
        return [block for alike in texts.values() if len(set(alike.values())) > 2 for block in alike]

    def _remove_marked(self, block: Block) -> None:
        if block.children:
            block.children = [child for child in block.children if child not in self._marks]
            for child in block.children:
                self._remove_marked(child)
            block.count_children()
