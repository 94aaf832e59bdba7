"""The figures of `logs`, on logs that were made to have known answers."""

from ipaddress import ip_address

import numpy as np
import pytest

from tests.support.browser import opened
from tests.support.dns_server import DnsServer
from tests.support.jobs import run
from tests.support.logs import BING, BROWSER, GOOGLE, line

DAY = 86400


def test_the_three_metrics_and_the_counts(study):
    people = [line(0, f"/{n}.html") for n in range(40)] + [line(15 * DAY, f"/{n}.PNG?v=1") for n in range(60)]
    google = [line(n * 30, f"/{n % 20}.html", GOOGLE, status=(200, 304, 301)[n // 30], size=n) for n in range(90)]
    google += [line(DAY, "/0.PNG?v=1", GOOGLE, status=404, size=0, method="HEAD")] * 10
    found = study(people + google)
    own = found["crawlers"]["Googlebot"]
    assert (own["coverage_pct"], own["visits_per_month"]) == pytest.approx((21, 100 / 21 / 15 * 30))
    assert {name: value for name, value in own["format_preference"].items() if value} == pytest.approx(
        {"html": 0.9 / 0.65, "image": 0.1 / 0.35}
    )
    assert (own["requests_pct"], own["bytes_pct"]) == pytest.approx((50, 100 * 4005 / 104_005))
    assert own["statuses"] == {"2xx": 30, "304": 30, "3xx": 30, "4xx": 10, "5xx": 0, "other": 0}
    assert own["methods"] == {"GET": 90, "HEAD": 10}
    assert [own["sizes"][key] for key in ("mean", "median", "mean_200", "median_200")] == [40.05, 39.5, 14.5, 14.5]
    assert [own["gaps"][key] for key in ("count", "least", "median", "most")] == [99, 0, 30, DAY - 89 * 30]
    assert {"urls": 0.01, "requests": 0.1} in own["concentration"]


@pytest.mark.parametrize(("slope", "alpha"), [(0.7, 1.2), (1.3, 2.0)])
def test_a_zipf_slope_a_pareto_tail_and_a_period_come_back(slope, alpha, study):
    rng, count = np.random.default_rng(1), 40_000
    chances = np.arange(1, 5001) ** -slope
    pages, sizes = rng.choice(5000, count, p=chances / chances.sum()), rng.lognormal(9, 1, count)
    sizes = np.where(sizes < 30_000, sizes, 30_000 * (1 + rng.pareto(alpha, count))).astype(int)
    times = rng.uniform(0, 14 * DAY, count)
    lines = [line(at, f"/{page}", GOOGLE, size=size) for at, page, size in zip(times, pages, sizes, strict=True)]
    visits = np.arange(0, 14 * DAY, 8400) + rng.normal(100, 20, 144)
    lines += [line(at, "/", BING) for at in [*visits, *times[:150]]]
    google, bing = study(lines)["crawlers"].values()
    assert google["zipf_slope"] == pytest.approx(slope, abs=0.03)
    assert google["sizes"]["pareto"]["alpha"] == pytest.approx(alpha, rel=0.06)
    assert google["sizes"]["lognormal"] == pytest.approx({"mu": 9, "sigma": 1}, abs=0.06)
    assert google["periods"] == []
    assert bing["periods"] == [{"address": "192.0.2.1", "seconds": [pytest.approx(8400, rel=0.002)]}]


def test_names_come_from_the_user_the_list_and_the_agent_itself(study):
    agents = [
        GOOGLE,
        "Googlebot-Image/1.0",
        "Mozilla/5.0 (compatible; YandexBot/3.0; +http://yandex.com/bots)",
        "raycrawl/0.1 (+me@some.test)",
        "Mozilla/5.0 (compatible; Unheard/1.0)",
        "Mozilla/5.0 AppleWebKit/537 Zorblebot/2",
        "Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/90",
        "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1)",
        "Opera/9.80 (compatible; MSIE 9.0; Windows NT 6.1)",
        "Mozilla/5.0 (Linux; Android 10) Chrome/90 SogouMobileBrowser/5.28",
        "our-monitor 3",
    ]
    lines = [line(agent=agent) for agent in agents] + [line(address=each) for each in ("2001:db8::7", "10.1.2.3")]
    found = study(lines, "--agent", "Monitor=^OUR-", "--range", "Office=10.0.0.0/8,2001:db8::/32")
    assert {name: (crawler["named_by"], crawler["requests"]) for name, crawler in found["crawlers"].items()} == {
        **dict.fromkeys(["Googlebot", "Googlebot-Image", "YandexBot", "raycrawl"], ("list", 1)),
        **dict.fromkeys(["Unheard", "Zorblebot"], ("itself", 1)),
        "Monitor": ("pattern", 1),
        "Office": ("range", 2),
    }


def test_clients_that_act_like_robots_are_listed_with_the_evidence(study):
    times = np.random.default_rng(0).uniform(0, 3 * DAY, 30)
    lines = [line(at, path) for at in times for path in ("/page", "/logo.png")]
    lines += [line(at, f"/{at}/", address="192.0.2.2") for at in times] + [line(0, "/robots.txt", address="192.0.2.2")]
    lines += [line(at, "/logo.png", address="192.0.2.3") for at in range(0, 3 * DAY, 900)]
    lines += [line(at, "/robots.txt", GOOGLE, "192.0.2.4") for at in times]
    assert [(each["address"], each["evidence"], each["period"]) for each in study(lines)["suspects"]] == [
        ("192.0.2.2", ["reads_robots_txt", "skips_images"], None),
        ("192.0.2.3", ["periodic"], pytest.approx(900, rel=0.002)),
    ]


def test_each_crawler_is_held_to_its_own_group(study):
    robots = (
        "User-agent: Googlebot\nDisallow: /*.pdf$\n\n"
        "User-agent: *\nDisallow: /private/\nAllow: /private/open\nDisallow: /caf\u00e9\nCrawl-delay: 2.5"
    )
    paths = ["/robots.txt", "/private/a", "/%70rivate/b", "/private/open", "/a.pdf", "/a.pdf?x", "/caf%C3%A9"]
    times = [0, 1, 1, 3, 6, 7, 20]  # A gap of 2 s in a log may really have been 2.9 s, so it is no breach.
    agents = (GOOGLE, "Googlebot-Image/1.0", BING, BROWSER)
    found = study(
        [line(at, path, agent) for agent in agents for at, path in zip(times, paths, strict=True)], robots=robots
    )
    keys = ("robots_group", "forbidden_requests", "crawl_delay_breaches")
    assert {name: tuple(map(crawler.get, keys)) for name, crawler in found["crawlers"].items()} == {
        "Googlebot": ("googlebot", 1, 0),
        "Googlebot-Image": ("googlebot", 1, 0),
        "bingbot": ("*", 3, 3),
    }


@pytest.mark.parametrize(
    ("group", "agent", "applies"),
    [
        ("SemrushBot-BA", "Mozilla/5.0 (compatible; SemrushBot-BA; +http://www.semrush.com/bot.html)", True),
        (
            "archive.org_bot",
            "Mozilla/5.0 (compatible; heritrix/3.1.1 +http://archive.org/details/archive.org_bot)",
            True,
        ),
        ("Yandex", "Mozilla/5.0 (compatible; YandexBlogs/0.99; robot; +http://yandex.com/bots)", True),
        ("360Spider/1.0", "Mozilla/5.0 (compatible; 360Spider)", True),
        ("Sogou inst spider", "Sogou web spider/4.0", False),
        ("Twitterbot", "TelegramBot (like TwitterBot)", False),
        ("Google", GOOGLE, False),
    ],
)
def test_a_group_applies_to_the_agents_that_it_names(group, agent, applies, study):
    found = study([line(agent=agent)], robots=f"User-agent: {group}\nDisallow: /")
    (named,) = [*found["crawlers"].values(), *found["programs"]]
    assert named["forbidden_requests"] == applies


def test_a_name_of_the_users_hides_no_forbidden_request(study):
    lines, robots = (
        [line(agent=GOOGLE)] * 2 + [line(agent="Googlebot-Image/1.0")],
        "User-agent: Googlebot-Image\nDisallow: /",
    )
    assert (
        study(lines, "--range", "Google=192.0.2.0/24", robots=robots)["crawlers"]["Google"]["forbidden_requests"] == 1
    )


def test_a_delay_holds_for_each_site(study):
    lines = [f"{site}.test {line(at, agent=BING)}" for site in "ab" for at in (0, 10)]
    assert study(lines, robots="User-agent: *\nCrawl-delay: 10")["crawlers"]["bingbot"]["crawl_delay_breaches"] == 0
    assert study(lines, "--site", "A.test")["requests"] == 2


def test_reverse_dns_is_opt_in_and_must_be_confirmed_forward(study):
    names = {
        "192.0.2.1": "c1.search.test",
        "2001:db8::2": "c2.search.test",
        "192.0.2.3": "c1.search.test",
        "192.0.2.4": "notsearch.test",
        "192.0.2.7": "c7.search.test",
    }
    records = {ip_address(address).reverse_pointer: [name] for address, name in names.items()}
    records |= {name: [address] for address, name in names.items() if address != "192.0.2.3"}
    lines = [line(agent=BING, address=each) for each in [*list(names)[:4], "192.0.2.5", "192.0.2.6"]]
    lines += [line(address="192.0.2.7"), line(address="192.0.2.8")]
    with DnsServer(records) as dns:
        dns.failing = lambda name: name.startswith("6.")
        found = study(lines, "--verify", "--nameserver", dns.address, "--domain", "bingbot=search.test")["crawlers"]
    assert {name: list(crawler["verification"].values())[:3] for name, crawler in found.items()} == {
        "bingbot": [3, 0, 1],
        "bingbot (impostor)": [0, 3, 0],
    }
    assert found["bingbot"]["requests"] == 4
    assert "verification" not in study(lines)["crawlers"]["bingbot"]


def test_markup_and_escape_codes_stay_text(tmp_path):
    nasty = "<script>alert(1)</script><img src=x>\x1b[31m\x9b$\\frac{$"
    lines = [line(n * n, f"/{n % 9}/{nasty}", (nasty, GOOGLE, "x")[n % 3], size=1 + n**2) for n in range(300)]
    (tmp_path / "log").write_text("".join([*lines, line(0, "/robots.txt", nasty), nasty]))
    (tmp_path / "robots.txt").write_text("User-agent: *\nDisallow: /")
    flags = [
        "--robots",
        tmp_path / "robots.txt",
        "--html",
        tmp_path / "r.html",
        "--agent",
        f"{nasty.replace('=', '')}=^x",
    ]
    shown = run("logs", tmp_path / "log", *flags)
    assert shown.returncode == 0
    assert "</script><img src=x>\\x1b[31m\\x9b" in shown.stdout
    assert not {"\x1b", "\x9b"} & set(
        shown.stdout + shown.stderr + run("logs", tmp_path / "log", "--format=json").stdout
    )
    with opened(tmp_path / "r.html", plots=6) as tab:
        assert (
            sum("<script>alert(1)</script><img src=x>" in cell for cell in tab.locator("td").all_text_contents()) >= 3
        )
