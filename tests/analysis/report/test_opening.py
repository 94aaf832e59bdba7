"""The opening that `report` and `coverage` share, for each way in which a crawl can stand."""

import json
import shlex

import pytest

from raycrawl.analysis.coverage.coverage import USUAL_MULTIPLES, Coverage
from raycrawl.analysis.opening.facts import Example, Group, activity_of, facts_of
from raycrawl.analysis.opening.sections import opening
from raycrawl.analysis.presentation.document import Bullets
from raycrawl.cli.commands.crawl import JobArguments
from raycrawl.completeness import explained
from raycrawl.records.decisions import RoundBegan, RunEnded, SetAside, Skipped
from raycrawl.records.fetches import Result
from raycrawl.records.outcomes import Outcome
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.query.history import RoundCounts
from raycrawl.store.query.snapshot import MEMORY, Snapshot
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import DecisionWriter, Writer
from tests.support.jobs import begin, run
from tests.support.stored_rows import answer

HOME = "http://a.test/"
QUOTED = HOME + "it's;$(x)"


def store(started, answers, decisions, round=0):
    fetches = Writer(started.folder, f"fetches/{started.number}", FETCHES)
    for number, fetch in enumerate(answers):
        row = fetch_row(fetch, f"{started.number}-{number}", started.number, final=True, keep_body=False, round=round)
        fetches.add(row)
    fetches.flush()
    writer = DecisionWriter(started.folder, started.number, "test")
    writer.record(decisions)
    writer.flush()


def read(folder):
    activity, snapshot = activity_of(folder), Snapshot(folder, MEMORY)
    return facts_of(snapshot, Coverage(snapshot).describe(USUAL_MULTIPLES, []), activity)


def said(facts):
    """Return the answer, the text of each section by its title, and the commands."""
    sections = opening(facts)
    lines = [
        line for block in sections[-1].blocks if isinstance(block, Bullets) for b in block.items for line in b.lines
    ]
    return sections[0].blocks[0].text, {section.title: str(section.blocks) for section in sections}, lines


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A crawl that stopped at its limit of two pages, with a loss of each kind."""
    started = begin(tmp_path_factory.mktemp("opening") / "my out", [HOME], limits__max_pages=2, limits__max_depth=1)
    gone = [f"{HOME}gone{n}" for n in range(5)]
    links = [*gone, *(HOME + path for path in ("2", "3", "error", "secret", "slow")), "http://www.a.test/"]
    answers = [answer(HOME, links=links, depth=0), answer(HOME + "2", links=[QUOTED]), answer(HOME + "error", 500)]
    answers += [answer(url, 404) for url in gone]
    answers.append(answer(HOME + "slow")._replace(result=Result(Outcome.TIMEOUT, error="no answer\x1b[2J")))
    decisions = [Skipped(HOME + "secret", "robots", depth=1), Skipped(QUOTED, "max_depth", depth=2)]
    decisions += [SetAside("http://www.a.test/", "tls_error", "expired"), RunEnded("max_pages", 1, 70.0)]
    store(started, answers, decisions)
    return read(started.folder)


def changed(facts, limits=None, coverage=None, **fields):
    settings = facts.settings | {"limits": limits or {}}
    return facts._replace(settings=settings, coverage=facts.coverage | (coverage or {}), **fields)


@pytest.fixture(scope="module")
def complete(stopped):
    nothing = {"waiting": 0, "failed": 0, "left_out": [], "outlook": "nothing_left"}
    groups = dict.fromkeys(("failed", "left_out", "skipped", "set_aside"), ())
    return changed(stopped, None, nothing, ending="finished", crawl_ending="finished", **groups)


def test_each_loss_is_named_with_its_examples(stopped):
    text = run("coverage", stopped.folder).stdout
    assert text.startswith(
        "Is the crawl complete?\n======================\n"
        "The crawl is not complete: it stopped at its limit of 2 pages (limits.max_pages).\n\n"
        "It holds 2 pages from 1 host. 1 URL is still waiting. Another 4 URLs were left out.\n"
    )
    for lines in (
        f"- 1 URL too many links away from a seed:\n    {QUOTED}\n",
        f"not counted as missing:\n- 1 URL forbidden by robots.txt:\n    {HOME}secret\n",
        f"- 5 URLs answered HTTP 404 (Not Found), such as:\n    {HOME}gone0\n    {HOME}gone1\n    {HOME}gone2\n- ",
        f"- 1 URL timed out:\n    {HOME}slow (no answer\\x1b[2J)\n",
        "- 1 host had a TLS or certificate error:\n    http://www.a.test (expired)\n",
    ):
        assert lines in text


def test_the_commands_survive_the_shell_and_get_past_the_limit(stopped):
    commands = [shlex.split(line) for line in said(stopped)[2]]
    assert ["raycrawl", "why", stopped.folder, QUOTED] in commands
    resume, lift = ["raycrawl", "crawl", "--out", stopped.folder], ["--set", "limits.max_pages=4"]
    assert [command for command in commands if command[1] == "crawl"] == [
        [*resume, *lift],
        [*resume, "--retry-failed", *lift],
        [*resume, "--set", "limits.max_depth=2", *lift],
        [*resume, *lift],
    ]
    (listing,) = (command for command in commands if "failed" in command[-1])
    assert len(json.loads(run(*listing[1:], "--format=json").stdout)) == 7


@pytest.mark.parametrize(
    ("limit", "value", "words", "raised"),
    [
        ("max_time", 60.0, "at its time limit of 60 s", 140),
        ("max_bytes", 5_000_000, "at its limit of 5 MB received", 10_000_000),
        ("min_yield", 0.1, "when under 10% of its latest pages had new content", None),
    ],
)
def test_each_limit_is_named_and_raised(stopped, limit, value, words, raised):
    answer, _, commands = said(changed(stopped, {limit: value}, ending=limit, crawl_ending=limit))
    assert answer == f"The crawl is not complete: it stopped {words} (limits.{limit})."
    job = JobArguments([], None, stopped.folder, shlex.split(commands[0])[-1:]).job()
    assert getattr(job.limits, limit) == raised


@pytest.mark.parametrize(
    ("fields", "words", "command"),
    [
        ({"ending": "interrupted"}, ": it was interrupted.", "crawl --out out"),
        ({"ending": "stopped"}, ": it was stopped by raycrawl control.", "crawl --out out"),
        ({"ending": None}, ": its last run left no record of its end, as when a run is killed.", "crawl --out out"),
        ({"ending": "finished"}, ": some requests are still to be made.", "crawl --out out"),
        ({"ending": "stopped", "is_paused": True}, ": it was stopped by raycrawl control.", "control out resume"),
        ({"ending": None, "is_running": True}, " yet: it is still running.", "status out"),
        ({"ending": None, "is_running": True, "is_paused": True}, " yet: it is paused.", "control out resume"),
    ],
)
def test_a_crawl_that_no_limit_stopped(stopped, fields, words, command):
    answer, _, commands = said(changed(stopped, folder="out", **fields))
    assert (answer, commands[0]) == (f"The crawl is not complete{words}", f"raycrawl {command}")


def test_a_complete_crawl_has_no_section_on_losses(complete):
    answer, sections, _ = said(complete)
    assert answer == "The crawl is complete: nothing is left to fetch."
    assert list(sections) == ["Is the crawl complete?", "What to do next"]
    assert said(changed(complete, {"max_pages": 2}, ending="max_pages"))[0] == answer


@pytest.mark.parametrize(
    "change",
    [
        {"checks_waiting": 1},
        {"sitemaps_waiting": 1},
        {"lacks_seeds": True},
        {"is_running": True, "ending": None},
        {"coverage": {"left_out": explained({"trap": 1})}},
    ],
)
def test_no_waiting_url_does_not_make_a_crawl_complete(complete, change):
    assert said(changed(complete, **change))[0].startswith("The crawl is not complete")


def test_a_limit_on_urls_is_named_only_if_nothing_else_left_any_out(complete):
    for left_out, end in (({"max_depth": 3}, " by limits.max_depth."), ({"max_depth": 2, "trap": 1}, ".")):
        answer, _, _ = said(changed(complete, None, {"left_out": explained(left_out)}))
        assert answer.endswith(f"but 3 URLs were left out{end}")


@pytest.mark.parametrize(
    ("field", "cause", "status", "words"),
    [
        ("skipped", "robots", None, "robots.txt forbids it"),
        ("set_aside", "dns_not_found", None, f"{HOME} could not be found in DNS"),
        ("failed", "http_error", 404, f"{HOME} answered HTTP 404 (Not Found)"),
        ("failed", "http_error", 599, f"{HOME} answered HTTP 599"),
    ],
)
def test_a_crawl_without_a_page_names_the_cause(complete, field, cause, status, words):
    facts = changed(complete, None, {"pages": 0}, **{field: [Group(cause, status, 1, [Example(HOME, None)])]})
    assert said(facts)[0] == f"No page was fetched: {words}."


def test_an_unfinished_round_is_resumed_by_its_own_command(complete):
    counts = RoundCounts(3, 10, 8, 0, 0, 2, 0)
    facts = changed(complete, ending="interrupted", recrawl={"mode": "once", "budget": 50}, last_round=counts)
    _, sections, commands = said(facts)
    assert (
        "was stopped. So far it has made 10 requests and found 2 changed pages." in sections["Is the crawl complete?"]
    )
    assert shlex.split(commands[0]) == ["raycrawl", "recrawl", facts.folder, "--budget", "50"]


def test_a_recrawl_that_could_not_revisit_says_so(out):
    other = "http://www.a.test/"
    store(begin(out, [HOME]), [answer(HOME, links=[other], depth=0), answer(other)], [RunEnded("finished", 1, 1.0)])
    again = begin(out, [HOME])
    decisions = [RoundBegan("once", 1, None), SetAside(other, "timeout", "slow"), RunEnded("hosts_set_aside", 1, 1.0)]
    store(again, [answer(HOME, 503, at=9.0, depth=0)], decisions, round=1)
    _, sections, commands = said(read(again.folder))
    assert "It gave up on 1 host, where it may have missed changes." in sections["Is the crawl complete?"]
    assert "1 host timed out" in sections["What failed"]
    assert "1 page could not be revisited" in sections["What failed"]
    assert commands[0] == f"raycrawl recrawl {out}"


def test_a_crawl_that_holds_its_folder_is_running(out):
    with FolderClaim(begin(out, [HOME]).folder, print):
        verdict = json.loads(run("coverage", out, "--format=json").stdout)["verdict"]
    assert verdict.startswith(
        "The crawl is not complete yet: it is still running. It holds no page so far. 1 URL is still waiting."
    )
