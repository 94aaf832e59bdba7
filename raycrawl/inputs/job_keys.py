"""Follows a job key through the models of config/, to tell where its parts end and which keys may come next."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from raycrawl.config.job import Job


def job_keys(model: type[BaseModel] = Job, prefix: str = "") -> Iterator[str]:
    """Every job key in dotted form, including the names of the sections."""
    for name, field in model.model_fields.items():
        yield prefix + name
        if isinstance(field.default, BaseModel):
            yield from job_keys(type(field.default), f"{prefix}{name}.")


def keys_below(parts: Sequence[str]) -> dict[str, Any]:
    """The keys of the section at this place, each with its type. It is empty if the place is no section."""
    return _keys_of(_type_at(parts))


def is_list(parts: Sequence[str]) -> bool:
    return get_origin(_type_at(parts)) is list


def parts_of(key: str) -> list[str]:
    """Split a dotted key. A name that the user chooses may hold dots, as in `fetch.hosts.some.site.username`."""
    words = key.split(".")
    return _parts(words, Job) or words


def _parts(words: list[str], annotation: Any) -> list[str] | None:
    """None means that the words name nothing within this type."""
    if not words:
        return []
    if get_origin(annotation) is dict:
        # The name ends at the first place from which the rest is a key of its value.
        value = _bare(get_args(annotation)[1])
        for end in range(1, len(words)) if _keys_of(value) else ():
            if rest := _parts(words[end:], value):
                return [".".join(words[:end]), *rest]
        return [".".join(words)]
    if (inner := _below(annotation, words[0])) is None:
        return None
    rest = _parts(words[1:], inner)
    return None if rest is None else [words[0], *rest]


def _type_at(parts: Sequence[str]) -> Any:
    annotation: Any = Job
    for part in parts:
        annotation = _below(annotation, part)
    return annotation


def _below(annotation: Any, part: str) -> Any:
    if get_origin(annotation) is dict or (get_origin(annotation) is list and part.isdecimal()):
        return _bare(get_args(annotation)[-1])
    return _keys_of(annotation).get(part)


@cache
def _keys_of(annotation: Any) -> dict[str, Any]:
    fields = getattr(annotation, "model_fields", {})
    return {field.alias or name: _bare(field.annotation) for name, field in fields.items()}


def _bare(annotation: Any) -> Any:
    """The model, dict or list within an optional, annotated or united type. Any other type gives `object`."""
    if get_origin(annotation) in (dict, list) or (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return annotation
    return next((inner for inner in map(_bare, get_args(annotation)) if inner is not object), object)
