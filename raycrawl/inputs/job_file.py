"""Turns a job file and the `--set` flags into a `Job`, with errors that name the key at fault.

Every source of settings is first merged into one nested dict, the `Settings`, in which a later value replaces an
earlier one. `make_job` then validates that dict. Any source may write a key in dotted form, such as `limits.max_pages`.
"""

import difflib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from raycrawl.config.job import Job
from raycrawl.config.plugins import IS_IMPORT_PATH
from raycrawl.config.seeds import SEED_TAGS
from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED, read_text
from raycrawl.inputs.job_keys import is_list, job_keys, keys_below, parts_of

Settings = dict[str, Any]

_MAX_FILE_CHARACTERS = 2**20
_SECTIONS = {name for name, field in Job.model_fields.items() if isinstance(field.default, BaseModel)}
_MAX_JSON_VALUES = 2**20  # YAML's aliases let a small file stand for any number of values.
_IS_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9]\d{0,999})(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII).fullmatch
_JSON_TAG = "!json"
_NAMES_SEED_JSON = re.compile(r"seeds(?:\.\d+)?\.json(?:\.|$)").match
_MAY_HOLD_SECRETS = re.compile(r"fetch\.(?:headers|hosts|proxy)|seeds\.\d+\.(?:body|json)").match
# These are the section and the name of each key whose value is a path.
_PATHS = (("", "seeds_file"), ("fetch", "ca_file"), ("focus", "examples"), ("pagerank", "start"), ("plugins", "path"))


class _Loader(yaml.SafeLoader):
    """A YAML loader that refuses a repeated key, and leaves plain values as text for the models to read.

    YAML 1.1 would otherwise take `no` for false and `010` for 8.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)
_Loader.add_constructor(_JSON_TAG, lambda _loader, node: json.loads(node.value))


def _load(text: str, key: str = "") -> Any:
    """Read YAML that is the value of `key`, or else a whole job."""
    loader = _Loader(text)
    try:
        if (root := loader.get_single_node()) is None:
            return None
        _tag_json_literals(root, key)
        return loader.construct_document(root)
    finally:
        loader.dispose()


def _tag_json_literals(root: yaml.Node, root_key: str) -> None:
    """No model knows the types in a seed's `json`. So there a plain value is a number or a boolean if JSON says so."""
    waiting = [(root, root_key)]
    count = 0
    while waiting:
        node, key = waiting.pop()
        if (count := count + 1) > _MAX_JSON_VALUES or len(waiting) > _MAX_JSON_VALUES:
            raise yaml.YAMLError("its aliases make `seeds` too large, or endless")
        if key and key.partition(".")[0] != "seeds":
            continue
        is_json = _NAMES_SEED_JSON(key)
        if isinstance(node, yaml.MappingNode):
            for name, inner in node.value:
                is_same_key = is_json or name.value == "<<" or not isinstance(name.value, str)
                waiting.append((inner, key if is_same_key else f"{key}.{name.value}"[:100].lstrip(".")))
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(inner, key) for inner in node.value]
        elif is_json and isinstance(node, yaml.ScalarNode) and not node.style and _IS_JSON_LITERAL(node.value):
            node.tag = _JSON_TAG


def read_job_file(path: Path) -> Settings:
    """The settings in a YAML file. Files that it names are looked for beside it, then in the working folder."""
    text = ""
    for piece in read_text(path, "the job file"):
        text += piece
        if len(text) > _MAX_FILE_CHARACTERS:
            raise BadInput(f"{path} is over 1 MiB, the limit for a job file; put long seed lists in seeds_file")
    try:
        _require_decoded_values(text, path)
        loaded = _load(text)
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
    """Refuse a value that is not UTF-8, because it could name the wrong host. A comment may be in any encoding."""
    for token in yaml.scan(text, _Loader) if UNDECODED in text else ():
        if isinstance(token, yaml.ScalarToken) and UNDECODED in token.value:
            line = text.count("\n", 0, text.index(UNDECODED, token.start_mark.index)) + 1
            raise BadInput(f"{path}: line {line} {NOT_UTF8}")


def _add_to_plugin_path(section: Any, folder: str) -> None:
    if isinstance(section, dict):
        given = section.get("path") or []
        section["path"] = [*(given if isinstance(given, list) else [given]), folder]


def _beside(job_file: Path, given: Any) -> Any:
    """The path of a named file in the job file's folder, if it exists there. Otherwise the name as it was given."""
    if isinstance(given, list):
        return [_beside(job_file, name) if isinstance(name, str) else name for name in given]
    # `Path.exists` is not used, because it raises an error for a name that is too long.
    is_there = isinstance(given, str) and os.path.exists(job_file.parent / given)  # noqa: PTH110
    return str(job_file.parent / given) if is_there else given


def nested(given: Mapping[Any, Any]) -> Settings:
    """A copy in which dotted keys are spelled out as sections. A key with no value keeps its default."""
    return merged_settings({}, given)


def merged_settings(stored: Settings, given: Mapping[Any, Any]) -> Settings:
    """A copy of the stored settings with the given ones put over them.

    They are merged key by key, so that giving `extract.price` leaves the other fields as they are.
    """
    settings = dict(stored)
    for key, value in given.items():
        if value is not None or key not in Job.model_fields:
            put(settings, str(key), value)
    return settings


def assign(settings: Settings, assignment: str) -> None:
    """Apply the argument of one `--set` flag to the settings."""
    put(settings, *key_and_value(assignment))


def key_and_value(assignment: str) -> tuple[str, Any]:
    """Split the argument of one `--set` flag. Its value is read as YAML."""
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise BadInput(f"--set takes KEY=VALUE, such as limits.max_pages=100, not {assignment!r}")
    try:
        value = _load(text, key.strip())
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"--set {key}: the value is not valid YAML ({_yaml_problem(error)}); try quoting it") from None
    return key.strip(), value


def put(settings: Settings, key: str, value: Any) -> None:
    """Set a dotted key. Setting a whole section changes only the keys that the value names.

    An entry of a list is named by its number, as in `follow.0.json`. A value of None removes an item, or a field of an
    item or of `extract`. Inner dicts and lists are copied before they are changed, because other settings may share
    them.
    """
    if key in _SECTIONS and isinstance(value, Mapping):
        for inner, inner_value in value.items():
            put(settings, f"{key}.{inner}", inner_value)
        return
    name, *rest = parts = parts_of(key)
    if _ends_in_unknown_key(parts, value):
        section, _, last = key.rpartition(".")
        name, *rest = *parts_of(section), last
    settings[name] = _with_value(settings.get(name), [name], rest, _as_text(value))


def _ends_in_unknown_key(parts: list[str], value: Any) -> bool:
    """Whether the last word of a dotted key is a misspelt key, and not the end of a name that has dots in it."""
    known = keys_below(parts)
    name, _, last = parts[-1].rpartition(".")
    if not (known and name) or parts[0] == "extract" or isinstance(value, Mapping | BaseModel | None):
        return False
    # A plain value can be a whole field of an item, but it cannot be a host's login or an item.
    return parts[-2] != "fields" or bool(difflib.get_close_matches(last, known, 1, 0.8))


def _with_value(old: Any, place: list[str], rest: list[str], value: Any) -> Any:
    """A copy of `old`, which is at `place` in the settings, with the value put at `rest` within it."""
    if not rest:
        return value
    part, *below = rest
    if is_list(place) or (isinstance(old, list) and place[0] == "seeds"):
        return _with_entry(old, place, rest, value)
    keys = keys_below(place)
    if isinstance(old, str):  # A plain string stands for a section that has only a selector, or for a seed's URL.
        old = {name: old for name in ("selector", "url") if name in keys}
    section = dict(old) if isinstance(old, Mapping) else {}
    if place[0] == "items" and part == "fields" and section.get("json") and isinstance(section.get(part), Mapping):
        # In an item that is JSON, a plain string stands for an expression.
        section[part] = {
            name: {"json": each} if isinstance(each, str) else each for name, each in section[part].items()
        }
    if value is None and not below and not keys and part in section and place[0] in ("extract", "items"):
        del section[part]
    else:
        section[part] = _with_value(section.get(part), [*place, part], below, value)
    return section


def _with_entry(old: Any, place: list[str], rest: list[str], value: Any) -> list[Any]:
    """Like `_with_value`, for a list. The number after that of its last entry adds one."""
    part, *below = rest
    entries = list(old) if isinstance(old, list) else []
    if old is not None and not isinstance(old, list):
        entries.append(old)  # One value may stand for a list of one.
    if not (part.isdecimal() and len(part) < 9 and int(part) <= len(entries)):
        key = ".".join(place)
        raise BadInput(f"{key}.{part}: {key} is a list, so name an entry by its number, from 0 to {len(entries)}")
    index = int(part)
    entry = entries[index] if index < len(entries) else None
    entries[index : index + 1] = [_with_value(entry, [*place, part], below, value)]
    return entries


def _as_text(value: Any) -> Any:
    """Turn a `Path` from the Python API into a string, also within a list."""
    if isinstance(value, list) and any(isinstance(item, os.PathLike) for item in value):
        return list(map(_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def make_job(settings: Settings) -> Job:
    """Validate the settings. Raises BadInput with one line for each mistake, up to ten."""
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
    """A hint for the causes of a YAML error that cannot be seen in an editor, or an empty string."""
    if "'\\t'" in str(error.problem):
        return " (indent with spaces, not tabs)"
    mark = error.problem_mark
    for number, line in enumerate((mark.buffer or "").splitlines()[: mark.line + 1] if mark else (), 1):
        if "\xa0" in line.partition("#")[0]:
            return f" (line {number} has a no-break space; type a plain one)"
    return ""


def _explain(problem: ErrorDetails) -> str:
    """One of pydantic's errors as a line for the user. A value that may be a secret is not repeated in it."""
    parts = [str(part) for part in problem["loc"] if part not in ("[key]", *SEED_TAGS)]
    key = ".".join(parts)
    if problem["type"] == "extra_forbidden":
        inner = next(iter(problem["input"]), None) if isinstance(problem["input"], dict) else None
        if len(parts) > 2:
            known = list(keys_below(parts[:-1]))
            close = difflib.get_close_matches(parts[-1].lower(), known, 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            return f"unknown job key {key}; the keys there are {', '.join(known)}{hint}"
        return f"unknown job key {key}" + _suggestion(key, inner)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "should be a section of `key: value` lines"
    elif problem["type"] == "dict_type":
        message = "should be `name: value` lines"
    elif problem["type"] == "missing":
        message = "this key is required"
    secret = _MAY_HOLD_SECRETS(key)
    given = f" (got {problem['input'][:80]!r})" if isinstance(problem["input"], str) and not secret else ""
    return f"{key}: {message}{given}" if key else message


def _suggestion(key: str, inner: object) -> str:
    """The end of the message for an unknown key. `inner` is the first key below it, if it was a section."""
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
