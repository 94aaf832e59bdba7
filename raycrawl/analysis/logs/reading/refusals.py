"""The message for a file in which no request was found."""

import json
import re

from raycrawl.analysis.logs.reading.fields import json_paths, missing_fields

_USE_THE_FLAG = "give its Apache or nginx format string with --log-format"
# If the first line of a refused file matches one of these patterns, the message says what the file is.
_OTHER_FILES = {
    r"PK\x03\x04|.{257}ustar": "it is an archive; unpack it first",
    r"\s*\[\s*\{|\s*[\[{]\s*$": "its JSON is not one object on each line; `jq -c` can rewrite it",
    r"\d{4}/\d\d/\d\d [\d:]+ \[\w+\]|\[\w{3} \w{3} [^\]]+\] \[": "it is an error log",
    r"(?i)\s*<(!doctype|html|\?xml)": "it is HTML or XML",
    r"(?i)\s*(user-agent|disallow|sitemap):": "it is a robots.txt; give that with --robots",
    r".*[\x01-\x08\x0e-\x1a]": "it is not text",
    r"\d{4}-\d\d-\d\d\s\d\d:\d\d:\d\d\s.*\s/": f"a W3C log needs its #Fields line; for another, {_USE_THE_FLAG}",
    r"[\w./-]*log[\w.-]*:\S": "its lines begin with a file's name; `grep -h` leaves that out",
    r"\{": f"its JSON is not valid; {_USE_THE_FLAG}",
    r"([^,;\t]*[,;\t]){4}": f"it may be a table of separated values; {_USE_THE_FLAG}",
}


def why_refused(text: str, header: str | None, has_given_format: bool) -> str:
    """`text` is the file's first unreadable line without its prefixes, and `header` the `#Fields` that holds for it."""
    if header is not None:
        if missing := missing_fields(header.split()):
            return f"its #Fields line lacks {' and '.join(missing)}"
        return "its lines do not fit its #Fields line, or lack a date, a time, a client or a status"
    if has_given_format:
        return "no line matches --log-format, or none that does has a valid time"
    if (keys := _json_keys(text)) is not None:
        missing = missing_fields(json_paths(keys))
        lacking = f"no known key for {' or '.join(missing)}" if missing else "no readable time, client or status"
        return f"its JSON has {lacking}; {_USE_THE_FLAG}"
    return next((cause for pattern, cause in _OTHER_FILES.items() if re.match(pattern, text)), _USE_THE_FLAG)


def _json_keys(text: str) -> list[str] | None:
    try:
        return list(json.loads(text)) if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None
