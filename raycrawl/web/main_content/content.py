"""The main content of one HTML page, in the forms that a job can ask for."""

from selectolax.lexbor import LexborNode

from raycrawl.web.html.selectors import Tree
from raycrawl.web.main_content.languages import SAMPLE_LENGTH, language_of
from raycrawl.web.main_content.selection.boilerplate import is_unseen
from raycrawl.web.main_content.selection.choice import main_content
from raycrawl.web.main_content.selection.page_kinds import kind_of
from raycrawl.web.main_content.tree.blocks import TEXT, Block
from raycrawl.web.main_content.tree.reader import blocks_of
from raycrawl.web.main_content.writers import MarkdownWriter, PlainTextWriter
from raycrawl.web.urls import host_of


class MainContent:
    """Finds the main content when it is made, and then writes it in each form that is asked for.

    `selector` is the job's `content`. On a page where it matches nothing, the content is found as without it.
    """

    def __init__(self, tree: Tree, url: str, page_size: int, selector: str | None = None) -> None:
        self._base, self._page_size = tree.base, page_size
        elements = tree.select_outermost(selector) if selector else []
        self.is_selected = bool(elements)
        if elements:
            self._block = Block("div", children=[_seen_part_of(element) for element in elements])
        elif body := tree.body:
            self._block = main_content(blocks_of(body), tree.title, host_of(url), kind_of(tree))
        else:
            self._block = Block("div")

    def plain_text(self) -> str | None:
        return PlainTextWriter().write(self._block) or None

    def language(self) -> str | None:
        """Code is left out of the judgement, since it looks like English on a page in any language."""
        words, length = [], 0
        for leaf in self._block.walk():
            if leaf.tag == TEXT:
                words.append("".join([text for text, style, image in leaf.runs if not (style.is_code or image)]))
                if (length := length + len(words[-1])) > SAMPLE_LENGTH:
                    break
        return language_of(" ".join(words))

    def markdown(self) -> str | None:
        return MarkdownWriter(self._base, self._page_size).write(self._block) or None


def _seen_part_of(element: LexborNode) -> Block:
    """The user chose the element, so it is kept even if it is hidden. Only the hidden blocks in it are left out."""
    holder = blocks_of(element)
    for block in holder.walk():
        if block is not holder:
            block.children = [child for child in block.children if not is_unseen(child)]
    return holder
