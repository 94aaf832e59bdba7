"""A catalogue whose records can be reached only through a form with a search box and three menus."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass
from html import escape
from urllib.parse import parse_qsl, urlencode

from tests.support.paper_crawl import prose

PAGE_SIZE = 10
TOPICS = "art law music nature people places science sport trade travel".split()
KINDS = "book film map note photo".split()
LABELS = "Added by the editor. Print this entry, report an error, or view its history."
ORDERS = ["id", "newest", "title"]
STOP_WORDS = frozenset("a an and are as be by for in is it of on or that the this to with".split())


def made_up_texts(count):
    """A few words are in many of the texts, and most are rare."""
    words, rng = ["the", "of", "and", "notes", *prose("all", 596).split()], random.Random(1)
    return [" ".join(rng.choices(words, [1 / (rank + 2) for rank in range(600)], k=20)) for _ in range(count)]


@dataclass
class SearchSite:
    """It is a site for `PaperCrawl`. The menu `view` only sorts, and its name does not say so."""

    texts: list
    cap: int | None = None
    allows_empty: bool = True
    has_any: bool = True
    pager: str | None = "next"  # This is `next`, `numbers`, `endless` or None.
    has_links: bool = True
    has_box: bool = True
    needs_topic: bool = False
    ignores_stop_words: bool = False
    has_suggestions: bool = False  # Each result page links to a few records by chance.
    action: str = "/search"

    def __post_init__(self):
        rng, self.queries, self.shown, self._index = random.Random(2), [], set(), defaultdict(set)
        self._chance = random.Random(3)
        for number, text in enumerate(self.texts):
            topic, kind = rng.choices(TOPICS, range(12, 2, -1))[0], rng.choices(KINDS, range(7, 2, -1))[0]
            for term in (*re.findall(r"\w+", text.lower()), ("topic", topic), ("kind", kind)):
                self._index[term].add(number)

    def __call__(self, path):
        path, _, query = path.partition("?")
        if path == "/":
            return self._page("<p>Welcome to the catalogue. Search for a word, or choose a topic.")
        if path == "/about":
            return self._page("<p>This is a collection of notes that people have written over the years.")
        if path.endswith("/search"):
            self.queries.append(dict(parse_qsl(query, keep_blank_values=True)))
            suggested = self._chance.sample(range(30), 4) if self.has_suggestions else ()
            return self._results(self.queries[-1]) + "".join(map(self._item, suggested))
        if found := re.search(r"/record/(\d+)$", path):
            return self._page(f"<h1>Record {found[1]}</h1><p>{escape(self.texts[int(found[1])])}<p>{LABELS}")
        return None

    def _results(self, query):
        terms = re.findall(r"\w+", query.get("q", "").lower())
        terms = [term for term in terms if not (self.ignores_stop_words and term in STOP_WORDS)]
        if self.needs_topic and not query.get("topic"):
            return self._page("<p>Please choose a topic.")
        if not (terms or self.allows_empty):
            return self._page("<p>Please enter a word.")
        terms += [(name, query[name]) for name in ("topic", "kind") if query.get(name)]
        matches = set.intersection(*(self._index[term] for term in terms)) if terms else range(len(self.texts))
        order = {"newest": lambda number: -number, "title": self.texts.__getitem__}.get(query.get("view"))
        matches, page = sorted(matches, key=order)[: self.cap], int(query.get("page", 1))
        if not matches:
            return self._page(f"<p>Nothing was found for {escape(query.get('q', ''))}.", query)
        last = -(-len(matches) // PAGE_SIZE)
        shown = matches[(min(page, last) - 1) * PAGE_SIZE :][:PAGE_SIZE]
        self.shown.update(shown)
        heading = f"<p>{len(matches)} results for {escape(query.get('q', ''))}, page {page}</p>"
        links = [self._link(query, order, view=order, page=1) for order in ORDERS]
        links += [self._link(query, kind, kind=kind, page=1) for kind in KINDS]
        if self.pager == "endless" or (self.pager == "next" and page < last):
            links.append(self._link(query, "Next", page=page + 1))
        if self.pager == "numbers":
            near = {1, last, *range(max(page - 3, 1), min(page + 3, last) + 1)} - {page}
            links += [self._link(query, number, page=number) for number in sorted(near)]
        return self._page(f"{heading}<ul>{''.join(map(self._item, shown))}</ul><div>{' '.join(links)}</div>", query)

    def _item(self, number):
        words = self.texts[number].split()
        title, rest = escape(" ".join(words[:5])), escape(" ".join(words[5:15]))
        return f'<li><a href="/record/{number}">{title}</a> {rest}' if self.has_links else f"<li>{title} {rest}"

    def _link(self, query, text, **changes):
        return f'<a href="/search?{escape(urlencode(query | changes))}">{text}</a>'

    def _page(self, body, query=None):
        any_option = '<option value="">Any' if self.has_any else ""
        menus = "".join(
            f"<select name={name}>{first}{''.join(f'<option>{value}' for value in values)}</select>"
            for name, first, values in (
                ("topic", any_option, TOPICS),
                ("kind", any_option, KINDS),
                ("view", "", ORDERS),
            )
        )
        box = f'<input name=q value="{escape((query or {}).get("q", ""))}">' if self.has_box else ""
        form = f'<form action="{self.action}">{box}{menus}<button>Search</button></form>'
        navigation = '<nav><a href="/">Home</a> <a href="/about">About</a></nav>'
        return f"<!doctype html><title>Catalogue</title>{navigation}{form}{body}"
