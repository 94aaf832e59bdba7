"""Learns which URL parameters of a host make no difference to the content.

Each fetched page is stored as a *sample* under its URL with one parameter left out. When a later page falls under the
same key, the two URLs differ only in that parameter, and their contents are compared. The same content is an
*agreement*, and a different content is a *veto*. A *token* is a value that looks random, such as a session id.

- A rule needs agreements from several different pages: three if the values are tokens, and otherwise five.
- A rule holds for one path pattern. It covers the whole host only when many patterns agree and none has a veto.
- One veto keeps a rule from being proposed for that path pattern.
- A parameter whose name usually selects content, such as `page` or `id`, never gets a rule.

This module only proposes rules. guesses/parameter_rules.py makes them, and admission/parameter_filter.py applies them.
"""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from typing import NamedTuple

from raycrawl.records.content import PageHashes
from raycrawl.web.parameters import name_test, parameters_of, without_names
from raycrawl.web.patterns import is_token, path_pattern
from raycrawl.web.urls import fingerprint

EVERY_PATH = "/**"  # This is the path pattern of a rule that covers the whole host.

_PAGES_FOR_A_TOKEN, _PAGES_FOR_A_WORD, _PATTERNS_FOR_A_HOST = 3, 5, 20
# After this many agreements and no veto, a parameter is treated as a token, whatever its values look like.
_AGREEMENTS_FOR_A_TOKEN = 20
_DIFFERENCES_THAT_SETTLE = 32  # After this many vetoes, a parameter is no longer examined where it has a veto.
_MAX_SAMPLES, _MAX_PARAMETERS, _MAX_CASES = 10_000, 12, 200  # These bound the memory and the work for one host.
# These parameters can give the same page for different values, such as past the last page of a list or where there is
# no translation yet. That says nothing of their other values, so they are never learned.
_USUALLY_CONTENT = name_test(
    "p pg *page* id start offset to limit q query search sort* order* lang* locale hl view tab cat* tag "
    "y m d year month week day date version".split()
)


class Rule(NamedTuple):
    """The parameter `name` makes no difference to the URLs that have the path pattern `path`."""

    name: str
    path: str


class Dispute(NamedTuple):
    """A page that a rule takes for a copy of the URL that is being probed, though its content seemed to differ."""

    url: str
    hashes: PageHashes
    is_last_probe: bool = False


class Findings(NamedTuple):
    """What one more page has shown."""

    rules: list[Rule]  # The evidence now supports these rules.
    may_be_noise: bool  # Several pages have kept their titles but seem to differ, which noise could explain.


@dataclass(slots=True)
class _Case:
    """What is known of one parameter."""

    # For each path pattern, these are the hashes of the contents that two values of the parameter have agreed on.
    same: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    vetoed: set[str] = field(default_factory=set)  # The parameter has changed a page under these path patterns.
    agreements: int = 0
    differences: int = 0
    doubtful: set[int] = field(default_factory=set)  # These are fingerprints of URLs that differed under one title.


class ParameterEvidence:
    """The samples, agreements and vetoes of one host.

    Pages are hashed with the host's noise masked, so the evidence must be thrown away when the noise rules change. In
    the methods, `ignored` names the parameters of the URL for which a rule is already in force.
    """

    __slots__ = ("_cases", "_samples")

    def __init__(self) -> None:
        # A key is a URL with some parameters left out, and its value is the latest URL and page that had this key.
        self._samples: dict[int, tuple[str, PageHashes]] = {}
        self._cases: dict[str, _Case] = {}

    def sampled_urls(self) -> list[str]:
        """The fetched URLs that are still kept as samples."""
        return list(dict.fromkeys(url for url, _ in self._samples.values()))

    def is_undecided(self, name: str, url: str) -> bool:
        """Whether there is anything left to learn about that parameter of the URL."""
        case = self._cases.get(name)
        is_settled = (
            case is not None and case.differences >= _DIFFERENCES_THAT_SETTLE and path_pattern(url) in case.vetoed
        )
        return not (is_settled or _USUALLY_CONTENT(name))

    def conflicting_url(self, url: str, hashes: PageHashes, ignored: Set[str]) -> str | None:
        """Record a page that a rule covers. Returns an earlier URL with the same key, if that gave another page."""
        earlier_url, earlier = self._sample(url, ignored, ignored, hashes)
        return earlier_url if hashes.content != earlier.content and url != earlier_url else None

    def add_page(self, url: str, hashes: PageHashes, ignored: Set[str]) -> Findings:
        """Compare a page with the earlier ones whose URLs differ from its URL in one parameter."""
        parameters, rules, may_be_noise = dict(parameters_of(url)), [], False
        groups = [{name} for name in list(parameters)[:_MAX_PARAMETERS] if name not in ignored]
        # Two session ids can always change together, so all tokens of a URL are also tested as one group.
        tokens = {name for name, value in parameters.items() if is_token(value)} - ignored
        if len(tokens) > 1:
            groups.append(tokens)
        for names in groups:
            earlier_url, earlier = self._sample(url, names, ignored, hashes)
            before = dict(parameters_of(earlier_url))
            if any(before.get(name) == parameters[name] for name in names):
                continue
            are_tokens = names <= tokens and all(is_token(before.get(name, "")) for name in names)
            for name in names:
                if hashes.content == earlier.content:
                    rules += self._agree(name, path_pattern(url), earlier.content, are_tokens=are_tokens)
                    continue
                if len(names) == 1:
                    self.veto(name, path_pattern(url))
                if hashes.title == earlier.title and not _USUALLY_CONTENT(name):
                    may_be_noise |= self._doubt(name, earlier_url)
        return Findings(rules, may_be_noise)

    def veto(self, name: str, pattern: str) -> None:
        """Note that the parameter has changed a page under this path pattern."""
        case = self._case(name)
        case.differences += 1
        if len(case.vetoed) < _MAX_CASES:
            case.vetoed.add(pattern)

    def forget(self, name: str) -> None:
        """Drop the agreements and vetoes of a parameter, so that it is judged again from the start."""
        self._cases.pop(name, None)

    def _sample(self, url: str, names: Set[str], ignored: Set[str], hashes: PageHashes) -> tuple[str, PageHashes]:
        """Store the page as the sample for its URL without `names`. Returns the previous sample, or else this one."""
        key = fingerprint(f"{sorted(names)} {without_names(url, names | ignored)}")
        sample = self._samples.pop(key, (url, hashes))
        self._samples[key] = url, hashes
        if len(self._samples) > _MAX_SAMPLES:
            del self._samples[next(iter(self._samples))]
        return sample

    def _case(self, name: str) -> _Case:
        case = self._cases.get(name) or _Case()
        if len(self._cases) < _MAX_CASES:
            self._cases[name] = case
        return case

    def _doubt(self, name: str, url: str) -> bool:
        """Note a page that changed but kept its title. Returns whether there are enough of those to suspect noise."""
        doubtful = self._case(name).doubtful
        if len(doubtful) < _PAGES_FOR_A_TOKEN:
            doubtful.add(fingerprint(url))
        return len(doubtful) >= _PAGES_FOR_A_TOKEN

    def _agree(self, name: str, pattern: str, content: int, *, are_tokens: bool) -> list[Rule]:
        """Count an agreement, and return the rules that the parameter's evidence now supports."""
        case = self._case(name)
        if pattern in case.vetoed or len(case.same) + len(case.vetoed) >= _MAX_CASES or _USUALLY_CONTENT(name):
            return []
        if len(case.same[pattern]) < _PAGES_FOR_A_WORD:
            case.same[pattern].add(content)
        case.agreements += 1
        if not are_tokens and (case.vetoed or case.agreements < _AGREEMENTS_FOR_A_TOKEN):
            return [Rule(name, pattern)] if len(case.same[pattern]) >= _PAGES_FOR_A_WORD else []
        agreeing = case.same.keys() - case.vetoed
        if len(set().union(*(case.same[each] for each in agreeing))) < _PAGES_FOR_A_TOKEN:
            return []
        if len(agreeing) >= _PATTERNS_FOR_A_HOST and not case.vetoed:
            return [Rule(name, EVERY_PATH)]
        return [Rule(name, each) for each in sorted(agreeing)]
