"""Recognises stamps: clocks, counters and tokens that a page itself shows to be noise, so they need no measuring.

A text is read as prose with figures in it. A figure is content, such as a price, unless its label shows it to be a
stamp, or it keeps step with the time at which the page was fetched.
"""

import re
from datetime import UTC, datetime

_CONTEXT = 40  # A label is looked for within this many characters of a figure.
_LEEWAY = 150.0  # A clock that shows only minutes may be off by this many seconds.
_CLOCK_LEEWAY = 5  # A clock that shows seconds may be off by this many.

_UNIT = r"(?:second|sec|minute|min|hour|hr|day|week|month|year)s?"
_COUNTED = (
    r"(?:(?:page ?)?view|visit(?:or)?|hit|read(?:er)?|like|follower|click|impression|vue)s?|"
    r"visita(?:nte)?s?|visite(?:ur)?s?|downloads|shares|requests|plays|besucher|aufrufe|zugriffe|просмотр\w*"
)
_PRESENT = r"(?:people|(?:user|member|guest|visitor)s?)(?: is| are)? (?:online|viewing|watching)"
_NAME = (
    r"(?-i:(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|"
    r"Oct(?:ober)?|(?:Nov|Dec)(?:ember)?|(?:Mon|Fri|Sun)(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|"
    r"Sat(?:urday)?)\b)"
)
_ATOM = rf"(?:(?=[a-f]{{0,16}}\d)[\da-f][\da-f-]{{14,}}+|\d++(?:st\b|nd\b|rd\b|th\b|[kmz]\b| ?[ap]m\b)?|\b{_NAME})"
_FIGURES = re.compile(
    r"(\b(?:just now|yesterday|today|(?:about |over |almost |less than )?"
    rf"(?:(?:an?|a few|\d++) ?(?:{_UNIT}|[smhd])\b,? (?:and )?){{1,4}}ago|(?:(?:is|are) )?\d++ {_PRESENT})\b"
    r"|\b(?:id|token|nonce|session)[:=# ]{1,3}(?=[a-z_-]{0,40}\d)[\w+/=-]{8,}+"
    rf"|{_ATOM}(?:(?:[-:/.+T]| at |,? ?){_ATOM})*+(?: ?(?:{_COUNTED}|{_UNIT}|quer(?:y|ies)|ms|[µμ]s|s)\b)?)",
    re.IGNORECASE,
)
_IS_VOLATILE = re.compile(
    rf"\d:\d\d:\d\d|(?:ago|{_PRESENT}|quer(?:y|ies))$|^(?:just now|yesterday|today|id|token|nonce|session)",
    re.IGNORECASE,
).search
_IS_TIME = re.compile(rf"\d[-:/]\d|\d\.\d+\.\d{{4}}|{_NAME}|\d ?(?:{_UNIT}|ms|[µμ]s|s|[ap]m)$", re.IGNORECASE).search
_LABELS_TIME = re.compile(
    r"\b(?:generated|rendered|served|built|cached|updated|modified|refreshed|retrieved|accessed|loaded|took|elapsed|"
    r"uptime|as of|today is|clock|timestamp|time is|(?:current|server|local|load|response|execution) (?:time|date))"
    r"(?:\W+(?:at|on|in|is|now|time))?\W*$",
    re.IGNORECASE,
).search
_COUNT = re.compile(
    rf"(\d{{1,3}}(?:[,. ]\d{{3}}){{1,5}}|\d{{1,18}}|\d{{1,3}}\.\d\d?(?=[km]))([km]?)(?:st|nd|rd|th)? ?({_COUNTED})?",
    re.IGNORECASE,
).fullmatch
_LABELS_COUNT = re.compile(
    rf"(?:\b(?:{_COUNTED}|request|counter|viewed|visited|accessed|served|uptime|timestamp|copyright)|©)"
    r"(?:\W+(?:number|no|count|today|total|so far))?[\s:=#.(]*$",
    re.IGNORECASE,
).search
_LABELS_PRESENT = re.compile(rf"\b(?:{_PRESENT}|online now)[\s:]*$", re.IGNORECASE).search
_COUNTS = re.compile(rf"\W*(?:total|unique) (?:{_COUNTED})\b", re.IGNORECASE).match
_IS_RATE = re.compile(r"\s*(?:per\b|an?\b|/)").match
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3}){0,3}(?:\.\d+)?").fullmatch
_MINUTES = re.compile(r"(\d\d?):(\d\d)").search
# This matches a time in a timetable. A clock is seldom read on a whole minute, and it gives its hour two digits.
_IS_PLANNED = re.compile(r":\d\d:00(?!\.?\d)|^\d:\d\d:\d\d$").search
_COUNTS_READERS = re.compile(r"view|visit|hit|vue|besucher|aufrufe|zugriffe|просмотр", re.IGNORECASE).search
_IS_PRECISE = re.compile(r"\d:\d|\d\D+\d+\D+\d|\d.*[A-Z].*\d|[A-Z].*\d\D+\d|\ds$|\d ?[mµμ]s$|seconds?$").search
_IS_RECENT = re.compile(r"(?:second|sec|minute|min|hour|hr|day)s? ago$").search
_TIMES = re.compile(r"\d(?:\d?:\d\d:\d\d|\d{9,18})(?:\.\d++)?")
_SECONDS = re.compile(r"\d:(\d\d):(\d\d)").search
_LABELLED_TOKEN = re.compile(
    r"(?:csrf|xsrf|nonce|token|sess(?:ion|id|key)|viewstate|eventvalidation|sectok|form.?key|(?:request|trace).?id)"
    r"""[\w-]{0,20}+["']?\s?[:=]\s?["']?(?=[\w+/=.-]*?\d)(?=[\w+/=.-]*?[a-z])[\w+/=.-]{6,}+""",
    re.IGNORECASE,
)
_LABEL_START = re.compile(r"(?:\b(?:this page|page|was|has been|last|you are)\W+){0,4}$", re.IGNORECASE)
_LABEL_END = re.compile(r"^\W*(?:(?:times|UTC|GMT)\b\W*)?")


def without_tokens(data: str) -> str:
    """The data of scripts and attributes, without the values whose names say that they guard or trace a request."""
    return _LABELLED_TOKEN.sub("", data)


def without_the_time(data: str, at: float) -> str:
    """The data of scripts and attributes, without the times that show `at`, the Unix time of the request."""
    return _TIMES.sub(lambda time: "" if _shows_the_time(time[0], at) else time[0], data)


def without_stamps(text: str, at: float) -> str:
    """The text of a page that was fetched at the Unix time `at`, without its stamps and their labels.

    This is for comparing two URLs, which takes more proof than comparing two versions of one URL. For example, two
    timetables differ in their times, and those are not clocks.
    """
    parts = _FIGURES.split(text)  # Prose and figures alternate, so the figures have the odd indexes.
    for i in range(1, len(parts), 2):
        figure = parts[i]
        left = parts[i - 1][-_CONTEXT:]
        count = _COUNT(figure)
        label = _IS_TIME(figure) and _IS_PRECISE(figure) and _LABELS_TIME(left)
        label = label or (count and (_LABELS_COUNT(left) or _LABELS_PRESENT(left)))
        is_counted = count and _COUNTS_READERS(count[3] or "") and not _IS_RATE(parts[i + 1])
        if label:
            kept = _LABEL_START.sub("", left[: label.start()])
            parts[i - 1] = parts[i - 1].removesuffix(left) + kept
        if label or is_counted or _shows_the_time(figure, at) or _IS_RECENT(figure):
            parts[i], parts[i + 1] = " ", _LABEL_END.sub("", parts[i + 1])
    return " ".join("".join(parts).split())


def _shows_the_time(figure: str, at: float) -> bool:
    """Whether the figure is the Unix time `at` in some time zone. Zones differ by multiples of a quarter hour."""
    if unix := _UNIX_TIME(figure):
        return abs(int(unix[1]) - at) <= _CLOCK_LEEWAY
    clock = not _IS_PLANNED(figure) and _SECONDS(figure)
    return bool(clock and (60 * int(clock[1]) + int(clock[2]) - at + _CLOCK_LEEWAY) % 900 <= 2 * _CLOCK_LEEWAY)


def differ_in_stamps(before: str, after: str, then: float, now: float) -> bool:
    """Whether two versions of one page, fetched at the Unix times `then` and `now`, differ in nothing but stamps."""
    old = _FIGURES.split(before)
    new = _FIGURES.split(after)
    return old[::2] == new[::2] and all(
        _is_stamp(old[i], new[i], new[i - 1][-_CONTEXT:], new[i + 1][:_CONTEXT])
        or _keeps_step(old[i], new[i], then, now)
        for i in range(1, len(old), 2)
        if old[i] != new[i]
    )


def _is_stamp(old: str, new: str, left: str, right: str) -> bool:
    """Whether a changed figure is a stamp, by its form or by the text on its left and right."""
    if _IS_VOLATILE(old) and _IS_VOLATILE(new) and not (_IS_PLANNED(old) and _IS_PLANNED(new)):
        return True
    if _IS_TIME(new) and _LABELS_TIME(left):
        return True
    if not ((first := _COUNT(old)) and (second := _COUNT(new))):
        return False
    is_counted = (second[3] and not _IS_RATE(right)) or _LABELS_COUNT(left) or _COUNTS(right)
    return bool(_LABELS_PRESENT(left) or (is_counted and _amount(second) >= _amount(first)))


def _amount(count: re.Match[str]) -> float:
    if count[2]:
        return float(re.sub(r"[, ]|\.(?=\d{3})", "", count[1])) * (1e3 if count[2] in "kK" else 1e6)
    return float(re.sub(r"\D", "", count[1]))


def _keeps_step(old: str, new: str, then: float, now: float) -> bool:
    """Whether a figure has changed as a clock would between the two fetches.

    That is a time of day that has moved on by the time between them, or a date that was the current one each time, in
    some time zone.
    """
    if (first := _UNIX_TIME(old)) and (second := _UNIX_TIME(new)):
        return max(abs(int(first[1]) - then), abs(int(second[1]) - now)) < 86400
    if (first := _MINUTES(old)) and (second := _MINUTES(new)):
        moved = 3600 * (int(second[1]) - int(first[1])) + 60 * (int(second[2]) - int(first[2]))
        return (moved - (now - then) + _LEEWAY) % (12 * 3600) <= 2 * _LEEWAY
    return _is_the_date(old, then) and _is_the_date(new, now)


def _is_the_date(figure: str, at: float) -> bool:
    parts = {part.lstrip("0") for part in re.findall(r"\d+|[A-Z][a-z]{2}", figure)}
    for day in (datetime.fromtimestamp(at + hours * 3600, UTC) for hours in (-12, 0, 14)):
        weekday, month = day.ctime().split()[:2]
        if parts - {weekday, str(day.year)} in ({str(day.day), month}, {str(day.day), str(day.month)}):
            return True
    return False
