"""The shards miss some work, as when links are lost with a task, and the audit of the output finds it."""

from types import SimpleNamespace

import pytest

from raycrawl.cli.commands.control import control
from raycrawl.errors import CrawlError
from raycrawl.store.resume.reader import ResumeReader
from tests.support.jobs import column
from tests.support.server import hang, in_turn, page, response

pytestmark = pytest.mark.cluster


@pytest.fixture
def resume_without_checks(crawl, server, out, monkeypatch):
    """Leave a crawl at its page limit with one check waiting. Resume it, hiding the check from so many loadings."""

    def stop_the_crawl(hit, connection):
        control(str(out), "stop", [], None, None)
        return hang

    # The check is of an image, because a resume would find the check of a link again as it judges the link anew.
    server.add("a.test", {"/": page("/next", f'<img src="{server.url("b.test")}">')})
    server.add("b.test", {"/": in_turn(stop_the_crawl, response(404))})
    settings = {"check_links": True, "limits__max_pages": 1}
    assert crawl(server.url("a.test"), **settings).ended == "stopped"
    assert column(out, "select state from link_checks") == ["waiting"]

    def resume(loadings):
        def load(loader, sources):
            """This runs in each new shard's process, so a file counts the loadings."""
            with (out.parent / "loadings").open("ab", buffering=0) as file:
                file.write(b".")
                if file.tell() <= loadings:
                    ResumeReader.background_requests = lambda reader, done: iter(())
            loader.load(sources)

        monkeypatch.setattr("raycrawl.cluster.driver.load_shards.ShardLoader", SimpleNamespace(load=load))
        return crawl(**settings)

    return resume


def test_a_link_check_that_was_lost_is_made_before_the_run_ends_at_max_pages(resume_without_checks):
    summary = resume_without_checks(loadings=1)
    assert (summary.ended, summary.pages, summary.links_checked, summary.broken_links) == ("max_pages", 1, 1, 1)


def test_work_that_a_rebuild_does_not_find_is_an_error_and_not_an_endless_loop(resume_without_checks):
    with pytest.raises(CrawlError, match="1 URLs are waiting, and no shard takes them up"):
        resume_without_checks(loadings=2)
