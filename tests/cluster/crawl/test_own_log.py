"""A crawl with the default politeness, as nginx saw it."""

import pytest

import raycrawl
from tests.support.jobs import ON_LOOPBACK
from tests.support.logs import figures
from tests.support.nginx import nginx


@pytest.mark.cluster
def test_the_servers_log_shows_no_forbidden_request_and_no_breach(shared_ray, out, tmp_path):
    (site := tmp_path / "site").mkdir()
    names = [f"{kind}{n}.html" for kind in ("open", "private") for n in range(5)]
    for name in ["index.html", *names]:
        (site / name).write_text("".join(f'<a href="{each}">{name}</a>' for each in names))
    (site / "robots.txt").write_text("User-agent: *\nDisallow: /private\nCrawl-delay: 2\n")
    (stricter := tmp_path / "stricter.txt").write_text("User-agent: raycrawl\nDisallow: /open\nCrawl-delay: 30\n")
    with nginx(site, tmp_path) as port:
        raycrawl.crawl(ON_LOOPBACK | {"seeds": [f"http://a.test:{port}/"], "out": out})
    keys = ("requests", "distinct_urls", "forbidden_requests", "crawl_delay_breaches")
    for source in (tmp_path / "access.log", out):
        ours = figures(source, "--robots", site / "robots.txt")["crawlers"]["raycrawl"]
        assert [ours[key] for key in keys] == [8, 8, 0, 0]
        assert ("coverage_pct" in ours, "format_preference" in ours) == (source != out,) * 2
        ours = figures(source, "--robots", stricter)["crawlers"]["raycrawl"]
        assert [ours[key] for key in keys] == [8, 8, 5, 7]
