"""The answer to whether a crawl is complete."""

from raycrawl import completeness
from raycrawl.analysis.coverage.text import outlook
from raycrawl.analysis.opening.facts import Facts
from raycrawl.analysis.opening.losses import main_cause
from raycrawl.analysis.presentation.document import counted, duration, listed, size

_LIMITS_ON_URLS = ("max_depth", "max_pages_per_host")
_OTHER_ENDINGS = {
    "interrupted": "it was interrupted",
    "stopped": "it was stopped by raycrawl control",
    None: "its last run left no record of its end, as when a run is killed",
}


def verdict(facts: Facts) -> list[str]:
    """Return the answer as one sentence, and then the paragraphs that explain it."""
    paragraphs = [_answer(facts), " ".join(filter(None, [_held(facts), _waiting(facts), _missing(facts)]))]
    if facts.coverage["waiting"] and facts.coverage["pages"] and not facts.is_list:
        paragraphs.append(outlook(facts.coverage))
    return [paragraph for paragraph in (*paragraphs, _last_round(facts)) if paragraph]


def _answer(facts: Facts) -> str:
    if facts.is_running and (facts.has_work_waiting or not facts.recrawl):
        return f"The crawl is not complete yet: it is {'paused' if facts.is_paused else 'still running'}."
    if facts.has_work_waiting:
        return f"The crawl is not complete: {_why_it_stopped(facts)}."
    if not facts.coverage["pages"]:
        return f"No page was fetched{main_cause(facts)}."
    if left_out := facts.coverage["left_out"]:
        limits = [f"limits.{each['reason']}" for each in left_out if each["reason"] in _LIMITS_ON_URLS]
        cause = f" by {listed(limits)}" if len(limits) == len(left_out) else ""
        return f"The crawl is not complete: it ran to its end, but {completeness.headline(left_out)}{cause}."
    return "The crawl is complete: nothing is left to fetch."


def _why_it_stopped(facts: Facts) -> str:
    if limit := facts.limit_reached:
        value = facts.setting(f"limits.{limit}")
        reasons = {
            "max_pages": f"it stopped at its limit of {counted(int(value), 'page')}",
            "max_time": f"it stopped at its time limit of {duration(value)}",
            "max_bytes": f"it stopped at its limit of {size(value)} received",
            "min_yield": f"it stopped when under {100 * value:g}% of its latest pages had new content",
        }
        return f"{reasons[limit]} (limits.{limit})"
    if facts.ending == "budget":
        return "the last recrawl used up its budget"
    if facts.ending in _OTHER_ENDINGS:
        return _OTHER_ENDINGS[facts.ending]
    is_only_checks = facts.checks_waiting and not (facts.coverage["waiting"] or facts.sitemaps_waiting)
    return "some link checks could not be made" if is_only_checks else "some requests are still to be made"


def _held(facts: Facts) -> str:
    if not (pages := facts.coverage["pages"]):
        return "It holds no page so far." if facts.has_work_waiting or facts.is_running else ""
    held = f"It holds {counted(pages, 'page')} from {counted(facts.hosts, 'host')}."
    return f"{held} It fetches a list of URLs, and follows no links." if facts.is_list else held


def _waiting(facts: Facts) -> str:
    counts = {"URL": facts.coverage["waiting"], "sitemap": facts.sitemaps_waiting, "link check": facts.checks_waiting}
    sentences = []
    if parts := [counted(count, noun) for noun, count in counts.items() if count]:
        sentences.append(f"{listed(parts)} {'is' if sum(counts.values()) == 1 else 'are'} still waiting.")
    if facts.is_running:
        sentences.append("These figures lack the latest requests, which are not written to the folder yet.")
    if facts.lacks_seeds:
        sentences.append("Its list of seeds has not been stored in full, so not all of them are counted.")
    return " ".join(sentences)


def _missing(facts: Facts) -> str:
    """Say what the answer alone would hide: that more is missing, or that a complete crawl has URLs without a page."""
    if not facts.coverage["pages"]:
        return ""
    if left_out := facts.coverage["left_out"]:
        if facts.has_work_waiting or facts.is_running:
            return f"Another {completeness.headline(left_out)}."
        return "" if facts.is_list else "What was left out may link to more pages, which the crawl has not seen."
    if failed := facts.coverage["failed"]:
        return f"{counted(failed, 'URL')} failed, but only because there is no page there."
    return ""


def _last_round(facts: Facts) -> str:
    if not (counts := facts.last_round):
        return ""
    changes = {"changed": counts.updated, "new": counts.created, "deleted": counts.deleted}
    found = listed([counted(pages, f"{change} page") for change, pages in changes.items() if pages]) or "no change"
    work = f"made {counted(counts.requests, 'request')}"
    if counts.failed:
        work += f", of which {counts.failed:,} failed,"
    if not facts.is_round_unfinished:
        hosts = sum(group.size for group in facts.set_aside) if facts.recrawl else 0
        gave_up = f" It gave up on {counted(hosts, 'host')}, where it may have missed changes." if hosts else ""
        return f"The last recrawl (round {counts.round:,}) {work} and found {found}.{gave_up}"
    state = "is under way" if facts.is_running else "was stopped"
    return f"A recrawl (round {counts.round:,}) {state}. So far it has {work} and found {found}."
