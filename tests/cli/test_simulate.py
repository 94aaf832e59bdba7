"""The output of `simulate`, and its messages for bad input."""

import json

import pytest

from tests.support.jobs import run

SMALL = ["--web", "domains=30", "--web", "largest_domain=60"]


@pytest.mark.cluster
def test_policies_in_a_table_and_a_plot(tmp_path):
    policies = ["--policy", "blend", "--policy", "focused budgets=false", "--set", "focus.keywords=chess"]
    done = run("simulate", *SMALL, "--web", "spam_domains=2", *policies, "--plot", tmp_path / "p.svg")
    heading, _, *lines = done.stdout.splitlines()
    assert all(column in heading for column in ("PageRank at 25%", "on topic", "spam", "lower bound"))
    assert [line.split("  ")[0] for line in lines] == ["blend", "focused budgets=false", "oracle"]
    assert "Requests to spam" in (tmp_path / "p.svg").read_text()


def test_more_nodes_help_only_while_the_cpus_are_the_limit(tmp_path):
    (tmp_path / "edges.csv").write_text("".join(f"0,{n}\n" for n in range(1, 400)))
    flags = ["--web", "pages_per_host=10", "--pages-per-cpu", 2, "--policy", "bfs budgets=false", "--format", "json"]
    result = json.loads(run("simulate", tmp_path / "edges.csv", *flags, *[f"--nodes={n}" for n in (1, 2, 50)]).stdout)
    assert (result["pages"], result["starts"]) == (400, [["http://host0.test/n0"]])
    assert [row["seconds"] for row in result["policies"]] == pytest.approx([110, 55, 13], rel=0.15)
    assert result["oracle"][100] == result["policies"][0]["pagerank"][100] == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--policy", "best"], "order: give one of"),
        (["--policy", "focused"], "needs focus.keywords"),
        (["--web", "spam=1"], "the keys are"),
        (["--web", "page_bytes=1MB"], "does not apply to the synthetic web"),
        (["missing.csv"], "cannot read the edge list"),
        ([*SMALL, "--start", "http://elsewhere.test/"], "is not in this web"),
        (["--plot", "p.bmp"], "--plot takes"),
    ],
)
def test_bad_input(arguments, cause):
    done = run("simulate", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True)
