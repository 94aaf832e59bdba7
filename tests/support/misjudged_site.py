"""The site of tests/data/format-4-cut, on which the guesses of format 4 went wrong in every way."""

import random
import re

from tests.support.paper_crawl import html, prose
from tests.support.server import response

STORIES = [f"/story?sid={n:023x}a" for n in range(3)]
VARIANTS = [f"/product/{n}?variant={10**10 + 7919 * (10 * n + k)}" for n in range(6) for k in range(4)]
RATES = [f"/rates?date=2025-01-{day:02}" for day in range(1, 21)]
PHONES = ["/phone/128", "/phone/256"]
PAGES = ["/", *STORIES, *VARIANTS, *RATES, *PHONES, "/challenged", "/refused"]


def misjudged_site(*, has_walls):
    """A server's fallback. It plays port 80 of a.test, as a proxy."""

    def reply(hit, _connection):
        path = hit.path.removeprefix("http://a.test")
        figure = random.Random(path).randrange(100, 999)
        if has_walls and path == "/challenged":
            return response(200, "<title>Just a moment...</title>Checking your browser.")
        if has_walls and path == "/refused":
            return response(403)
        if path == "/":
            return response(200, html("Home", *STORIES, *VARIANTS, RATES[0], *PHONES, "/challenged", "/refused"))
        if path in RATES:
            return response(200, html(f"USD 1.{figure}", *RATES[RATES.index(path) + 1 :][:1]))
        if match := re.fullmatch(r"(/product/\d+)\?.*|(/phone)/\d+", path):
            return response(200, html(f"{prose(match[1] or match[2], 80)} {figure} EUR"))
        return response(200, html(prose(path))) if path in PAGES else response(404)

    return reply
