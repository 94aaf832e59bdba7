"""A user's own code, named in a job by its import path."""

import re
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from raycrawl.errors import BadInput
from raycrawl.records import Candidate

IS_IMPORT_PATH = re.compile(r"(?!\d)\w+(?:\.\w+)*[:.]\w+(?:\.\w+)*").fullmatch


def load(path: str, key: str) -> Callable[..., Any]:
    """Modules are also looked for in the working folder, as they are under `python -m`."""
    if "" not in sys.path:
        sys.path.append("")
    try:
        found: Callable[..., Any] = resolve_name(path)
    except Exception as error:
        raise BadInput(f"{key}: cannot import {path}: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise BadInput(f"{key}: {path} is not a function")
    return found


def check_order(order: str) -> None:
    """A user's own order is tried once, so that a mistake shows before the first request."""
    if IS_IMPORT_PATH(order):
        priority = load(order, "order")
        try:
            float(priority(Candidate("https://some.site/page", 1, "https://some.site/", 0.5, 1, 0.0)))
        except (TypeError, AttributeError, NameError) as error:
            raise BadInput(f"order: {order} must take a Candidate and return a number: {error}") from None
        except Exception:
            return  # it may know only the crawl's own URLs
