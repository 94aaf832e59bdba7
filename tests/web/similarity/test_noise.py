import random
from itertools import pairwise

import pytest

from raycrawl.records.content import Noise
from raycrawl.web.similarity.noise import MASK, masked, measure
from tests.support.paper_crawl import prose


def page(content, n):
    chance = random.Random(n)
    return (
        f'<title>T</title><input name=t value="{chance.getrandbits(128):032x}"><p>{content} Now 10:0{n}:00</p>'
        f"<div class=ad>{prose(n, 3 + n)}</div><a href=/next?s={chance.getrandbits(64):x}&amp;page=2>next</a>"
    )


def measured(*versions):
    noise = Noise()
    for old, new in pairwise(versions):
        noise = measure(old, new, noise).noise
    return noise.rules


def test_noise_is_masked_on_other_pages_and_content_is_not():
    rules = measured(*(page("Price 5", n) for n in range(3)))
    assert masked(page("Leaves at 7:15:00, price 7", 8), rules) == (
        f'<title>T</title><input name=t value="{MASK}"><p>Leaves at 7:15:00, price 7 Now {MASK}</p>'
        f"<div class=ad>{MASK}</div><a href=/next?s={MASK}&amp;page=2>next</a>"
    )


def test_one_change_may_be_an_edit():
    assert measured("<p>The price is 5</p>", "<p>The price is 6</p>", "<p>The price is 6</p>") == ()


def test_a_rule_that_has_become_ambiguous_masks_nothing():
    rules = measured(*(f"<ul><li>{prose(n, 5)}</li></ul>" for n in range(3)))
    assert masked("<ul><li>Buy now</li></ul>", rules) == f"<ul><li>{MASK}</li></ul>"
    twice = "<ul><li>A concert</li></ul><ul><li>Buy now</li></ul>"
    assert masked(twice, rules) == twice


def test_an_error_page_is_no_measurement():
    good, error = "<title>Tea</title><p>Tea is good</p>", "<title>Error</title><p>Try later</p>"
    assert measured(good, error, good) == ()


def test_only_a_parameter_that_is_new_each_time_is_minted():
    assert measure(page("", 1), page("", 2), Noise()).minted == {"s"}


@pytest.mark.parametrize("seed", range(30))
def test_any_two_pages_can_be_compared(seed):
    chance = random.Random(seed)
    parts = ["<p>", "</p>", "<", ">", '"', " ", "\\", "(", "7", "12:30", "a1b2c3d4e5f6a7", "word", "é", "\n", "?a="]
    base = chance.choices(parts, k=200)
    versions = ["".join(chance.choice(parts) if chance.random() < 0.05 else part for part in base) for _ in range(4)]
    rules = measured(*versions)
    assert rules
    assert all(len(masked(version, rules).replace(MASK, "")) <= len(version) for version in versions)
