"""Precision and recall on real manuals. `PAGES_TRIED=2000 pytest -s` prints them for all pages."""

import os
import random
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from raycrawl.records.content import NoiseRule
from raycrawl.web import compiled
from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.similarity.edits import Version, content_key
from raycrawl.web.similarity.near_duplicates import SKETCH, have_near_twins
from raycrawl.web.similarity.sketches import are_near, sketch_of
from tests.support.jobs import MANUALS
from tests.support.paper_crawl import html, prose

PAGES_TRIED = int(os.environ.get("PAGES_TRIED", "50"))


def key(body, url="http://a.test/p", noise=()):
    body = body.encode() if isinstance(body, str) else body
    return content_key(Version(1_800_000_000, None, 0, None, "", None, url, body, "text/html; charset=utf-8"), noise)


def candidates_among(sketches):
    """Return the names of those sketches that have a twin. `sketches` maps names to the sketches of one title."""
    found = have_near_twins(np.zeros(len(sketches), np.uint64), np.frombuffer(b"".join(sketches.values()), SKETCH))
    return [name for name, has_twin in zip(sketches, found, strict=True) if has_twin]


def with_edits(page, chance):
    """A date at the foot, a counter somewhere in the text, or both."""
    date = f"<p>Last updated {chance.randint(1, 28)} {chance.choice(['May', 'July'])} {chance.randint(2001, 2026)}, "
    date += f"{chance.randrange(24):02}:{chance.randrange(60):02} UTC</p>"
    edits = chance.choice([{"date"}, {"counter"}, {"date", "counter"}])
    if "counter" in edits:
        place = chance.choice([match.end() for match in re.finditer(rb"</p>|<body[^>]*>", page)])
        page = page[:place] + b"<p>Viewed %d times</p>" % chance.randrange(10**6) + page[place:]
    return page.replace(b"</body>", date.encode() * ("date" in edits) + b"</body>")


@pytest.mark.parametrize("manual", MANUALS)
def test_edited_copies_are_found_and_no_two_pages_are_merged(manual):
    files = sorted(Path(manual).rglob("*.html"))
    if not files:
        pytest.skip(f"there is no manual in {manual}")
    chance, by_title, bodies = random.Random(1), defaultdict(dict), {}
    files = files[:: len(files) // PAGES_TRIED or 1]
    for number, file in enumerate(files):
        original = file.read_bytes()
        for name, copy in enumerate([original, with_edits(original, chance), with_edits(original, chance)]):
            page, bodies[number, name] = read_page(Source("http://a.test/", copy)), copy
            by_title[page.title][number, name] = sketch_of(page.text)
    by_key = defaultdict(list)
    for number, name in {page for group in by_title.values() for page in candidates_among(group)}:
        by_key[key(bodies[number, name])].append(number)
    marked = sum(len(numbers) - 1 for numbers in by_key.values())
    right = sum(len(numbers) - len(set(numbers)) for numbers in by_key.values())
    print(f"{len(files)} pages: precision {right / marked:.4f}, recall {right / (2 * len(files)):.4f}")
    assert right == marked
    assert right >= 0.9 * 2 * len(files)


def test_short_articles_in_a_long_template_under_one_title():
    template = prose("template", 2000)
    twins = [(n, note) for note in ("", "at 12:30") for n in range(300)]
    pages = twins + [(n, "") for n in range(300, 600)]
    assert (
        candidates_among({(n, note): sketch_of(f"{template} {prose(n, 30)} {note}".encode()) for n, note in pages})
        == twins
    )


def test_the_search_finds_what_a_comparison_of_all_pairs_finds():
    chance, groups, sketches = random.Random(1), [], []
    for group in range(60):
        template = prose(f"template {group}", chance.choice([0, 20, 500]))
        articles = [prose(f"{group % 30} {n}", chance.choice([10, 30])) for n in range(chance.choice([1, 5, 60]))]
        for _ in range(len(articles)):
            groups.append(group)
            sketches.append(
                sketch_of(
                    f"{template} {chance.choice(articles)} {prose(chance.random(), chance.randrange(5))}".encode()
                )
            )
    expected = [
        any(are_near(one, sketches[j]) for j, other_group in enumerate(groups) if other_group == group and j != i)
        for i, (group, one) in enumerate(zip(groups, sketches, strict=True))
    ]
    assert 0.2 < np.mean(expected) < 0.8
    assert have_near_twins(np.array(groups, np.uint64), np.frombuffer(b"".join(sketches), SKETCH)).tolist() == expected


@pytest.mark.parametrize(
    "difference",
    [
        "Price: {} EUR",
        "Leaves at 12:3{}:00",
        "Open on {} May 2026",
        "Rated {} stars",
        "<p class='rating stars-{}'>",
        "Holding: {}00 shares",
        "Built 03/198{}",
        "Extinct {}000 years ago",
        "<svg><rect height={} /></svg>",
        "<script>var tokenPrice={}234.50</script>",
        "<img src='/image?id={}'>",
        "<img data-src=/{}.jpg>",
        "<div style='background: url(/{}.jpg)'></div>",
        "<script>var stock = {};</script>",
        '<script type="application/ld+json">{{"price": {}}}</script>',
        "<meta itemprop=price content={}>",
        "<span data-price={}></span>",
        "<a href=/download?file={}>Download</a>",
    ],
)
def test_whatever_differs_is_content(difference):
    assert key(html(f"{prose(1)} {difference.format(1)}")) != key(html(f"{prose(1)} {difference.format(2)}"))


@pytest.mark.parametrize(
    "noise",
    [
        "Generated at 12:3{}:00",
        "Viewed {} times",
        "<input type=hidden name=csrf_token value=a8f7e6d{}>",
        "<!-- served by node {} -->",
    ],
)
def test_what_a_page_shows_to_be_noise_is_not(noise):
    assert key(html(f"{prose(1)} {noise.format(1)}")) == key(html(f"{prose(1)} {noise.format(2)}"))


def test_measured_noise_and_a_pages_own_url_are_not_content():
    one, other = (html(f"Nothing at /{name}.</p><p class=ad>{prose(name, 4)}") for name in ("one", "other"))
    rules = [NoiseRule("<p class=ad>([^<]*)")]
    assert key(one, "http://a.test/one") != key(other, "http://b.test/other")
    assert key(one, "http://a.test/one", rules) == key(other, "http://b.test/other", rules)


@pytest.mark.skipif(not compiled.IS_BUILT, reason="the sketcher was not compiled")
def test_the_compiled_sketch_is_the_one_defined(monkeypatch):
    chance = random.Random(1)
    texts = [f"-{prose(n, n * 37 % 900)}.".encode() for n in range(100)] + [chance.randbytes(n) for n in range(600)]
    in_compiled_code = list(map(sketch_of, texts))
    monkeypatch.setattr(compiled, "IS_BUILT", False)
    assert in_compiled_code == list(map(sketch_of, texts))


def test_a_short_text_allows_only_a_short_edit():
    assert sketch_of(b"Item 17") is None
    assert not are_near(sketch_of(prose(1, 10).encode()), sketch_of(prose(2, 10).encode()))
