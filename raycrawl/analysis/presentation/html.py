"""The rendering of a document as one HTML file, which needs no other file and runs no script."""

import base64
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from raycrawl.analysis.presentation.document import Bullets, Lead, Plot, Section, Table, shortened
from raycrawl.text import printable
from raycrawl.version import __version__


def html_of(title: str, sections: Sequence[Section], opening: Sequence[Section] = ()) -> bytes:
    """The sections of `opening` come first, above the links to the other sections."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.tests |= {
        "lead": lambda block: isinstance(block, Lead),
        "bullets": lambda block: isinstance(block, Bullets),
        "table": lambda block: isinstance(block, Table),
        "plot": lambda block: isinstance(block, Plot),
    }
    environment.filters |= {
        "base64": lambda octets: base64.b64encode(octets).decode(),
        "text": printable,
        "shortened": shortened,
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(title=title, opening=opening, sections=sections, version=__version__).encode()
