"""`raycrawl status`."""

from raycrawl import completeness
from raycrawl.analysis.report.freshness import in_words
from raycrawl.analysis.status import Status, status_of
from raycrawl.cli.output.formats import print_table, to_json
from raycrawl.cli.output.progress import ending_in_words
from raycrawl.store.files.folder import Folder
from raycrawl.summaries import Freshness, HostLine
from raycrawl.text import printable

_LIMITS = {
    "politeness": "most hosts are resting between requests, so only more hosts would make it faster",
    "servers": "most hosts are being waited for",
    "cpu": "the fetch tasks are busy, so more CPUs would make it faster",
    "dns": "names are slow to resolve, or the resolver is down",
    "network": "our own network is down",
    "storage": "the tasks are waiting for their files to be written",
    "frontier": "it is empty, so the crawl waits for links from the pages under way",
    "recovery": "a shard is being rebuilt",
    "pause": "`raycrawl control DIR resume` goes on",
}


def show(location: str, form: str) -> None:
    status = status_of(Folder(location))
    tables = {"busiest": status.busiest, "failing": status.failing}
    if form == "json":
        print(to_json(status._asdict() | {name: [host._asdict() for host in hosts] for name, hosts in tables.items()}))
        return
    note = "The same command resumes." if status.state == "died" else ""
    if status.ended:
        note = ending_in_words(status.ended, status.left_out)
    changes = [f"{key}={value:g}" for key, value in status.settings.items()]
    changes += [f"politeness.delay={delay:g} for {domain}" for domain, delay in status.delays.items()]
    lines = {
        "state": status.state + (note and f". {note}"),
        "pages": f"{status.pages:,}" + ("" if status.rate is None else f", at {status.rate:,} a second"),
        "waiting": f"{status.waiting:,}",
        "failed": f"{status.failed:,}" if status.failed else "",
        "left out": "; ".join(map(completeness.in_words, status.left_out)),
        "round": f"{status.round:,} of recrawling" * bool(status.round),
        "freshness": _freshness(status),
        "limited by": status.limited_by and f"{status.limited_by}: {_LIMITS[status.limited_by]}",
        "paused": "until `raycrawl control DIR resume`" * (status.paused and status.state != "paused"),
        "blocked": ", ".join(status.blocked),
        "set": ", ".join(changes),
    }
    for label, text in lines.items():
        if text:
            print(f"{label:11} {printable(text)}")
    for name, hosts in tables.items():
        if hosts:
            print()
            print_table([f"{name} hosts", *HostLine._fields[1:]], hosts)


def _freshness(status: Status) -> str:
    if status.freshness is None or status.age is None or status.coverage is None:
        return ""
    return in_words(Freshness(status.freshness, status.age, status.coverage), is_recrawled=status.round > 0)
