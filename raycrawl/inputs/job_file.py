"""Turns job files and `--set` into a Job, with errors that name the key at fault."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from raycrawl.config.job import Job, Login, Selection
from raycrawl.config.plugins import IS_IMPORT_PATH
from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED, read_text

Settings = dict[str, Any]

_MAX_FILE_CHARACTERS = 2**20
_SECTIONS = {name for name, field in Job.model_fields.items() if isinstance(field.default, BaseModel)}
# The names that a user chooses may hold dots.
_FREE_FORM = ("fetch.headers", "fetch.hosts", "network.hosts", "politeness.quiet_hours", "plugins.parsers")
_WITHIN_NAMED = re.compile(
    rf"(fetch)\.(hosts)\.(.+?)\.({'|'.join(Login.model_fields)})(?:\.(.+))?"
    rf"|(extract)\.(.+)\.({'|'.join(Selection.model_fields)})"
)
_PATHS = (("", "seeds_file"), ("fetch", "ca_file"), ("focus", "examples"), ("pagerank", "start"), ("plugins", "path"))


class _Loader(yaml.SafeLoader):
    """Leaves plain values as text for the models to read: YAML 1.1 takes `no` for false and `010` for 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)


def read_job_file(path: Path) -> Settings:
    """The settings in a YAML file. Files that it names are looked for beside it, then in the working folder."""
    text = ""
    for piece in read_text(path, "the job file"):
        text += piece
        if len(text) > _MAX_FILE_CHARACTERS:
            raise BadInput(f"{path} is over 1 MiB, the limit for a job file; put long seed lists in seeds_file")
    try:
        _require_decoded_values(text, path)
        loaded = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path} is not valid YAML: {_yaml_problem(error)}") from None
    if not isinstance(loaded, dict):
        raise BadInput(f"{path} is not a job file: it should hold lines of `key: value`")
    settings = nested(loaded)
    for name, key in _PATHS:
        section = settings.get(name) if name else settings
        if isinstance(section, dict) and key in section:
            section[key] = _beside(path, section[key])
    if "plugins" in settings or IS_IMPORT_PATH(str(settings.get("order"))):
        _add_to_plugin_path(settings.setdefault("plugins", {}), str(path.parent))
    return settings


def _require_decoded_values(text: str, path: Path) -> None:
    """A comment may be in any encoding, but a value could name a host."""
    for token in yaml.scan(text, _Loader) if UNDECODED in text else ():
        if isinstance(token, yaml.ScalarToken) and UNDECODED in token.value:
            line = text.count("\n", 0, text.index(UNDECODED, token.start_mark.index)) + 1
            raise BadInput(f"{path}: line {line} {NOT_UTF8}")


def _add_to_plugin_path(section: Any, folder: str) -> None:
    if isinstance(section, dict):
        given = section.get("path") or []
        section["path"] = [*(given if isinstance(given, list) else [given]), folder]


def _beside(job_file: Path, given: Any) -> Any:
    if isinstance(given, list):
        return [_beside(job_file, name) if isinstance(name, str) else name for name in given]
    # Path.exists raises on a name that is too long.
    is_there = isinstance(given, str) and os.path.exists(job_file.parent / given)  # noqa: PTH110
    return str(job_file.parent / given) if is_there else given


def nested(given: Mapping[Any, Any]) -> Settings:
    """A copy in which dotted keys are spelled out as sections. A key with no value keeps its default."""
    return laid_over({}, given)


def laid_over(stored: Settings, given: Mapping[Any, Any]) -> Settings:
    """Key by key, since `extract.price` is to leave the other fields as they are."""
    settings = dict(stored)
    for key, value in given.items():
        if value is not None or key not in Job.model_fields:
            put(settings, str(key), value)
    return settings


def assign(settings: Settings, assignment: str) -> None:
    put(settings, *key_and_value(assignment))


def key_and_value(assignment: str) -> tuple[str, Any]:
    """Of one `--set`."""
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise BadInput(f"--set takes KEY=VALUE, such as limits.max_pages=100, not {assignment!r}")
    try:
        value = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"--set {key}: the value is not valid YAML ({_yaml_problem(error)}); try quoting it") from None
    return key.strip(), value


def put(settings: Settings, key: str, value: Any) -> None:
    """Set a dotted key. Setting a whole section changes only the keys that it names."""
    if key in _SECTIONS and isinstance(value, Mapping):
        for inner, inner_value in value.items():
            put(settings, f"{key}.{inner}", inner_value)
        return
    parts = key.split(".", 2) if key.startswith(_FREE_FORM) else key.split(".", 1)
    if within := _WITHIN_NAMED.fullmatch(key):
        parts = list(filter(None, within.groups()))
    for part in parts[:-1]:
        inner = settings.get(part)
        if isinstance(inner, str) and parts[0] == "extract":
            inner = {"selector": inner}
        settings[part] = dict(inner) if isinstance(inner, Mapping) else {}
        settings = settings[part]
    if value is None and len(parts) == 2 and parts[0] == "extract" and parts[1] in settings:
        del settings[parts[1]]
    else:
        settings[parts[-1]] = _as_text(value)


def _as_text(value: Any) -> Any:
    if isinstance(value, list) and any(isinstance(item, os.PathLike) for item in value):
        return list(map(_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def make_job(settings: Settings) -> Job:
    try:
        return Job.model_validate(settings)
    except ValidationError as error:
        raise BadInput("\n".join(_explain(problem) for problem in error.errors()[:10])) from None


def _yaml_problem(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}{_yaml_hint(error)}"
    if isinstance(error, yaml.reader.ReaderError) and error.character == 0:
        return "it is not text, or it is UTF-16 without a byte order mark; save it as UTF-8"
    return str(error).splitlines()[0]


def _yaml_hint(error: yaml.MarkedYAMLError) -> str:
    """Names the causes that cannot be seen in an editor."""
    if "'\\t'" in str(error.problem):
        return " (indent with spaces, not tabs)"
    mark = error.problem_mark
    for number, line in enumerate((mark.buffer or "").splitlines()[: mark.line + 1] if mark else (), 1):
        if "\xa0" in line.partition("#")[0]:
            return f" (line {number} has a no-break space; type a plain one)"
    return ""


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        inner = next(iter(problem["input"]), None) if isinstance(problem["input"], dict) else None
        if key.startswith(("extract.", "fetch.hosts.")):
            model = Selection if key.startswith("extract.") else Login
            return f"unknown job key {key}; the keys there are {', '.join(model.model_fields)}"
        return f"unknown job key {key}" + _suggestion(key, inner)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "should be a section of `key: value` lines"
    secret = key.startswith(("fetch.headers", "fetch.hosts", "fetch.proxy"))
    given = f" (got {problem['input'][:80]!r})" if isinstance(problem["input"], str) and not secret else ""
    return f"{key}: {message}{given}" if key else message


def _suggestion(key: str, inner: object) -> str:
    known = list(job_keys())
    by_last_part = {name.rpartition(".")[2]: name for name in known}
    last_part = key.rpartition(".")[2].lower().replace("-", "_")
    close = (
        (difflib.get_close_matches(f"{key}.{inner}", known, 1, 0.85) if inner else [])
        or [by_last_part[name] for name in difflib.get_close_matches(last_part, by_last_part, 1, 0.9)]
        or difflib.get_close_matches(key.lower(), known, 1, 0.8)
        or [by_last_part[name] for name in difflib.get_close_matches(last_part, by_last_part, 1)]
    )
    return f"; did you mean {close[0]}?" if close else "; docs/jobs.md lists the keys"


def job_keys(model: type[BaseModel] = Job, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if isinstance(field.default, BaseModel):
            yield from job_keys(type(field.default), f"{prefix}{name}.")
