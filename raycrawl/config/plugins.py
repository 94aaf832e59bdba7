"""Plug-ins, which are a user's own functions: what they are given, what they return, and how they are loaded.

A job names each plug-in by an import path such as `my_module:function`, because every process that runs it has to
import it. In the functions here, `key` is the job key that names the plug-in, and is used in error messages.
"""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from traceback import extract_tb
from typing import TYPE_CHECKING, Any, NamedTuple

from raycrawl.errors import BadInput
from raycrawl.records.requests import Candidate

if TYPE_CHECKING:
    import requests

IS_IMPORT_PATH = re.compile(r"(?!\d)\w+(?:\.\w+)*[:.]\w+(?:\.\w+)*").fullmatch

_MAX_ERROR = 500  # A stored error message is cut to this many characters.


class Page(NamedTuple):
    """What a page processor or a parser is given. Read its fields by name."""

    url: str
    status: int = 200
    headers: Mapping[str, str] = {}  # The names are in lower case.
    content_type: str | None = None
    body: bytes = b""  # This is what the server sent, even if the page was rendered.
    html: str = ""  # This is the DOM of a rendered page, or the decoded body of other HTML. Otherwise it is empty.
    title: str | None = None
    text: str | None = None
    json_ld: Sequence[Any] = ()
    fields: Mapping[str, Any] = {}  # These are the fields that `extract` or the parser has found.


class Parsed(NamedTuple):
    """What a parser returns. Give its fields by name."""

    title: str | None = None
    text: str | None = None
    links: Iterable[str] = ()  # A link may be relative to the page's URL.
    fields: Mapping[str, Any] = {}


def _add_to_import_path(folders: Iterable[str]) -> None:
    """Add the folders to `sys.path`. The working folder is added too, as it is under `python -m`."""
    sys.path += [folder for folder in dict.fromkeys([*folders, ""]) if folder not in sys.path]


def load(path: str, key: str, folders: Iterable[str] = ()) -> Callable[..., Any]:
    """Import the function at `path`, looking in `folders` too. Raises BadInput if that fails."""
    if re.match(r"__main__[:.]", path):
        raise BadInput(f"{key}: other processes cannot import {path}; put the function in a module of its own")
    _add_to_import_path(folders)
    invalidate_caches()  # A notebook may have written the module only a moment ago.
    try:
        found: Callable[..., Any] = resolve_name(path)
    except (Exception, SystemExit) as error:
        raise BadInput(f"{key}: cannot import {path}: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise BadInput(f"{key}: {path} is not a function")
    return found


def check(paths: Mapping[str, str], folders: Iterable[str]) -> None:
    """Raise BadInput for any mistake that can be found before the first request. `paths` is `Job.import_paths`."""
    _add_to_import_path(folders)
    for key, path in paths.items():
        function = load(path, key)
        if inspect.iscoroutinefunction(function):
            raise BadInput(f"{key}: {path} must be a plain function, not an async one")
        arguments = () if key == "plugins.session" else (None,)
        try:
            inspect.signature(function).bind(*arguments)
        except ValueError:
            pass  # Some built-in functions have no signature to check.
        except TypeError:
            wanted = "one argument" if arguments else "no argument"
            raise BadInput(f"{key}: {path} must take {wanted}") from None
        if key == "order":
            _try_order(function, path)
        elif key == "plugins.session":
            make_session(path, ()).close()


def make_session(path: str, folders: Iterable[str]) -> "requests.Session":
    """Call the function that `plugins.session` names. Raises BadInput unless it returns a session."""
    import requests  # This library is slow to import, and most crawls never need it.

    make = load(path, "plugins.session", folders)
    try:
        session = make()
    except (Exception, SystemExit) as error:
        raise BadInput(describe_error("plugins.session", error)) from None
    if not isinstance(session, requests.Session):
        raise BadInput(f"plugins.session: {path} must return a requests.Session, not {type(session).__name__}")
    return session


def _try_order(priority: Callable[..., Any], path: str) -> None:
    """Call the user's order once, to catch the errors that it would raise for every URL."""
    try:
        float(priority(Candidate("https://some.site/page", 1, "https://some.site/", 0.5, 1, 0.0)))
    except (TypeError, AttributeError, NameError) as error:
        raise BadInput(f"order: {path} must take a Candidate and return a number: {error}") from None
    except Exception:
        return  # The function may work only for the URLs of the real crawl, so this is no proof of a mistake.


def module_folder(path: str) -> str | None:
    """The folder from which a loaded plug-in's module was imported. None if it is an installed package."""
    module = sys.modules.get(re.split(r"[:.]", path)[0])
    places = list(getattr(module, "__path__", None) or filter(None, [getattr(module, "__file__", None)]))
    folder = Path(places[0]).absolute().parent if places else None
    is_installed = folder is None or folder.name in ("site-packages", "dist-packages")
    return None if is_installed or module is None or module.__name__ in sys.stdlib_module_names else str(folder)


def describe_error(key: str, error: BaseException) -> str:
    """One line that says what a plug-in raised and where. It is short and valid UTF-8, so it can be stored."""
    frames = extract_tb(error.__traceback__)[1:]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{key}: {type(error).__name__}: {error}"[:_MAX_ERROR].encode(errors="replace").decode() + place
