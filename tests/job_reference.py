"""Writes the table of job keys in docs/jobs.md from the models: python -m tests.job_reference"""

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
    """pydantic could read the texts itself, but every process would pay for that as it starts."""
    body = ast.parse(inspect.getsource(model)).body[0].body
    fields = {one.target.id: (one, text) for one, text in pairwise([*body, None]) if isinstance(one, ast.AnnAssign)}
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from rows(type(field.default), f"{name}.")
            continue
        declaration, text = fields[name]
        assert isinstance(text, ast.Expr), f"{prefix}{name} has no text below it"
        default = shown(field.default, ast.unparse(declaration.annotation))
        yield f"| `{prefix}{name}` |{default and ' '}{default} | {' '.join(text.value.value.split())} |\n"


def shown(value, annotation):
    if value in (None, [], {}):
        return ""
    if isinstance(value, ByteSize):
        return value.human_readable(separator=" ").replace(".0", "")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:,g}" + " s" * ("Seconds" in annotation) + "/s" * ("Rate" in annotation)
    return ", ".join(f"`{each}`" for each in (value if isinstance(value, list) else [value]))


def current_page():
    page, tables = _TABLE.subn(lambda _: "".join(rows(Job)), PAGE.read_text())
    assert tables == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
