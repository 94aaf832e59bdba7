"""Learning which of a host's parameters make no difference, from URLs that turn out to give the same page.

The evidence must come from several different pages, a rule holds for one path pattern until many agree, and one page on
which the parameter matters is a veto. schedule/admission/parameter_filter.py applies the rules.
"""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from typing import NamedTuple

from raycrawl.records.content import PageHashes
from raycrawl.web.parameters import name_test, parameters_of, without_names
from raycrawl.web.patterns import is_token, path_pattern
from raycrawl.web.urls import fingerprint

EVERY_PATH = "/**"

_PAGES_FOR_A_TOKEN, _PAGES_FOR_A_WORD, _PATTERNS_FOR_A_HOST = 3, 5, 20
_AGREEMENTS_FOR_A_TOKEN = 20  # a parameter that has never mattered counts as one, whatever its values look like
_DIFFERENCES_THAT_SETTLE = 32
_MAX_SAMPLES, _MAX_PARAMETERS, _MAX_CASES = 10_000, 12, 200
# Past a list's last page, or with no translation yet, these give the same page; elsewhere they do not.
_USUALLY_CONTENT = name_test(
    "p pg *page* id start offset to limit q query search sort* order* lang* locale hl view tab cat* tag "
    "y m d year month week day date version".split()
)


class Rule(NamedTuple):
    name: str  # of a parameter
    path: str  # the pattern where it makes no difference


class Dispute(NamedTuple):
    """A page that a rule takes for a copy of the URL that is being probed, though it seemed to differ."""

    url: str
    hashes: PageHashes
    is_last_probe: bool = False


class Findings(NamedTuple):
    rules: list[Rule]  # those that the evidence now supports
    may_be_noise: bool  # several pages keep their titles but seem to differ, which noise could explain


@dataclass(slots=True)
class _Case:
    """What is known of one parameter."""

    same: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))  # contents, by path pattern
    vetoed: set[str] = field(default_factory=set)
    agreements: int = 0
    differences: int = 0
    doubtful: set[int] = field(default_factory=set)  # pages that kept their titles but differed


class ParameterEvidence:
    """The evidence from one host. It holds only while the host's noise is masked in the same way."""

    __slots__ = ("_cases", "_samples")

    def __init__(self) -> None:
        self._samples: dict[int, tuple[str, PageHashes]] = {}  # the latest page for each URL less some parameters
        self._cases: dict[str, _Case] = {}

    def sampled_urls(self) -> list[str]:
        return list(dict.fromkeys(url for url, _ in self._samples.values()))

    def is_undecided(self, name: str, url: str) -> bool:
        """Whether there is anything left to learn of that parameter of the URL."""
        case = self._cases.get(name)
        is_settled = (
            case is not None and case.differences >= _DIFFERENCES_THAT_SETTLE and path_pattern(url) in case.vetoed
        )
        return not (is_settled or _USUALLY_CONTENT(name))

    def conflicting_url(self, url: str, hashes: PageHashes, ignored: Set[str]) -> str | None:
        """An earlier URL that a rule takes for the same page, if it gave another."""
        earlier_url, earlier = self._sample(url, ignored, ignored, hashes)
        return earlier_url if hashes.content != earlier.content and url != earlier_url else None

    def add_page(self, url: str, hashes: PageHashes, ignored: Set[str]) -> Findings:
        parameters, rules, may_be_noise = dict(parameters_of(url)), [], False
        groups = [{name} for name in list(parameters)[:_MAX_PARAMETERS] if name not in ignored]
        # Two session ids can change together, and then neither is ever seen to change alone.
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
        case = self._case(name)
        case.differences += 1
        if len(case.vetoed) < _MAX_CASES:
            case.vetoed.add(pattern)

    def forget(self, name: str) -> None:
        self._cases.pop(name, None)

    def _sample(self, url: str, names: Set[str], ignored: Set[str], hashes: PageHashes) -> tuple[str, PageHashes]:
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
        doubtful = self._case(name).doubtful
        if len(doubtful) < _PAGES_FOR_A_TOKEN:
            doubtful.add(fingerprint(url))
        return len(doubtful) >= _PAGES_FOR_A_TOKEN

    def _agree(self, name: str, pattern: str, content: int, *, are_tokens: bool) -> list[Rule]:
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
