"""`raycrawl status`: print how a crawl stands, whether or not it is running. analysis/status.py finds that out."""

from raycrawl import completeness
from raycrawl.analysis.report import freshness
from raycrawl.analysis.status import Status, status_of
from raycrawl.cli.options import FolderArgument, Format, FormatOption
from raycrawl.cli.output.formats import print_table, to_json
from raycrawl.cli.output.progress import RECRAWL_ENDINGS, ending_in_words, render_errors_in_words
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History
from raycrawl.summaries import Bottleneck, Freshness, HostLine
from raycrawl.text import printable

BOTTLENECKS: dict[Bottleneck, str] = {
    "politeness": "most hosts are resting between requests, so only more hosts would make it faster",
    "servers": "most hosts are being waited for",
    "cpu": "the fetch tasks are busy, so more CPUs would make it faster",
    "dns": "names are slow to resolve, or the resolver is down",
    "network": "our own network is down",
    "bandwidth": "the crawl is held to the bandwidth that its job allows",
    "storage": "the tasks are waiting for their files to be written",
    "frontier": "it is empty, so the crawl waits for links from the pages under way",
    "recovery": "a shard is being rebuilt",
    "pause": "`raycrawl control DIR resume` goes on",
}


def main(folder: FolderArgument, form: FormatOption = Format.TABLE) -> None:
    crawl = Folder(folder)
    status = status_of(crawl)
    tables = {"busiest": status.busiest, "failing": status.failing}
    if form is Format.JSON:
        print(to_json(status._asdict() | {name: [host._asdict() for host in hosts] for name, hosts in tables.items()}))
        return
    for label, text in ({"state": state_in_words(status, crawl)} | _lines(status)).items():
        if text:
            print(f"{label:11} {printable(text)}")
    for name, hosts in tables.items():
        if hosts:
            print()
            print_table([f"{name} hosts" if field == "host" else field for field in HostLine._fields], hosts)


def _lines(status: Status) -> dict[str, str]:
    """Return the text for each label. A text is empty where there is nothing to say."""
    settings = [f"{key}={value:g}" for key, value in status.settings.items()]
    settings += [f"politeness.delay={delay:g} for {domain}" for domain, delay in status.delays.items()]
    return {
        "pages": f"{status.pages:,}" + ("" if status.rate is None else f", at {status.rate:,} a second"),
        "rendered": f"{status.rendered:,}" if status.rendered else "",
        "waiting": f"{status.waiting:,}",
        "failed": f"{status.failed:,}" if status.failed else "",
        "left out": "; ".join(map(completeness.in_words, status.left_out)),
        "unrendered": "; ".join(render_errors_in_words(status.render_errors)),
        "round": f"{status.round:,} of recrawling" if status.round else "",
        "freshness": _freshness(status),
        "limited by": f"{status.limited_by}: {BOTTLENECKS[status.limited_by]}" if status.limited_by else "",
        "paused": "until `raycrawl control DIR resume`" if status.paused and status.state != "paused" else "",
        "blocked": ", ".join(status.blocked),
        "set": ", ".join(settings),
    }


def state_in_words(status: Status, crawl: Folder) -> str:
    """A run's end is told in the words of its own closing summary."""
    if not status.ended:
        return "died. The same command resumes." if status.state == "died" else status.state
    if status.round and History(crawl, is_fixed=True).is_recrawling():
        return f"{status.state}. {RECRAWL_ENDINGS[status.ended]}"
    is_list = crawl.require_crawl().get("job", {}).get("scope", {}).get("mode") == "list"
    return f"{status.state}. {ending_in_words(status.ended, status.left_out, is_list=is_list)}"


def _freshness(status: Status) -> str:
    if status.freshness is None or status.age is None or status.coverage is None:
        return ""
    return freshness.in_words(Freshness(status.freshness, status.age, status.coverage), is_recrawled=status.round > 0)
