"""The rendering of a document as one HTML file, which needs no other file and runs no script."""

import base64
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from raycrawl.analysis.presentation.document import Plot, Section, Table
from raycrawl.text import printable
from raycrawl.version import __version__

_LONGEST_CELL = 300


def html_of(title: str, sections: Sequence[Section]) -> bytes:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "plot": lambda block: isinstance(block, Plot),
    }
    environment.filters |= {
        "base64": lambda octets: base64.b64encode(octets).decode(),
        "text": printable,
        "cell": _cell,
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(title=title, sections=sections, version=__version__).encode()


def _cell(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")
