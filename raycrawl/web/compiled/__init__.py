"""The compiled parts, in Cython. They are built during installation if there is a C compiler.

Each has a counterpart in plain Python that gives the same result, and that runs when `IS_BUILT` is false. The
counterpart is the definition, so change it first. tests/web/compiled/ compares the two, and fuzzes this code under
AddressSanitizer.

| File | What it does | Its counterpart |
|---|---|---|
| scanner.pxi | Reads a page's markup in one pass | html/markup.py, `parsed` |
| links.pxi | Resolves, merges and divides a page's links | documents/links.py, `links_of` and `by_origin` |
| content.pxi | Reads the content that guesses compare | html/content.py, `_parts_of` |
| echoes.pxi | Hashes lines, with and without their echoes | similarity/echoes.py, `Echoes.removed_from` |
| sketch.pxi | Makes the sketch of a text | similarity/sketches.py, `_parities` |

The other files serve those: spans.pxi has the basics, and references.pxi, tags.pxi, nesting.pxi and elements.pxi have
the scanner's parts of the HTML Standard.

core.pyx joins the files into one extension module, and core.pyi has the contracts of its functions.
"""

try:
    from raycrawl.web.compiled import core
except ImportError:
    IS_BUILT = False
else:
    IS_BUILT = True

__all__ = ["IS_BUILT", "core"]
