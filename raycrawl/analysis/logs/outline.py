"""The sections of the report on a log, which give its figures as words and tables."""

from collections.abc import Callable, Sequence

from raycrawl.analysis.logs.figures import FORMATS, STATUSES
from raycrawl.analysis.logs.program_kinds import KINDS
from raycrawl.analysis.presentation.document import Block, Section, counted, duration, number, percent, size, table
from raycrawl.store.query.reader import Record

EVERYONE = "all clients"


def sections(figures: Record, most: int, plots: dict[str, list[Block]]) -> list[Section]:
    """Return the sections, with the `most` busiest crawlers in each table. `plots` are keyed by a section's title."""
    crawlers, everyone = figures["crawlers"][:most], figures.get("all_clients")
    subjects = crawlers + ([everyone | {"name": EVERYONE}] if everyone else [])
    parts = {
        "The log": _overview(figures),
        "Crawlers": _crawlers(subjects, len(figures["crawlers"]) - len(crawlers)),
        "Other programs": _programs(figures["programs"], most),
        "robots.txt": _robots_compliance(figures, most),
        "Reverse DNS": _verification(figures["crawlers"], most),
        "Unnamed robots": _suspects(figures, most),
        "Requests": _requests(subjects),
        "Formats": _formats(subjects),
        "Sizes": _sizes(subjects),
        "Popularity": _popularity(subjects),
        "Time": _time(figures, subjects, most),
    }
    return [Section(title, [*plots.get(title, []), *blocks]) for title, blocks in parts.items() if blocks]


def _subject_table(
    subjects: Sequence[Record], headings: str, cells: Callable[[Record], Sequence[object]], caption: str = ""
) -> list[Block]:
    """Return a table with a row for each subject: its name, and then what `cells` gives for it."""
    return table(caption, f"crawler|{headings}", ([subject["name"], *cells(subject)] for subject in subjects))


def _overview(figures: Record) -> list[Block]:
    began, ended = (f"{figures[key]:%Y-%m-%d %H:%M}" for key in ("began", "ended"))
    words = (
        f"{counted(figures['requests'], 'request')} in {duration(figures['days'] * 86400)}, from {began} to {ended} UTC"
    )
    words += f", to {counted(figures['sites'], 'site')}." if figures["sites"] > 1 else "."
    if "all_clients" in figures:
        words += _who_made_them(figures)
    caption = f"{counted(figures['unreadable'], 'line')} could not be read"
    examples = [(each["file"], each["line"], each["text"]) for each in figures["unreadable_examples"]]
    return [words, *_what_is_not_logged(figures), *table(caption, "file|>line|text", examples)]


def _who_made_them(figures: Record) -> str:
    def share(key: str) -> str:
        return percent(sum(each["requests"] for each in figures[key]) / figures["requests"])

    words = f" {counted(len(figures['crawlers']), 'crawler')} made {share('crawlers')} of them"
    if figures["programs"]:
        words += f", and {counted(len(figures['programs']), 'other program')} made {share('programs')}"
    return f"{words}."


def _what_is_not_logged(figures: Record) -> list[Block]:
    """Traefik leaves out the user agent unless it is told otherwise, and IIS leaves out the size."""
    notes: list[Block] = []
    if 2 * (without := figures["requests_without_agent"]) > figures["requests"]:
        notes.append(
            f"{percent(without / figures['requests'])} of the requests have no user agent, so the crawlers among them "
            "cannot be named. Make the server log the User-Agent header."
        )
    if "all_clients" in figures and not figures["all_clients"]["bytes"]:
        notes.append("The log gives no sizes of responses, so every figure in bytes is 0.")
    return notes


def _crawlers(subjects: list[Record], others: int) -> list[Block]:
    """`others` is the number of crawlers that are not among the subjects."""

    def cells(each: Record) -> list[object]:
        return [each["requests"], size(each["bytes"]), each["distinct_urls"], each["visits_per_month"]]

    def shares(each: Record) -> list[object]:
        return [
            *(percent(each.get(key, 100) / 100) for key in ("requests_pct", "bytes_pct", "coverage_pct")),
            each["addresses"],
        ]

    headings = ">requests|>bytes|>URLs|>visits a month"
    if subjects[-1]["name"] != EVERYONE:
        return _subject_table(subjects, headings, cells)
    blocks = _subject_table(
        subjects, f"{headings}|>of requests|>of bytes|>coverage|>addresses", lambda each: cells(each) + shares(each)
    )
    if others:
        blocks.append(f"--format json also has the other {others:,}.")
    return blocks


def _programs(programs: list[Record], most: int) -> list[Block]:
    def cells(each: Record) -> list[object]:
        counts = [each["requests"], size(each["bytes"]), each["distinct_urls"]]
        return [each["name"], KINDS[each["kind"]], *counts, percent(each["requests_pct"] / 100), each["addresses"]]

    headings = "program|kind|>requests|>bytes|>URLs|>of requests|>addresses"
    blocks = table("These are not crawlers, and not browsers", headings, map(cells, programs[:most]))
    if len(programs) > most:
        blocks.append(f"--format json also has the other {len(programs) - most:,}.")
    return blocks


def _robots_compliance(figures: Record, most: int) -> list[Block]:
    checked = [crawler for crawler in figures["crawlers"] if "robots_group" in crawler]
    faulty = [crawler for crawler in checked if crawler["forbidden_requests"] or crawler["crawl_delay_breaches"]]
    faulty.sort(key=lambda crawler: -crawler["forbidden_requests"] - crawler["crawl_delay_breaches"])
    if not checked:
        return []
    words = (
        f"{len(checked) - len(faulty):,} of {counted(len(checked), 'crawler')} kept to its rules and its Crawl-delay."
    )
    if figures["sites"] > 1:
        words += " The one file was applied to every site: choose one with --site."

    def cells(each: Record) -> list[object]:
        keys = ("robots_group", "forbidden_requests", "crawl_delay", "crawl_delay_breaches")
        return [*(each[key] for key in keys), next(iter(each["forbidden_examples"]), "")]

    headings = "group|>forbidden|>Crawl-delay|>breaches|for example"
    return [words, *_subject_table(faulty[:most], headings, cells)]


def _verification(crawlers: list[Record], most: int) -> list[Block]:
    def cells(each: Record) -> list[object]:
        found = each["verification"]
        return [found["verified"], found["false"], found["unchecked"], ", ".join(found["hosts"][:2])]

    checked = [crawler for crawler in crawlers if crawler.get("verification")]
    checked.sort(key=lambda crawler: not (crawler["verification"]["verified"] or crawler["verification"]["false"]))
    return _subject_table(checked[:most], ">verified|>false|>unchecked|confirmed names", cells, "Addresses")


def _suspects(figures: Record, most: int) -> list[Block]:
    def evidence(each: Record) -> str:
        words = {
            "reads_robots_txt": "reads robots.txt",
            "skips_images": f"{each['pages']:,} pages and no image",
            "periodic": f"comes every {duration(each['period'])}",
        }
        return "; ".join(words[sign] for sign in each["evidence"])

    caption = f"{counted(figures.get('suspect_count', 0), 'client')} acted like a robot without saying so"
    rows = (
        [each["address"], each["requests"], evidence(each), each["user_agent"]]
        for each in figures.get("suspects", [])[:most]
    )
    return table(caption, "address|>requests|evidence|user agent", rows)


def _requests(subjects: list[Record]) -> list[Block]:
    def cells(each: Record) -> list[object]:
        methods = [each["methods"].get(method, 0) for method in ("GET", "HEAD", "POST")]
        counts = [*methods, each["requests"] - sum(methods), *map(each["statuses"].get, STATUSES)]
        return [percent(count / each["requests"]) for count in counts]

    return _subject_table(subjects, ">GET|>HEAD|>POST|>other|>2xx|>304|>other 3xx|>4xx|>5xx", cells)


def _formats(subjects: list[Record]) -> list[Block]:
    formats = [name for name in FORMATS if subjects[-1]["formats"][name]]
    headings = "|".join(f">{name}" for name in formats)
    if not formats:
        return []
    shares = _subject_table(
        subjects,
        headings,
        lambda each: [percent(each["formats"][name] / each["requests"]) for name in formats],
        "Share of requests",
    )
    crawlers, caption = [each for each in subjects if "format_preference" in each], "Preference: 1 is as all clients"
    return shares + _subject_table(
        crawlers, headings, lambda each: [f"{each['format_preference'][name]:.2f}" for name in formats], caption
    )


def _sizes(subjects: list[Record]) -> list[Block]:
    def cells(each: Record) -> list[object]:
        sizes = each["sizes"]
        body, tail = sizes["lognormal"] or {}, sizes["pareto"] or {}
        amounts = [sizes["mean"], sizes["median"], sizes["median_200"], tail.get("from_bytes")]
        return [
            *(None if amount is None else size(amount) for amount in amounts),
            tail.get("alpha"),
            body.get("mu"),
            body.get("sigma"),
        ]

    return _subject_table(subjects, ">mean|>median|>median 200|>Pareto tail from|>alpha|>log-normal mu|>sigma", cells)


def _popularity(subjects: list[Record]) -> list[Block]:
    def cells(each: Record) -> list[object]:
        shares = {point["urls"]: point["requests"] for point in each["concentration"]}
        once = each["urls_asked_once"] / each["distinct_urls"] if each["distinct_urls"] else None
        return [
            each["distinct_urls"],
            percent(once),
            each["zipf_slope"],
            percent(shares.get(0.01)),
            percent(shares.get(0.1)),
        ]

    return _subject_table(subjects, ">URLs|>asked for once|>Zipf slope|>requests to the top 1%|>top 10%", cells)


def _time(figures: Record, subjects: list[Record], most: int) -> list[Block]:
    keys, search = ("least", "p10", "median", "p90", "mean"), figures["period_search"]
    caption = "Gaps between requests" if "all_clients" in figures else "Gaps between requests to one host"
    blocks = _subject_table(
        subjects,
        ">least|>10th percentile|>median|>90th|>mean",
        lambda each: [duration(each["gaps"][key]) for key in keys],
        caption,
    )
    periods = [
        [crawler["name"], each["address"], ", ".join(f"{number(seconds)} s" for seconds in each["seconds"])]
        for crawler in figures["crawlers"]
        for each in crawler["periods"]
    ]
    blocks += table("Periods", "crawler|address|periods", periods[:most]) or ["No crawler's address keeps a period."]
    if search["shared_period"]:
        blocks.append(
            f"Most clients come every {number(search['shared_period'])} s: that is the log's own period, and left out."
        )
    if search["examined"] < search["candidates"]:
        blocks.append(
            f"Periods were sought for the {search['examined']:,} most active of {search['candidates']:,} clients."
        )
    return blocks
