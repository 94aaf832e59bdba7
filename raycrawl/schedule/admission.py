"""The way into the frontier: scope first, then the seen test.

A refusal by the scope is not for ever: the same URL may turn up nearer a seed, without nofollow, or after a seed's
redirect has widened the scope. So a refused URL is marked as seen under a second fingerprint. That records the
refusal once, and still lets the URL in later.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from raycrawl.records import Decision, Target
from raycrawl.schedule.scope import Scope
from raycrawl.web.urls import fingerprint

_REFUSED = 0x9E3779B97F4A7C15


class Seen(Protocol):
    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        """Add the first fingerprints and say which were new. Then say which of the second are present."""


class Admitted(NamedTuple):
    new: list[Target]
    repeated: list[Target]
    refused: set[str]
    decisions: list[Decision]


def admit(targets: Sequence[Target], scope: Scope, seen: Seen) -> Admitted:
    for target in targets:
        if target.depth == 0:
            scope.add_seed(target)
    refusals = [scope.refusal(target) for target in targets]
    own = [_mark(target.url, refused=refusal is not None) for target, refusal in zip(targets, refusals, strict=True)]
    is_new, has_twin = seen.check(own, [mark ^ _REFUSED for mark in own])
    admitted = Admitted([], [], set(), [])
    for target, refusal, new, twin in zip(targets, refusals, is_new, has_twin, strict=True):
        if refusal:
            admitted.refused.add(target.url)
            if new and not twin:
                admitted.decisions.append(Decision("skip", target.url, *refusal, target.depth, target.via))
        elif new:
            admitted.new.append(target)
            if twin:
                admitted.decisions.append(Decision("queue", target.url, depth=target.depth, via=target.via))
        else:
            admitted.repeated.append(target)
    return admitted


def remember(urls: Iterable[str], seen: Seen, *, refused: bool) -> None:
    """Take in what an earlier run finished, or refused."""
    seen.check([_mark(url, refused=refused) for url in urls], [])


def _mark(url: str, *, refused: bool) -> int:
    return fingerprint(url) ^ _REFUSED if refused else fingerprint(url)
