"""`seeds_column` across the runs of a crawl and `control add`."""

from raycrawl.cli.commands.crawl import JobArguments
from raycrawl.config.commands import Overrides
from raycrawl.inputs.job_file import make_job
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.setup import begin_run
from tests.support.jobs import column, run


def test_seeds_column_holds_for_each_list_that_a_crawl_is_given(tmp_path):
    out = str(tmp_path / "out")

    def listed(name):
        (tmp_path / name).write_text(f"website,shop\nwww-{name}.test,shop-{name}.test\n")
        return str(tmp_path / name)

    def begin(job):
        begin_run(check_input(job, print), Overrides())

    (tmp_path / "job.yaml").write_text(f"seeds_file: {listed('a')}\nseeds_column: shop\n")
    begin(JobArguments([str(tmp_path / "job.yaml")], None, out, []).job())
    begin(JobArguments([], None, out, []).job())
    begin(JobArguments([], listed("b"), out, []).job())
    run("control", out, "add", "--seeds", listed("c"))
    run("control", out, "add", "--seeds", listed("d"), "--seeds-column", "website")
    begin(JobArguments([], listed("e"), out, ["seeds_column=null"]).job())
    begin(make_job({"out": out, "seeds_file": listed("f"), "seeds_column": 2}))
    expected = ["shop-a", "shop-b", "shop-c", "shop-f", "www-d", "www-e"]
    assert sorted(column(out, "select url from frontier")) == [f"https://{name}.test/" for name in expected]
