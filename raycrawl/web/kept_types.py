"""Says which content types a job keeps the bodies of."""

from fnmatch import fnmatchcase
from functools import lru_cache

from raycrawl.config.job import Job
from raycrawl.web.media_types import DOCUMENT_TYPES, HTML_TYPES


def kept_types(job: Job) -> tuple[str, ...]:
    """The patterns of the types that are kept, in lower case."""
    default = ("*",) if job.is_list else HTML_TYPES + (DOCUMENT_TYPES if job.markdown else ())
    named = default if job.fetch.content_types is None else job.fetch.content_types
    return tuple(pattern.lower() for pattern in (*named, *job.plugins.parsers))


@lru_cache(maxsize=1024)
def matches_any(content_type: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(content_type, pattern) for pattern in patterns)
