"""Applies the parameter rules: it decides which URLs are skipped as copies, and which are fetched to check the rule.

A learned parameter is never taken out of a URL, because the site may need it. Instead, URLs that differ only in learned
parameters have the same *key*, and the first URL of each key is fetched. Which others are fetched depends on the
parameter:

- A *minted* parameter gets a new value in every response, as a session id does. No value of it can select a page, so
  one URL for each key is enough.
- A *fixed* parameter, such as `?variant=7`, may matter for only a few pages or values. So the filter also lets through
  a second URL of each key, the first URL with each value, and a third of the host's first thousand other copies.

Of a host's remaining copies, the 1st, 4th, 9th and so on are fetched too, so that a rule is checked for as long as it
holds. The refused URLs are kept, and come back if the rule is lifted. The filter remembers what it has let through by
adding *marks*, which are fingerprints of keys and values, to the shard's seen set.
"""

import glob
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isqrt

from raycrawl.config.job import Job
from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.seen import REFUSED, Seen
from raycrawl.schedule.evidence.parameters import EVERY_PATH, Rule
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.schedule.tables import Table, TableSpace
from raycrawl.web.parameters import name_test, parameters_of, without_names
from raycrawl.web.patterns import path_pattern
from raycrawl.web.urls import fingerprint, host_of

_DOUBTFUL_COPIES, _ONE_IN = 1000, 3  # Under fixed parameters, one in 3 of a host's first 1000 copies is fetched.
# A rule that was lifted this often is not made again. Noise that was not yet measured can explain the first lifts.
_MOST_LIFTS = 3


@dataclass(slots=True)
class _HostRules:
    """What the filter knows of a host that has had a rule."""

    rules: dict[Rule, bool] = field(default_factory=dict)  # A value is true if the parameter is minted.
    lifts: Counter[Rule] = field(default_factory=Counter)
    # This counts the lifts by parameter. The count is part of every mark, so a lift voids the old marks.
    epochs: Counter[str] = field(default_factory=Counter)
    copies: int = 0  # This many copies have been seen, which chooses the sample.


_NO_RULES = _HostRules()  # This is only read.


class ParameterFilter:
    """The parameter rules of one shard's hosts. It is false if no rule was ever made, so callers can skip it.

    A method that judges requests returns one entry for each: a refusal, or None if the request may go on. Rules apply
    only to pages that a link led to. The job's `parameters.learn` and `parameters.keep` can forbid a rule, and
    none is made for the parameter of a `follow` rule.
    """

    def __init__(self, job: Job, seen: Seen, refused: RefusedUrls, space: TableSpace) -> None:
        self._settings, self._seen, self._refused = job.parameters, seen, refused
        cursors = [glob.escape(rule.parameter) for rule in job.follow if rule.parameter]
        self._is_kept = name_test(job.parameters.keep + cursors)
        self._hosts = Table[_HostRules]("parameter rules", space)

    def __bool__(self) -> bool:
        return bool(self._hosts)

    def has_rules(self, host: str) -> bool:
        return bool(self._of(host).rules)

    def would_add(self, host: str, rule: Rule, *, is_minted: bool) -> bool:
        """Whether the rule is allowed, and is either new or now known to be for a minted parameter."""
        if not self._settings.learn or self._is_kept(rule.name) or self._of(host).lifts[rule] >= _MOST_LIFTS:
            return False
        rules = self._of(host).rules
        return rule not in rules or (is_minted and not rules[rule])

    def add(self, host: str, rule: Rule, *, is_minted: bool) -> None:
        """Put the rule in force for URLs that are judged from now on, unless `would_add` is false."""
        if self.would_add(host, rule, is_minted=is_minted):
            with self._changing(host) as known:
                known.rules[rule] = is_minted

    def fixed_rules(self, host: str) -> list[Rule]:
        """The host's rules whose parameters are not known to be minted."""
        return [rule for rule, is_minted in self._of(host).rules.items() if not is_minted]

    def lift(self, url: str, name: str) -> tuple[list[Rule], list[Request]]:
        """End the rules that ignore this parameter of the URL. Returns them, and the refused requests that now pass."""
        host = host_of(url)
        with self._changing(host) as known:
            lifted = [rule for rule in (Rule(name, path_pattern(url)), Rule(name, EVERY_PATH)) if rule in known.rules]
            for rule in lifted:
                del known.rules[rule]
                known.lifts[rule] += 1
            known.epochs[name] += 1
        refused = self._refused.take(host)
        affected = [request for request in refused if name in dict(parameters_of(request.url))]
        self._refused.keep(host, [request for request in refused if name not in dict(parameters_of(request.url))])
        refusals = self.judge(affected)
        return lifted, [request for request, refusal in zip(affected, refusals, strict=True) if refusal is None]

    def ignored_parameters(self, url: str) -> dict[str, bool]:
        """The names of the URL's parameters that a rule covers, each with whether it is minted."""
        rules = self._of(host_of(url)).rules
        if not rules or not (parameters := parameters_of(url)):
            return {}
        paths = path_pattern(url), EVERY_PATH
        return {name: rules[Rule(name, path)] for name, _ in parameters for path in paths if Rule(name, path) in rules}

    def refusals(self, requests: Sequence[Request]) -> list[Refusal | None]:
        """Judge links as they arrive. A URL is judged only once, however often it is linked."""
        ruled = [request for request in requests if self._is_ruled(request)]
        if not ruled:
            return [None] * len(requests)
        marks = [fingerprint(request.url) for request in ruled]
        are_first, present = self._seen.check(
            [fingerprint(f"judged {request.url}") for request in ruled], marks + [mark ^ REFUSED for mark in marks]
        )
        were_admitted, were_refused = present[: len(ruled)], present[len(ruled) :]
        not_admitted = [
            (request, is_first)
            for request, is_first, was_admitted in zip(ruled, are_first, were_admitted, strict=True)
            if not was_admitted
        ]
        refused_before = {request.url for request, was_refused in zip(ruled, were_refused, strict=True) if was_refused}
        unjudged = [request for request, is_first in not_admitted if is_first]
        verdicts = dict(zip([request.url for request in unjudged], self.judge(unjudged, refused_before), strict=True))
        # A URL that was judged before and was not admitted stays refused.
        for request, _ in not_admitted:
            verdicts.setdefault(request.url, self._refusal(request.url))
        return [verdicts.get(request.url) if self._is_ruled(request) else None for request in requests]

    def judge(self, requests: Sequence[Request], never_sampled: Container[str] = ()) -> list[Refusal | None]:
        """Judge URLs that have not yet been judged under the present rules, and keep those that are refused.

        A copy whose URL is in `never_sampled` is not considered for the sample that checks the rule.
        """
        ruled = [request for request in requests if self._is_ruled(request)]
        refused: defaultdict[str, list[Request]] = defaultdict(list)
        for request, is_wanted in zip(ruled, self.mark_as_fetched([request.url for request in ruled]), strict=True):
            host = host_of(request.url)
            if not (is_wanted or (request.url not in never_sampled and self._is_sampled(request.url))):
                refused[host].append(request)
        for host, of_host in refused.items():
            self._refused.keep(host, of_host)
        urls = {request.url for of_host in refused.values() for request in of_host}
        return [self._refusal(request.url) if request.url in urls else None for request in requests]

    def mark_as_fetched(self, urls: Sequence[str]) -> list[bool]:
        """Mark the URLs as fetched. Returns whether each was the first of its key, or is needed to check a value."""
        marks_by_url = [self._marks(url) for url in urls]
        if not any(marks_by_url):
            return [True] * len(urls)
        were_new, _ = self._seen.check([mark for marks in marks_by_url for mark in marks], [])
        are_new = iter(were_new)
        verdicts: list[bool] = []
        second_marks: dict[int, int] = {}  # These are by the index of the URL.
        for index, marks in enumerate(marks_by_url):
            if len(marks) < 2:  # The URL has no fixed parameter that a rule covers.
                verdicts.append(next(are_new) if marks else True)
                continue
            is_new_variant, is_new_key, *are_new_values = [next(are_new) for _ in marks]
            verdicts.append(is_new_variant and (is_new_key or any(are_new_values)))
            if is_new_variant and not is_new_key:
                # It may be the second URL of its key. That place has a mark of its own, made from the key's.
                _, key, *_ = marks
                second_marks[index] = key ^ 1
        if second_marks:
            are_second, _ = self._seen.check(list(second_marks.values()), [])
            for index, is_second in zip(second_marks, are_second, strict=True):
                verdicts[index] |= is_second
        return verdicts

    def _of(self, host: str) -> _HostRules:
        return self._hosts.get(host) or _NO_RULES

    @contextmanager
    def _changing(self, host: str) -> Iterator[_HostRules]:
        known = self._hosts.get(host) or _HostRules()
        yield known
        self._hosts[host] = known

    def _marks(self, url: str) -> list[int]:
        """The marks of a URL, or none if no rule covers it.

        The first is its *variant*, which is the URL without its minted parameters. If it has fixed parameters, its key
        comes next, and then one mark for the value of each.
        """
        if not (names := self.ignored_parameters(url)):
            return []
        host, minted = host_of(url), {name for name, is_minted in names.items() if is_minted}
        terms = sorted((name, is_minted, self._of(host).epochs[name]) for name, is_minted in names.items())
        marks = [f"variant {without_names(url, minted)}"]
        if fixed := [pair for pair in parameters_of(url) if names.get(pair[0]) is False]:
            marks.append(f"key {without_names(url, names.keys())}")
            marks += [f"value {host} {path_pattern(url)} {pair}" for pair in fixed]
        return [fingerprint(f"{terms} {mark}") for mark in marks]

    def _is_ruled(self, request: Request) -> bool:
        """Whether a rule applies. None applies to a seed, which the user asked for, or to the target of a redirect."""
        return (
            request.rules.is_page
            and request.depth > 0
            and not request.hops
            and bool(self.ignored_parameters(request.url))
        )

    def _is_sampled(self, url: str) -> bool:
        """Count one more copy on the URL's host. Returns whether it is to be fetched all the same, as a check."""
        with self._changing(host_of(url)) as known:
            copies = known.copies = known.copies + 1
        is_doubtful = copies <= _DOUBTFUL_COPIES and not all(self.ignored_parameters(url).values())
        return isqrt(copies) ** 2 == copies or (is_doubtful and fingerprint(url) % _ONE_IN == 0)

    def _refusal(self, url: str) -> Refusal:
        return Refusal(
            Skip.IGNORED_PARAMETER, f"a checked copy of {without_names(url, self.ignored_parameters(url).keys())}"
        )
