"""What a real server adds to every page, and changes on every request."""

import random
import re
from datetime import datetime, timedelta

from tests.support.paper_crawl import prose

_ADVERTISEMENTS = [(prose(f"brand {n}", 1), prose(f"advertisement {n}", 5 + n % 9)) for n in range(40)]


def with_noise(site, seed=0):
    """Wraps any site function, so that its HTML has a clock, a token, a visitor counter and an advertisement.

    The clock moves a few seconds with each request, so two requests in a row mostly show the same minute. The
    advertisement is one of 40, and never the same twice in a row. Responses that are not HTML pass unchanged, and so
    does the attribute `pages`, where the site has it.
    """
    noise = _Noise(seed)

    def noisy(path):
        reply = site(path)
        if not isinstance(reply, tuple):
            return None if reply is None else noise.add_to(reply)
        status, headers, body = reply
        return (status, headers, noise.add_to(body)) if "html" in headers.get("content-type", "") else reply

    if hasattr(site, "pages"):
        noisy.pages = site.pages
    return noisy


class _Noise:
    def __init__(self, seed):
        self._chance = random.Random(f"noise {seed}")
        self._time, self._visitors, self._advertisement = datetime(2026, 3, 14, 9, 52, 7), 9_870, 0

    def add_to(self, page):
        if isinstance(page, bytes):
            # The noise is ASCII, and Latin-1 gives back every byte, so the page keeps its own encoding.
            return self.add_to(page.decode("latin-1")).encode("latin-1")
        top, bottom = self._next()
        start = match.end() if (match := re.search(r"<body[^>]*>", page)) else len(page)
        end = page.rindex("</body>") if "</body>" in page else len(page)
        return page[:start] + top + page[start:end] + bottom + page[end:]

    def _next(self):
        chance = self._chance
        self._time += timedelta(seconds=chance.randint(1, 4))
        self._visitors += chance.randint(1, 3)
        self._advertisement = (self._advertisement + chance.randrange(1, len(_ADVERTISEMENTS))) % len(_ADVERTISEMENTS)
        brand, slogan = _ADVERTISEMENTS[self._advertisement]
        token = f"{chance.getrandbits(128):032x}"
        top = (
            f'<div class="top">{self._time:%d %b %Y, %H:%M:%S}</div>'
            f'<form method="post"><input type="hidden" name="t" value="{token}"><input name="q"></form>'
            f'<div class="box"><a href="http://{brand}.test/offer?click={chance.getrandbits(40)}">'
            f'<img src="http://banners.test/{brand}/300x250.jpg" alt="{brand}">{slogan}</a></div>'
        )
        bottom = (
            f"<p>You are visitor number {self._visitors:,}.</p>"
            f'<script>window.app = {{"t": "{token}", "servedAt": "{self._time.isoformat()}"}};</script>'
        )
        return top, bottom
