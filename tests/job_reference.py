"""Writes the table of job keys in docs/jobs.md from the models. Run it as `python -m tests.job_reference`."""

import ast
import inspect
import re
from itertools import pairwise

from pydantic import BaseModel, ByteSize

from raycrawl.config.job import Job
from tests.support.jobs import ROOT

PAGE = ROOT / "docs/jobs.md"
_TABLE = re.compile(r"(?<=\| Key \| Default \| Meaning \|\n\|---\|---\|---\|\n)(?:\|.*\n)+")


def rows(model, prefix=""):
    """A table row for each key of the model, with the string below its field as the meaning.

    pydantic could read those strings itself, but then every process would spend time on that as it starts.
    """
    body = ast.parse(inspect.getsource(model)).body[0].body
    fields = {one.target.id: (one, text) for one, text in pairwise([*body, None]) if isinstance(one, ast.AnnAssign)}
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from rows(type(field.default), f"{name}.")
            continue
        declaration, text = fields[name]
        assert isinstance(text, ast.Expr), f"{prefix}{name} has no text below it"
        default = shown(field.default, ast.unparse(declaration.annotation))
        default_cell = f" {default} " if default else " "
        meaning = " ".join(text.value.value.split())
        yield f"| `{prefix}{name}` |{default_cell}| {meaning} |\n"


def shown(value, annotation):
    """A default value as a user would write it, with the unit that its type implies."""
    if value in (None, [], {}):
        return ""
    if isinstance(value, ByteSize):
        return value.human_readable(separator=" ").replace(".0", "")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if "Seconds" in annotation:
            return f"{value:,g} s"
        return f"{value:,g}/s" if "Rate" in annotation else f"{value:,g}"
    return ", ".join(f"`{each}`" for each in (value if isinstance(value, list) else [value]))


def current_page():
    """The page as it should be: its present text, with the table made anew."""
    page, tables = _TABLE.subn(lambda _: "".join(rows(Job)), PAGE.read_text())
    assert tables == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
