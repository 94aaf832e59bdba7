"""A synthetic web. Every page is computed from its URL and a random seed, so a web of any size takes no memory."""

import random
import re
from dataclasses import dataclass
from typing import NamedTuple

from raycrawl.web.urls import fingerprint

ROBOTS_TXT = "User-agent: *\nDisallow: /private/\n"
TOPICS = (
    ("cooking", "recipe", "oven", "flour"),
    ("football", "goalkeeper", "league", "referee"),
    ("gardening", "compost", "seedling", "trowel"),
    ("astronomy", "telescope", "nebula", "comet"),
    ("sailing", "keel", "mast", "regatta"),
    ("chess", "gambit", "bishop", "checkmate"),
    ("painting", "canvas", "easel", "pigment"),
    ("finance", "dividend", "mortgage", "ledger"),
    ("medicine", "vaccine", "surgeon", "clinic"),
    ("music", "violin", "chorus", "tempo"),
)

_HOST = re.compile(r"site(0|[1-9]\d*)\.test")
_SPAM_HOST = re.compile(r"(?:h\d+\.)?spam(0|[1-9]\d*)\.test")
_PATH = re.compile(r"/(?:p/([1-9]\d*))?")
_CALENDAR = re.compile(r"/calendar/(\d{1,9})/(\d\d?)")
_WORDS = (
    "amber basin cedar delta ember fjord glade harbor inlet jetty knoll lagoon meadow north orchard prairie quarry "
    "ridge summit tundra upland valley willow yarrow zenith anchor beacon canyon dune estuary forest granite"
).split()
_SPAM_LINKS = 20
_FOOLED_DOMAINS = 2  # This many honest domains link to each spam domain.
_ON_SITES_TOPIC = 0.85  # This share of the pages is on the topic of their domain. The rest have a random topic.
_LINKS_WITHIN_TOPIC = 0.6  # This share of the links between domains is drawn from the domains on the same topic.
_TELLING_ANCHORS = 0.4  # This share of the links has a word of its target's topic as its text.
_TOPIC_WORDS, _STRAY_WORDS = 0.06, 0.01  # A page gets these shares of words from its own topic, and from any topic.


class SyntheticPage(NamedTuple):
    title: str
    text: str
    links: dict[str, str]  # This maps the URL of each link to its text.

    def html(self) -> str:
        items = "".join(f'<li><a href="{link}">{anchor}</a></li>' for link, anchor in self.links.items())
        return f"<!doctype html><title>{self.title}</title><h1>{self.title}</h1><p>{self.text}</p><ul>{items}</ul>"


class Reply(NamedTuple):
    """An HTTP response, with the seconds that it should take."""

    status: int
    content_type: str
    body: bytes
    seconds: float


@dataclass(frozen=True)
class SyntheticWeb:
    """A web of the domains site0.test, site1.test and so on. Their sizes and their inlinks follow power laws.

    The pages of a domain form a binary tree, and so do the domains, so every page can be reached from the first. The
    spam domains spam0.test and so on link to each other. They have endless hosts, each with endless distinct pages. A
    page that is neither spam nor part of a trap is called *honest*.
    """

    seed: int = 0
    domains: int = 100
    largest_domain: int = 200
    links_per_page: int = 6
    external_share: float = 0.3
    latency: float = 0.0  # A typical domain takes this many seconds to respond.
    bandwidth: float | None = None  # Each response is sent at this many bytes a second.
    spam_domains: int = 0
    topics: int = 0
    traps: int = 0  # This many domains have an endless calendar.
    port: int = 80

    def size(self, domain: int) -> int:
        """The number of honest pages on a domain."""
        return max(int(self.largest_domain / (domain + 1) ** 0.8), 1)

    def url(self, domain: int, page: int = 0) -> str:
        return self._url(f"site{domain}.test", page)

    def urls(self) -> list[str]:
        """Every honest page that a polite crawler may fetch."""
        return [self.url(domain, page) for domain in range(self.domains) for page in range(self.size(domain))]

    def topic(self, domain: int, page: int) -> int:
        """The index in `TOPICS` of a page's topic. The web must have topics."""
        draw = fingerprint(f"{self.seed} {domain} {page}")
        return (domain if draw % 100 < 100 * _ON_SITES_TOPIC else draw // 100) % self.topics

    def reply(self, host: str, path: str) -> Reply:
        if path == "/robots.txt":
            status, content_type, text = 200, "text/plain", ROBOTS_TXT
        elif page := self.page(host, path):
            status, content_type, text = 200, "text/html; charset=utf-8", page.html()
        else:
            status, content_type, text = 404, "text/plain", "no such page"
        # Each domain has its own latency, from half to double the typical one.
        slowness = 2 ** (fingerprint(f"{self.seed} {host.split('.')[-2:]}") % 201 / 100 - 1)
        transfer = len(text) / self.bandwidth if self.bandwidth else 0.0
        return Reply(status, content_type, text.encode(), self.latency * slowness + transfer)

    def page(self, host: str, path: str) -> SyntheticPage | None:
        """The page at this host and path, or None if there is none."""
        named, numbered, spam = _HOST.fullmatch(host), _PATH.fullmatch(path), _SPAM_HOST.fullmatch(host)
        if spam and numbered and int(spam[1]) < self.spam_domains:
            return self._spam(host, path)
        if not named or (domain := int(named[1])) >= self.domains:
            return None
        if domain < self.traps and (month := _CALENDAR.fullmatch(path)):
            return _calendar(self.url(domain), int(month[1]), int(month[2]))
        page = int(numbered[1] or 0) if numbered else None
        return self._honest(domain, page) if page is not None and page < self.size(domain) else None

    def _honest(self, domain: int, page: int) -> SyntheticPage:
        rng = random.Random(f"{self.seed}/{domain}/{page}")
        targets = [(domain, child) for child in _children(page, self.size(domain))]
        targets += [(child, 0) for child in _children(domain, self.domains)] if page == 0 else []
        for _ in range(self.links_per_page):
            target = self._other_domain(rng, domain) if rng.random() < self.external_share else domain
            targets.append((target, _zipf(rng, self.size(target))))
        links = {self.url(*target): self._anchor(rng, *target) for target in targets}
        if page == 0:
            links |= dict.fromkeys(self._unwanted_links(domain), "more")
        title, words = rng.sample(_WORDS, 3), rng.choices(_WORDS, k=rng.randint(50, 400))
        if self.topics:
            own = TOPICS[self.topic(domain, page)]
            title[0] = rng.choice(own)
            words += rng.choices(own, k=round(_TOPIC_WORDS * len(words)))
            words += [rng.choice(rng.choice(TOPICS)) for _ in range(round(_STRAY_WORDS * len(words)))]
        return SyntheticPage(" ".join(title).capitalize(), " ".join(words), links)

    def _other_domain(self, rng: random.Random, domain: int) -> int:
        if self.topics and rng.random() < _LINKS_WITHIN_TOPIC:
            alike = range(domain % self.topics, self.domains, self.topics)
            return alike[_zipf(rng, len(alike))]
        return _zipf(rng, self.domains)

    def _anchor(self, rng: random.Random, domain: int, page: int) -> str:
        is_telling = self.topics and rng.random() < _TELLING_ANCHORS
        return rng.choice(TOPICS[self.topic(domain, page)] if is_telling else _WORDS)

    def _unwanted_links(self, domain: int) -> list[str]:
        """A front page's links to spam, to a path that robots.txt forbids, and to its calendar if it has one."""
        fooled = range(self.spam_domains * _FOOLED_DOMAINS)
        links = [self._url(f"spam{n // _FOOLED_DOMAINS}.test") for n in fooled if n % self.domains == domain]
        links.append(self.url(domain) + "private/admin")
        if domain < self.traps:
            links.append(self.url(domain) + "calendar/2026/1")
        return links

    def _spam(self, host: str, path: str) -> SyntheticPage:
        rng = random.Random(f"{self.seed}/{host}{path}")
        farm = (f"h{rng.getrandbits(40)}.spam{rng.randrange(self.spam_domains)}.test" for _ in range(_SPAM_LINKS))
        links = [self._url(rng.choice([host, other]), rng.getrandbits(30)) for other in farm]
        words = (f"{rng.choice(_WORDS)}{rng.choice(_WORDS)}" for _ in range(200))
        return SyntheticPage("Best offers", " ".join(words), dict.fromkeys(links, "offer"))

    def _url(self, host: str, page: int = 0) -> str:
        port = "" if self.port == 80 else f":{self.port}"
        return f"http://{host}{port}/" + (f"p/{page}" if page else "")


def is_spam(host: str) -> bool:
    return _SPAM_HOST.fullmatch(host) is not None


def _calendar(home: str, year: int, month: int) -> SyntheticPage:
    following = f"{home}calendar/{year + month // 12}/{month % 12 + 1}"
    return SyntheticPage("Calendar", f"No events are planned for {year}-{month:02}.", {following: "next month"})


def _children(node: int, nodes: int) -> range:
    return range(2 * node + 1, min(2 * node + 3, nodes))


def _zipf(rng: random.Random, choices: int) -> int:
    """A random number below `choices`. The number k comes up about in proportion to 1 / (k + 1)."""
    return min(int((choices + 1) ** rng.random()) - 1, choices - 1)
