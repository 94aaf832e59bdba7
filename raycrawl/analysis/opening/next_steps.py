"""What a user can do next. Each command can be pasted into a shell as it stands."""

import math
import shlex

from raycrawl.analysis.opening.facts import Facts
from raycrawl.analysis.opening.losses import is_abridged
from raycrawl.analysis.presentation.document import LONGEST_TEXT, Block, Bullet, Bullets, counted
from raycrawl.completeness import LeftOut
from raycrawl.records.outcomes import Skip

# For these reasons to leave a URL out, a higher value of a job key fetches it.
_KEYS_TO_RAISE = {
    "max_depth": "limits.max_depth",
    "max_pages_per_host": "limits.max_pages_per_host",
    "max_form_requests": "forms.max_requests",
    "too_large": "fetch.max_bytes",
}
_LARGEST_BODY = 2**30  # This is the most that fetch.max_bytes may be.
_REASONS_TO_RETRY = ("failed", "too_large", "sitemap")
_REASONS_TO_RESUME = ("unreachable", "ignored_parameter")


def next_steps(facts: Facts) -> list[Block]:
    steps = _while_running(facts) if facts.is_running else _to_go_on(facts)
    steps += _to_look(facts)
    return [Bullets(steps)] if steps else []


def _while_running(facts: Facts) -> list[Bullet]:
    if facts.is_paused:
        return [Bullet("Let the crawl go on:", [_command(facts, "control", "resume")])]
    return [Bullet("Follow its progress:", [_command(facts, "status")])]


def _to_go_on(facts: Facts) -> list[Bullet]:
    steps = []
    if facts.has_work_waiting:
        change = "Remove the limit" if facts.limit_reached == "min_yield" else "Raise the limit"
        steps.append(Bullet(f"{change} and go on:" if facts.limit_reached else "Resume the crawl:", [_crawl(facts)]))
    steps += [_remedy(facts, each) for each in facts.coverage["left_out"]]
    if facts.is_round_unfinished:
        steps.append(Bullet("Go on with the recrawl:", [_recrawl(facts)]))
    elif facts.recrawl and (facts.set_aside or facts.failed_revisits):
        steps.append(Bullet("Recrawl again once the cause of the failures is gone:", [_recrawl(facts)]))
    if steps and facts.is_paused:
        steps.insert(0, Bullet("Lift the pause, which also holds later runs:", [_command(facts, "control", "resume")]))
    if not facts.coverage["pages"] and any(group.cause == Skip.ROBOTS for group in facts.skipped):
        steps.append(Bullet("If the site is yours, set fetch.hosts.HOST.own: true to crawl it despite robots.txt."))
    return steps


def _remedy(facts: Facts, left_out: LeftOut) -> Bullet:
    """Give the remedy in words, and also as a command if that needs no choice that only the user can make."""
    reason = left_out["reason"]
    text = f"For the {counted(left_out['urls'], 'URL')} {left_out['why']}, {left_out['remedy']}"
    flags = ["--retry-failed"] if reason in _REASONS_TO_RETRY else []
    if reason in _KEYS_TO_RAISE and (value := facts.setting(key := _KEYS_TO_RAISE[reason])) is not None:
        flags += ["--set", f"{key}={min(max(2 * value, 1), _LARGEST_BODY)}"]
    if flags or reason in _REASONS_TO_RESUME:
        return Bullet(f"{text}:", [_crawl(facts, *flags)])
    return Bullet(f"{text}.")


def _to_look(facts: Facts) -> list[Bullet]:
    steps = []
    if is_abridged(facts.failed):
        query = "select url, reason, detail, via from urls where state = 'failed'"
        steps.append(Bullet("List every URL that failed, with what led to it:", [_query(facts, query)]))
    if is_abridged(facts.set_aside):
        query = "select host, set_aside from hosts where set_aside is not null"
        steps.append(Bullet("List every host that was set aside, with the cause:", [_query(facts, query)]))
    if facts.failed_checks:
        query = "select source, target, error from broken_links"
        steps.append(Bullet("List the broken links, with the pages that have them:", [_query(facts, query)]))
    if url := _lost_url(facts):
        steps.append(Bullet("Ask what became of any URL, and which links led to it:", [_command(facts, "why", url)]))
    if facts.coverage["pages"]:
        steps.append(Bullet("Query the pages:", [_query(facts, "select url, title from pages")]))
    return steps


def _lost_url(facts: Facts) -> str | None:
    groups = (*facts.left_out, *facts.failed, *facts.skipped)
    return next((each.name for group in groups for each in group.examples if len(each.name) <= LONGEST_TEXT), None)


def _crawl(facts: Facts, *flags: str) -> str:
    """Return the command that resumes the crawl. It raises a limit that was reached, or the run would stop at once."""
    if limit := facts.limit_reached:
        flags = (*flags, "--set", f"limits.{limit}={_raised(facts, limit)}")
    return shlex.join(["raycrawl", "crawl", "--out", facts.folder, *flags])


def _raised(facts: Facts, limit: str) -> str:
    """Return a value that reaches the crawl's end if that is in sight, and that doubles the crawl otherwise."""
    if limit == "min_yield":
        return "null"
    coverage = facts.coverage
    used = {"max_pages": coverage["pages"], "max_time": facts.seconds, "max_bytes": facts.bytes}[limit]
    value = 2 * max(used, facts.setting(f"limits.{limit}"), 1)
    if limit == "max_pages" and facts.is_list:
        value = max(value, used + coverage["waiting"])
    elif limit == "max_pages" and coverage["end"]:
        value = max(value, coverage["end"]["high"] or 0)
    unit = 10 ** max(0, math.floor(math.log10(value)) - 1)  # The value is rounded up to two significant digits.
    return str(math.ceil(value / unit) * unit)


def _recrawl(facts: Facts) -> str:
    """A round is resumed only by the command that began it."""
    terms = facts.recrawl or {}
    flags = [] if terms["mode"] == "once" else ["--continuous"]
    if terms["budget"] is not None:
        flags += ["--budget", str(terms["budget"])]
    return _command(facts, "recrawl", *flags)


def _command(facts: Facts, name: str, *arguments: str) -> str:
    return shlex.join(["raycrawl", name, facts.folder, *arguments])


def _query(facts: Facts, query: str) -> str:
    return f'{_command(facts, "sql")} "{query}"'
