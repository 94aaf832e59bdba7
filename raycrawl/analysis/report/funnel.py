"""The funnel, which leads from the links that were found to the HTML pages that are held, and names every loss."""

from importlib.resources import files

from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

# These steps count URLs. The four steps before them, which `funnel_of` names, count links.
_STEPS_OF_URLS = ("admitted", "tried", "dns", "robots", "connected", "response", "ok", "html")


def funnel_of(snapshot: Snapshot) -> tuple[list[Record], dict[str, int]]:
    """Return the steps, and the number of links found for each source, such as pages or sitemaps.

    Each step's count is that of the step before it, less what was lost at this step.
    """
    snapshot.define(files(__package__) / "sql/funnel.sql")
    sources, fates = snapshot.records("from _link_counts order by found desc, source"), snapshot.records("from _fates")
    found, invalid, distinct = (sum(source[key] for source in sources) for key in ("found", "invalid", "links"))
    urls = snapshot.value("select count(*) from _nodes")
    steps = [
        _step("found", found),
        _step("valid", found - invalid, not_http=invalid),
        _step("distinct", distinct, repeated_on_page=found - invalid - distinct),
        _step("new", urls, seen_before=distinct - urls),
    ]
    for name in _STEPS_OF_URLS:
        lost = {fate["cause"]: fate["urls"] for fate in fates if fate["step"] == name}
        fates = [fate for fate in fates if fate["step"] != name]
        steps.append(_step(name, sum(fate["urls"] for fate in fates), **lost))
    return steps, {source["source"]: source["found"] for source in sources if source["found"]}


def _step(name: str, count: int, /, **lost: int) -> Record:
    return {"step": name, "count": count, "lost": {cause: number for cause, number in lost.items() if number}}
