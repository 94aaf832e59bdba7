"""Applying what was learned of parameters: which URLs are skipped as copies, and which are fetched to check that.

A learned parameter is never taken out of a URL, since the site may need it. URLs that differ only in learned parameters
have the same key, and the first of each key is fetched. How many more are depends on the parameter:

- A minted one gets a new value in every response, as a session id does, so no value can stand for a page.
- A fixed one, such as `?variant=7`, may matter for only a few pages or values. So a second URL of each key is fetched,
  the first URL with each value, and a third of the host's first thousand others.

Of the rest, the 1st, 4th, 9th and so on are fetched too. The marks of what has been let through live in the seen set.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from math import isqrt
from typing import Protocol

from raycrawl.config.job import Parameters
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Refusal
from raycrawl.schedule.evidence.parameters import EVERY_PATH, Rule
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.web.parameters import name_test, parameters_of, without_names
from raycrawl.web.patterns import path_pattern
from raycrawl.web.urls import fingerprint, host_of

REFUSED = 0x9E3779B97F4A7C15  # a refused URL is seen under its fingerprint xor this

_DOUBTFUL_COPIES, _ONE_IN = 1000, 3
_MOST_LIFTS = 3  # of one rule; noise that was not yet measured can explain the first ones


class Seen(Protocol):
    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        """Add the first fingerprints and say which were new. Then say which of the second are present."""


class ParameterFilter:
    """The rules of one shard."""

    def __init__(self, settings: Parameters, seen: Seen, refused: RefusedUrls) -> None:
        self._settings, self._seen, self._refused = settings, seen, refused
        self._is_kept = name_test(settings.keep)
        self._rules: dict[str, dict[Rule, bool]] = {}  # by host, each with whether its parameter is minted
        self._lifts: Counter[tuple[str, Rule]] = Counter()
        self._epochs: Counter[tuple[str, str]] = Counter()  # a lift voids the marks that were made for its parameter
        self._copies: Counter[str] = Counter()  # by host

    def __bool__(self) -> bool:
        return bool(self._rules)

    def would_add(self, host: str, rule: Rule, *, is_minted: bool) -> bool:
        """Whether the rule may be made, and would change anything."""
        if not self._settings.learn or self._is_kept(rule.name) or self._lifts[host, rule] >= _MOST_LIFTS:
            return False
        rules = self._rules.get(host, {})
        return rule not in rules or (is_minted and not rules[rule])

    def add(self, host: str, rule: Rule, *, is_minted: bool) -> None:
        if self.would_add(host, rule, is_minted=is_minted):
            self._rules.setdefault(host, {})[rule] = is_minted

    def fixed_rules(self, host: str) -> list[Rule]:
        return [rule for rule, is_minted in self._rules.get(host, {}).items() if not is_minted]

    def lift(self, url: str, name: str) -> tuple[list[Rule], list[Request]]:
        """End the rules by which that parameter of the URL is ignored. Returns them, and the URLs that come back."""
        host = host_of(url)
        lifted = [rule for rule in (Rule(name, path_pattern(url)), Rule(name, EVERY_PATH)) if rule in self._rules[host]]
        for rule in lifted:
            del self._rules[host][rule]
            self._lifts[host, rule] += 1
        self._epochs[host, name] += 1
        refused = self._refused.take(host)
        affected = [request for request in refused if name in dict(parameters_of(request.url))]
        self._refused.keep(host, [request for request in refused if name not in dict(parameters_of(request.url))])
        return lifted, [t for t, refusal in zip(affected, self.judge(affected), strict=True) if refusal is None]

    def ignored_parameters(self, url: str) -> dict[str, bool]:
        """The URL's ignored parameters, each with whether it is minted."""
        rules = self._rules.get(host_of(url))
        if not rules or not (parameters := parameters_of(url)):
            return {}
        paths = path_pattern(url), EVERY_PATH
        return {name: rules[Rule(name, path)] for name, _ in parameters for path in paths if Rule(name, path) in rules}

    def refusals(self, requests: Sequence[Request]) -> list[Refusal | None]:
        """For links as they arrive. A URL is judged once, however often it is linked."""
        ruled = [request for request in requests if self._is_ruled(request)]
        if not ruled:
            return [None] * len(requests)
        marks = [fingerprint(request.url) for request in ruled]
        are_first, present = self._seen.check(
            [fingerprint(f"judged {request.url}") for request in ruled], marks + [mark ^ REFUSED for mark in marks]
        )
        have_come_in, were_refused = present[: len(ruled)], present[len(ruled) :]
        outside = [
            (t, is_first) for t, is_first, is_in in zip(ruled, are_first, have_come_in, strict=True) if not is_in
        ]
        old = {request.url for request, was_refused in zip(ruled, were_refused, strict=True) if was_refused}
        fresh = [request for request, is_first in outside if is_first]
        verdicts = dict(zip([request.url for request in fresh], self.judge(fresh, old), strict=True))
        for request, _ in outside:
            verdicts.setdefault(request.url, self._refusal(request.url))
        return [verdicts.get(request.url) if self._is_ruled(request) else None for request in requests]

    def judge(self, requests: Sequence[Request], never_sampled: Container[str] = ()) -> list[Refusal | None]:
        """For URLs that have not been judged under today's rules. Those that it refuses are kept."""
        ruled = [request for request in requests if self._is_ruled(request)]
        refused: defaultdict[str, list[Request]] = defaultdict(list)
        for request, is_wanted in zip(ruled, self.let_through([request.url for request in ruled]), strict=True):
            host = host_of(request.url)
            if not (is_wanted or (request.url not in never_sampled and self._is_sampled(request.url))):
                refused[host].append(request)
        for host, theirs in refused.items():
            self._refused.keep(host, theirs)
        urls = {request.url for theirs in refused.values() for request in theirs}
        return [self._refusal(request.url) if request.url in urls else None for request in requests]

    def let_through(self, urls: Sequence[str]) -> list[bool]:
        """Whether each URL is the first of its key, or one of the checks. It is then marked as having been fetched."""
        plans = [self._marks(url) for url in urls]
        if not any(plans):
            return [True] * len(urls)
        are_new = iter(self._seen.check([mark for marks in plans for mark in marks], [])[0])
        news = [[next(are_new) for _ in marks] for marks in plans]
        # A URL is up for the second place of its key if its fixed values are new to that key.
        rivals = [i for i, new in enumerate(news) if len(new) > 1 and new[0] and not new[1]]
        are_second = self._seen.check([plans[i][1] ^ 1 for i in rivals], [])[0] if rivals else []
        seconds = {i for i, is_second in zip(rivals, are_second, strict=True) if is_second}
        return [not new or (new[0] and (len(new) == 1 or any(new[1:]) or i in seconds)) for i, new in enumerate(news)]

    def _marks(self, url: str) -> list[int]:
        """Of the URL less its minted parameters; and if it has fixed ones, of its key and of each of their values."""
        if not (names := self.ignored_parameters(url)):
            return []
        host, minted = host_of(url), {name for name, is_minted in names.items() if is_minted}
        terms = sorted((name, is_minted, self._epochs[host, name]) for name, is_minted in names.items())
        marks = [f"variant {without_names(url, minted)}"]
        if fixed := [pair for pair in parameters_of(url) if names.get(pair[0]) is False]:
            marks.append(f"key {without_names(url, names.keys())}")
            marks += [f"value {host} {path_pattern(url)} {pair}" for pair in fixed]
        return [fingerprint(f"{terms} {mark}") for mark in marks]

    def _is_ruled(self, request: Request) -> bool:
        """A seed is the user's word, and a redirect the site's."""
        return (
            request.rules.is_page
            and request.depth > 0
            and not request.hops
            and bool(self.ignored_parameters(request.url))
        )

    def _is_sampled(self, url: str) -> bool:
        self._copies[host_of(url)] += 1
        copies = self._copies[host_of(url)]
        is_doubtful = copies <= _DOUBTFUL_COPIES and not all(self.ignored_parameters(url).values())
        return isqrt(copies) ** 2 == copies or (is_doubtful and fingerprint(url) % _ONE_IN == 0)

    def _refusal(self, url: str) -> Refusal:
        return Skip.IGNORED_PARAMETER, f"a checked copy of {without_names(url, self.ignored_parameters(url).keys())}"
