"""Sites whose pages differ only in numbers, pictures or a parameter. A crawl with the default settings loses none."""

import random
import re
from datetime import date, timedelta

import pytest

from tests.support.finite_sites import with_noise
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose

pytestmark = pytest.mark.parametrize(
    "wrap",
    [pytest.param(lambda site: site, id="plain"), pytest.param(with_noise, id="noisy", marks=pytest.mark.cluster)],
)


def test_products_that_differ_in_numbers(wrap):
    def site(path):
        if match := re.fullmatch(r"/list\?page=(\d+)", path):
            k = int(match[1])
            return html(
                "", *(f"/product/{n}" for n in range(20 * k, 20 * k + 20)), *[f"/list?page={k + 1}"] * (k < 149)
            )
        if match := re.fullmatch(r"/product/(\d+)", path):
            n, chance = int(match[1]), random.Random(path)
            price, stock = chance.randrange(5, 900) / 100, chance.randrange(500)
            return html(
                f"Hex bolt M{3 + n % 20} x {10 + n // 20} mm. Zinc plated steel. Price {price} EUR. In stock: {stock}"
            )
        return None

    pages = PaperCrawl(wrap(site), [ROOT + "/list?page=0"]).pages
    assert sum(path.startswith("/product/") for path in pages) == 3000


def test_tables_of_numbers(wrap):
    """Three years are longer than any run of barren pages that trap control lets through."""

    def site(path):
        if not path.startswith("/rates?date="):
            return None
        day, chance = date.fromisoformat(path[-10:]), random.Random(path)
        rates = "".join(f"<tr><td>{name}<td>{chance.uniform(1, 2):.4f}" for name in ("USD", "GBP", "CHF"))
        following = [f"/rates?date={day + timedelta(1)}"] * (day < date(2027, 12, 31))
        return html(f"Rates on {day}<table>{rates}</table>", *following)

    assert len(PaperCrawl(wrap(site), [ROOT + "/rates?date=2025-01-01"]).pages) == 3 * 365


@pytest.mark.parametrize(
    "content",
    [
        lambda n: f'<img src="/image?url=%2Fphotos%2F{n}.jpg&w=1080">Photo {n} of 800',
        lambda n: f"<script>show({{level: {random.Random(n).randrange(10**6)}}})</script>",
        lambda n: "".join(f"<li>{name} {random.Random(f'{n}{name}').randrange(4)}" for name in "abcdef"),
        lambda n: "".join(f"<i class={random.Random(f'{n} {k}').choice(['free', 'taken'])}></i>" for k in range(30)),
        lambda n: f"Born on {date(1700, 1, 1) + timedelta(random.Random(n).randrange(10**5)):%d %B %Y}",
        lambda n: f"Gold: {1800 + n // 3 + random.Random(n).randrange(9)} USD",
        lambda n: f"<a href=http://{prose(n, 1)}.test/{prose(-n, 1)}>Visit</a>",
    ],
    ids=["pictures that differ in the query", "a script", "small numbers", "classes", "dates", "like years", "links"],
)
def test_a_chain_of_800(wrap, content):
    def site(path):
        n = int(match[1]) if (match := re.fullmatch(r"/photo/(\d+)", path)) else None
        return n and html(content(n), *[f"/photo/{n + 1}"] * (n < 800))

    assert len(PaperCrawl(wrap(site), [ROOT + "/photo/1"]).pages) == 800


def test_a_parameter_that_changes_only_a_price(wrap):
    def site(path):
        if not (match := re.fullmatch(r"/product/(\d+)(?:\?variant=(\d+))?", path)):
            return html("Shop", *(f"/product/{n}" for n in range(40))) if path == "/" else None
        variants = [f"?variant={random.Random(f'{match[1]} {k}').randrange(10**10, 10**11)}" for k in range(6)]
        chance = random.Random(path)
        return html(f"{prose(match[1], 80)} Size {chance.randrange(30, 50)}, {chance.randrange(999)} EUR", *variants)

    assert len(PaperCrawl(wrap(site)).pages) == 281


def test_an_id_that_looks_like_a_session_id(wrap):
    stories = [f"/story?sid={random.Random(n).getrandbits(92):023x}a" for n in range(50)]
    crawl = PaperCrawl(wrap(lambda path: html("News", *stories) if path == "/" else html(prose(path))))
    assert sorted(crawl.pages) == sorted(["/", *stories])
