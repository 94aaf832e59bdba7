"""Job files and `--set` become a job, and each mistake in them is named."""

import pytest

from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import assign, make_job, read_job_file
from tests import job_reference
from tests.support.jobs import ROOT


@pytest.fixture
def load(tmp_path):
    def load_job(content, *assignments):
        path = tmp_path / "job.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = read_job_file(path)
        for assignment in assignments:
            assign(settings, assignment)
        return make_job(settings)

    return load_job


def test_sections_dotted_keys_units_and_set(load):
    job = load(
        "scope: {mode: any, suffixes: [no]}\nlimits.max_time: 1.5h\nlimits:\n  max_pages: 1_000\nstore:\n",
        "fetch.max_bytes=2MiB",
        "limits={max_depth: 0}",
        "network.hosts.a.test=127.0.0.1",
        "store.body=false",
    )
    assert job.scope.suffixes == ["no"]
    assert (job.limits.max_time, job.limits.max_pages, job.limits.max_depth) == (5400, 1000, 0)
    assert (job.fetch.max_bytes, job.store.body, list(job.network.hosts)) == (2**21, False, ["a.test"])
    assert list(load("extract: {a: h1, b: h2}", "extract.a=null").extract) == ["b"]
    assert load("limits: {max_pages: 5}", "limits.max_pages=null") == Job()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(load, encoding):
    assert load("# café\r\norder: bfs\r\n".encode(encoding)).order == "bfs"


def test_a_value_in_another_encoding_is_not_guessed(load):
    with pytest.raises(BadInput, match="line 3 is in another encoding than UTF-8"):
        load("# сайты\nseeds:\n  - пример.test\n".encode("cp1251"))


def test_every_choice_may_be_in_any_case(load):
    choices = """
        {scope.mode: Prefix, order: Larger-Sites, fetch.transport: Requests,
        recrawl: {policy: Uniform, goal: Age, importance: PageRank}}"""
    assert load(choices) == load(choices.lower())
    assert load("scope: {mode: PREFIX}").scope.mode == "prefix"
    assert load("order: Mine:Priority").order == "Mine:Priority"


@pytest.mark.parametrize(
    ("contact", "sent"),
    [
        ("jörg@MÜNCHEN.test", "j%C3%B6rg@xn--mnchen-3ya.test"),
        ("https://пример.test/über.uns?a=%20", "https://xn--e1afmkfd.test/%C3%BCber.uns?a=%20"),
        ("faß.test/bot", "xn--fa-hia.test/bot"),
        ("Jörg <j.mü@a.test>", "J%C3%B6rg <j.m%C3%BC@a.test>"),
        ("https://a.test/@jörg", "https://a.test/@j%C3%B6rg"),
        ("Me@Some.Test", "Me@Some.Test"),
    ],
)
def test_a_contact_is_encoded_for_the_header(load, contact, sent):
    job = load(f"contact: {contact}")
    assert job.user_agent.endswith(f" (+{sent})")
    assert make_job(job.model_dump()) == job


def test_seeds_column_is_a_heading_or_a_number(load):
    assert load("seeds_column: 2") == load("order: blend", "seeds_column=2") == make_job({"seeds_column": 2})
    assert load("seeds_column: Web Site").seeds_column == "Web Site"


def test_a_seed_file_is_found_beside_the_job(load, tmp_path):
    (tmp_path / "seeds.txt").touch()
    assert load("seeds_file: seeds.txt").seeds_file == str(tmp_path / "seeds.txt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("politeness: {dealy: 2}", "unknown job key politeness.dealy; did you mean politeness.delay?"),
        ("max_pages: 2", "did you mean limits.max_pages?"),
        ("limit: {max-pages: 2}", "did you mean limits.max_pages?"),
        ("seed: a.test", "did you mean seeds?"),
        ("politeness: {delay: -1}", "politeness.delay: Input should be greater than or equal to 0"),
        ("politeness: {delay: soon}", "politeness.delay: give seconds"),
        ("fetch.bandwidth: 1,5MB", "fetch.bandwidth: give bytes"),
        ("fetch.bandwidth: 1GB/h", "fetch.bandwidth: give bytes"),
        ("politeness.quiet_hours: {'https://a.test': 9-17}", "give a name such as"),
        ("order: best", "order: give one of blend, opic, bfs"),
        ("scope: any", "scope: should be a section"),
        ("scope: {include: '('}", "not a regular expression"),
        ("scope: {include: 'a{99999999999}'}", "not a regular expression"),
        ("scope: {suffixes: cl}", "works only with scope.mode: any"),
        ('contact: "a\\r\\nX-Evil: 1"', "printable ASCII on one line"),
        ("network: {allow: [lan]}", "network.allow"),
        ("order: bfs\norder: opic", "line 2: the key order is given twice"),
        ("scope:\n\tmode: any", "line 2: .*not tabs"),
        ("order:\xa0bfs\nout: x\n", "line 1 has a no-break space"),
        ("order: bfs".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("seeds_column: 0", "seeds_column: .* number from 1"),
        ("- a.test", "not a job file"),
        ("#" * 2**21, "over 1 MiB"),
    ],
    ids=range(23),
)
def test_a_mistake_is_named(load, content, message):
    with pytest.raises(BadInput, match=message.replace("?", r"\?")):
        load(content)


@pytest.mark.parametrize("path", sorted((ROOT / "jobs").glob("*.yaml")), ids=lambda path: path.name)
def test_the_example_jobs_load(path):
    job = make_job(read_job_file(path))
    assert job.out
    assert job.seeds or job.seeds_file.startswith(str(path.parent))


def test_the_reference_is_that_of_the_models():
    assert job_reference.PAGE.read_text() == job_reference.current_page(), "run `make reference`"
