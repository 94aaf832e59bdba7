"""A checkpoint must say just what the journal says, however it is cut into parts, layers and steps."""

import random
import shutil
from itertools import chain

import pytest

from raycrawl.records.decisions import Requeued, SetAside, SitemapNamed, Skipped, WallVerdict
from raycrawl.records.kinds import Kind
from raycrawl.records.links import SitemapEntry
from raycrawl.schedule.partition import PARTITIONS, partition_of_host, partitions_of_shard, shard_of_host
from raycrawl.store.checkpoints.manifest import Manifest, Sources
from raycrawl.store.checkpoints.parts import DamagedCheckpoint, Part, read_part
from raycrawl.store.checkpoints.steps import Step, steps_of
from raycrawl.store.checkpoints.tally import tally_of_journal, tally_of_partitions, total
from raycrawl.store.checkpoints.writer import count_urls, write_layer, write_segment
from raycrawl.store.files.folder import Folder
from raycrawl.store.resume.reader import ResumeReader
from raycrawl.store.tables.merge import commit_merge, plan_merges, write_draft
from raycrawl.store.tables.merge_intents import is_empty_table
from tests.support.jobs import ROOT, begin, job, rows
from tests.support.stored_rows import answer, journal_files, write

HOSTS = [f"h{n}.test" for n in range(5)]
EVERY = range(PARTITIONS)


def write_random_rows(folder, chance, turn):
    def url(name=""):
        return f"http://{chance.choice(HOSTS)}/{name}{chance.randrange(25)}"

    def at():
        return 100 * turn + chance.random()

    def page():
        links, depth = sorted({url() for _ in range(6)}), chance.randint(1, 4)
        return answer(url(), links=links, assets={url("image"): "image"}, at=at(), depth=depth, cash=chance.random())

    wall, sitemap, origin = page(), url("map"), f"http://{HOSTS[turn]}"
    entries = [SitemapEntry(url("listed")), SitemapEntry(url("map"), is_sitemap=True)]
    fetches = [
        wall,
        *(page() for _ in range(8)),
        answer(url(), 404, at=at()),
        answer(url(), 301, links=[url()], at=at()),
    ]
    fetches += [answer(url("image"), 301, links=[url("image")], kind=Kind.LINK_CHECK, at=at(), via=url())]
    fetches += [answer(sitemap, kind=Kind.SITEMAP, via=origin, at=at())._replace(entries=entries)]
    # The first seed redirects from host to host, a hop in each turn.
    fetches += [answer(f"{origin}/", 301, links=[f"http://{HOSTS[turn + 1]}/"], depth=0, hops=turn, at=at())]
    decisions = [Skipped(url(), reason, None, 2) for reason in ("robots", "max_depth", "trap")]
    decisions += [
        Requeued(url(), None, 2, None),
        SitemapNamed(sitemap, origin),
        SetAside(f"{origin}/", "timeout", "late"),
    ]
    write(folder, fetches, [*decisions, WallVerdict(wall.request.url, "confirmed", "a wall", wall.started)])


@pytest.fixture(scope="module")
def crawl_in_turns(tmp_path_factory):
    """The folder, the journal's empty files, and the files that each of three turns added."""
    folder = begin(tmp_path_factory.mktemp("crawl") / "out", [f"http://{HOSTS[0]}/"], scope__mode="any").folder
    empty = {name: size for name, size in journal_files(folder).items() if is_empty_table(name)}
    chance, turns = random.Random(1), []
    for turn in range(3):
        write_random_rows(folder, chance, turn)
        turns.append({name: size for name, size in journal_files(folder).items() if all(name not in t for t in turns)})
    return folder, empty, turns


def loaded(folder, sources, shards=1):
    """All that shards would be loaded with. The counts by which the order `blend` ranks a URL are set apart."""
    settings, state, link_counts = job(order="pagerank"), [], {}
    reader = ResumeReader(folder, sources)
    for step in chain.from_iterable(reader.steps(partitions_of_shard(index, shards)) for index in range(shards)):
        reader.select(step)
        for name, batches in {
            "host": reader.hosts(),
            "done": reader.settled(refused=False),
            "refused": reader.settled(refused=True),
            "seed": reader.seeds_for_scope(settings),
            "landing": reader.landings(),
            "not searched": reader.origins_not_searched(),
            "sitemap done": reader.sitemaps(done=True),
            "sitemap": reader.sitemaps(done=False),
            "check done": reader.background_requests(done=True),
            "check": reader.background_requests(done=False),
        }.items():
            state += [(name, each) for batch in batches for each in batch]
        state += {("vote", vote) for batch in reader.votes() for vote in batch}
        for request in (request for batch, _ in reader.backlog(settings) for request in batch):
            link_counts[request.url] = request.new_origin_links
            state.append(("page", request._replace(cash=round(request.cash, 9), new_origin_links=0)))
    return sorted(state, key=repr), link_counts


@pytest.fixture(scope="module")
def from_journal(crawl_in_turns):
    folder, _, _ = crawl_in_turns
    return loaded(folder, Sources([], journal_files(folder)))


@pytest.fixture(scope="module")
def from_checkpoint(crawl_in_turns):
    """A layer that two shards made of the first turn, a segment of the second, and the files of the third."""
    folder, empty, turns = crawl_in_turns
    first, second = (write_segment(folder, files | empty)[0] for files in turns[:2])
    layer = [part for n in (0, 1) for part in write_layer(folder, Sources([first], empty), partitions_of_shard(n, 2))]
    return Sources([*layer, second], turns[2] | empty)


def test_the_journal_gives_a_shard_what_the_views_show(crawl_in_turns, from_journal):
    (folder, _, _), (state, _) = crawl_in_turns, from_journal
    assert len({name for name, _ in state}) == 12
    open_urls = """
        select url from frontier
        union select url from skipped semi join _sightings using (url) where reason = 'max_depth'"""
    pages = {(request.url,) for name, request in state if name == "page" and request.depth}
    assert pages == set(rows(folder.name, open_urls)) - {(f"http://{host}/",) for host in HOSTS}
    landings = [(request.url, request.trail) for name, request in state if name == "landing"]
    assert landings == [(f"http://{host}/", (f"http://{HOSTS[0]}/",)) for host in HOSTS[1:4]]


def test_shards_load_the_same_from_a_checkpoint_as_from_the_journal(crawl_in_turns, from_journal, from_checkpoint):
    state, link_counts = loaded(crawl_in_turns[0], from_checkpoint, shards=3)
    assert state == from_journal[0]
    assert link_counts == from_journal[1]


def test_a_partition_that_is_read_in_slices_gives_the_same(crawl_in_turns, from_journal, from_checkpoint, monkeypatch):
    (folder, empty, _), (state, _) = crawl_in_turns, from_journal
    monkeypatch.setattr("raycrawl.store.checkpoints.steps._MOST_ROWS", 45)
    monkeypatch.setattr("raycrawl.store.checkpoints.writer.ROW_GROUP", 4)
    layer = write_layer(folder, Sources(from_checkpoint.parts, empty), EVERY)
    sources = Sources(layer, from_checkpoint.files)
    assert max(step.slices for step in ResumeReader(folder, sources).steps(EVERY)) > 1
    assert loaded(folder, sources)[0] == state


def test_the_tallies_of_partitions_add_up_to_that_of_the_journal(crawl_in_turns, from_checkpoint):
    folder, _, _ = crawl_in_turns
    whole = tally_of_journal(folder, 1)
    assert min(whole.stranded, whole.unreachable, whole.totals.sitemaps_waiting, whole.totals.background_waiting) > 0
    assert total(tally_of_partitions(folder, from_checkpoint, partitions_of_shard(n, 3), 1) for n in range(3)) == whole


@pytest.mark.parametrize("name", ["format-1", "format-4-cut", "format-8"])
def test_a_checkpoint_of_an_older_folder_has_its_tally(name, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    files = journal_files(folder := Folder(out))
    empty = {name: size for name, size in files.items() if is_empty_table(name)}
    sources = Sources([write_segment(folder, files)[0]], empty)
    assert tally_of_partitions(folder, sources, EVERY, 2) == tally_of_journal(folder, 2)


def test_a_part_with_any_byte_changed_gives_the_same_rows_or_is_refused(crawl_in_turns, from_checkpoint, out):
    folder, part, chance = crawl_in_turns[0], from_checkpoint.parts[-1], random.Random(2)
    intact, copy = folder.storage.read(part.file("sightings")), Folder(out)
    expected, refusals = [each.to_pylist() for each in read_part(folder, part, "sightings", EVERY)], 0
    (out / "checkpoints").mkdir(parents=True)
    for place in chance.sample(range(len(intact)), 200):
        (out / part.file("sightings")).write_bytes(intact[:place] + bytes([intact[place] ^ 4]) + intact[place + 1 :])
        try:
            assert [each.to_pylist() for each in read_part(copy, part, "sightings", EVERY)] == expected
        except DamagedCheckpoint:
            refusals += 1
    assert refusals > 100
    (out / part.file("sightings")).unlink()
    with pytest.raises(DamagedCheckpoint, match="sightings"):
        list(read_part(copy, part, "sightings", EVERY))


def part(name, rows):
    return Part(name, 0, [rows], [0], {"sightings": 1})


def test_the_manifest_follows_a_merge_and_notices_any_other_change_of_the_journal(out):
    folder = begin(out).folder
    for n in range(4):
        write(folder, [answer(f"http://a.test/{n}")])
    manifest, covered = (
        Manifest.read(folder),
        {name: size for name, size in folder.files("fetches").items() if "test" in name},
    )
    manifest.add_segment(part("a", 1), covered)
    (merge,) = plan_merges(covered)
    manifest.merges = {merge.target: merge.sources}
    manifest.write(folder)
    before = Manifest.read(folder).sources(journal_files(folder))
    assert (before.parts, before.files.keys() & covered.keys()) == ([part("a", 1)], set())
    commit_merge(folder, *write_draft(folder, merge))
    assert Manifest.read(folder).sources(journal_files(folder)) == before
    folder.delete(merge.target)
    with pytest.raises(DamagedCheckpoint, match="has changed"):
        Manifest.read(folder).sources(journal_files(folder))


def test_a_manifest_is_refused_if_it_is_damaged_and_ignored_if_the_job_reads_links_differently(out):
    manifest, path = Manifest.read(folder := begin(out).folder), out / "checkpoints/manifest.json"
    manifest.add_segment(part("a", 17), {})
    manifest.write(folder)
    intact = path.read_text()
    for damaged in ("", "[]", "7", intact[:-9], intact.replace("[17]", "[18]")):
        path.write_text(damaged)
        with pytest.raises(DamagedCheckpoint):
            Manifest.read(folder)
    path.write_text(intact)
    assert Manifest.read(folder) == manifest
    assert Manifest.read(begin(out, scope__mode="list").folder).parts == []


def test_layers_stay_few_and_a_row_is_rewritten_seldom():
    manifest, rewritten, most_layers = Manifest(""), 0, 0
    for number in range(6000):
        manifest.add_segment(part(f"segment {number}", 1), {})
        if parts := manifest.parts_to_combine():
            rewritten += (size := sum(each.rows[0] for each in parts))
            manifest.add_layer([part(f"layer {number}", size)], replaced=parts)
            most_layers = max(most_layers, len(manifest.layers))
    assert (sum(each.rows[0] for each in manifest.parts), most_layers <= 10, rewritten <= 11 * 6000) == (
        6000,
        True,
        True,
    )


def test_steps_cover_the_partitions_and_give_a_large_one_a_step_of_its_own():
    steps = list(steps_of(range(1, 7), [99, 4, 6, 1, 25, 0, 3, 99], urls_in_memory=10))
    assert steps == [Step(range(1, 3)), Step(range(3, 4)), Step(range(4, 5)), Step(range(5, 7))]
    steps = list(steps_of(range(3), [5, 700_000, 5], urls_in_memory=10))
    assert steps == [Step(range(1)), Step(range(1, 2), slices=3), Step(range(2, 3))]
    assert [(each.start, each.stop) for each in steps[1].targets()] == [
        (0, 2**64 // 3),
        (2**64 // 3, 2**65 // 3),
        (2**65 // 3, 2**64),
    ]


@pytest.mark.parametrize("shards", [1, 3, 7, 1000, PARTITIONS])
def test_each_partition_has_one_shard_which_is_that_of_its_hosts(shards):
    assert [each for index in range(shards) for each in partitions_of_shard(index, shards)] == list(EVERY)
    for host in (f"www.h{n}.test" for n in range(300)):
        assert partition_of_host(host) in partitions_of_shard(shard_of_host(host, shards), shards)


def test_the_urls_of_a_file_are_counted_from_its_footer(out):
    folder = begin(out).folder
    write(folder, [answer(f"http://a.test/{n}", links=[f"http://b.test/{m}" for m in range(5)]) for n in range(3)])
    assert [count_urls(folder, name) for name in folder.files("fetches") if "test" in name] == [15]
