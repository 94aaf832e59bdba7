"""What a crawl left out and what failed, by cause and with examples."""

from collections.abc import Sequence
from http.client import responses

from raycrawl.analysis.opening.facts import Example, Facts, Group
from raycrawl.analysis.presentation.document import Block, Bullet, Bullets, counted, shortened
from raycrawl.records.logins import LOGIN_FAILED
from raycrawl.records.outcomes import Outcome, Skip

_MOST_CAUSES = 8
_EXAMPLES_OF_SKIPS = 2
_TOLD_AS_FAILURES = ("failed", "too_large", "answer_lost", "unreachable")

# Each phrase follows a number of URLs or of hosts. A cause that has none is shown by its stored name.
_FAILURES: dict[str, str] = {
    Outcome.HTTP_ERROR: "answered with an error",
    Outcome.BAD_REDIRECT: "redirected to no usable address",
    Outcome.REDIRECT_LOOP: "redirected in a circle",
    Outcome.TOO_LARGE: "sent more than fetch.max_bytes allows",
    Outcome.TOO_COMPLEX: "took too long to parse",
    Outcome.BAD_COMPRESSION: "sent a body that could not be decompressed",
    Outcome.BAD_RESPONSE: "sent an answer that was not valid HTTP",
    Outcome.BAD_SITEMAP: "did not hold a valid sitemap",
    Outcome.INCOMPLETE: "broke off in the middle of the answer",
    Outcome.CONNECTION_CLOSED: "closed the connection without an answer",
    Outcome.TIMEOUT: "timed out",
    Outcome.CONNECT_ERROR: "could not be connected to",
    Outcome.TLS_ERROR: "had a TLS or certificate error",
    Outcome.DNS_NOT_FOUND: "could not be found in DNS",
    Outcome.DNS_ERROR: "could not be looked up, because DNS failed",
    Outcome.RESOLVER_DOWN: "could not be looked up, because the DNS resolver was down",
    Outcome.INTERNAL_ERROR: "met a fault in raycrawl",
    Outcome.PLUGIN_ERROR: "met an error in a plug-in",
    Outcome.WALL: "answered with a bot challenge, a ban or a login page",
    Outcome.PROXY_ERROR: "could not be reached through the proxy",
    Skip.ANSWER_LOST: "may have been posted, but the answer was lost",
    LOGIN_FAILED: "could not be logged in to",
    "retry_after": "asked for a longer pause than politeness.max_wait allows",
}
# These are the reasons for a skip that leaves a crawl complete.
_SKIPS: dict[str, str] = {
    Skip.OUT_OF_SCOPE: "outside the crawl's scope",
    Skip.EXCLUDED: "ruled out by scope.exclude",
    Skip.NOT_INCLUDED: "not matched by scope.include",
    Skip.FILTERED: "refused by plugins.url_filter",
    Skip.BLOCKED: "on domains that were blocked with raycrawl control",
    Skip.ROBOTS: "forbidden by robots.txt",
    Skip.IGNORED_PARAMETER: "found to repeat a stored page, with another parameter",
    Skip.RESULT_PAGE: "that would only repeat the results of a form",
    Skip.UNSAFE: "that would only log out",
}


def left_out(facts: Facts) -> list[Block]:
    """List the URLs that keep the crawl from being complete, and then those that it skipped on purpose."""
    examples = {group.cause: [each.name for each in group.examples] for group in facts.left_out}
    missing = []
    if waiting := facts.coverage["waiting"]:
        missing.append(_bullet(waiting, "URL", "still waiting to be fetched", []))
    for each in facts.coverage["left_out"]:
        pointer = " (see What failed)" if each["reason"] in _TOLD_AS_FAILURES else ""
        missing.append(_bullet(each["urls"], "URL", each["why"] + pointer, examples.get(each["reason"], [])))
    on_purpose = [
        _bullet(
            group.size,
            "URL",
            _SKIPS.get(group.cause, f"skipped as {group.cause}"),
            [each.name for each in group.examples[:_EXAMPLES_OF_SKIPS]],
        )
        for group in facts.skipped
    ]
    blocks: list[Block] = ["Missing from the crawl:", Bullets(missing)] if missing else []
    if on_purpose:
        blocks += ["Skipped on purpose, and not counted as missing:", Bullets(on_purpose)]
    return blocks


def failures(facts: Facts) -> list[Block]:
    blocks: list[Block] = []
    if bullets := _by_cause(facts.failed, "URL"):
        blocks.append(Bullets(bullets))
    if bullets := _by_cause(facts.set_aside, "host"):
        blocks += ["These hosts were set aside, which means that the run gave up on them:", Bullets(bullets)]
    others = (
        (facts.failed_revisits, "page", "could not be revisited, so the stored version may be out of date"),
        (facts.failed_checks, "link check", "failed"),
        (facts.pages_with_errors, "stored page", "met an error in a document reader, a selector or a plug-in"),
    )
    bullets = [
        _bullet(group.size, noun, phrase, [_with_detail(each) for each in group.examples])
        for group, noun, phrase in others
        if group
    ]
    if bullets:
        blocks += ["Apart from that:", Bullets(bullets)] if blocks else [Bullets(bullets)]
    return blocks


def main_cause(facts: Facts) -> str:
    """Return a clause that says why a crawl has no page, with the colon before it. It is empty if nothing shows why."""
    clauses = [(group, f"{_subject(group, 'host')} {_failure(group)}") for group in facts.set_aside]
    clauses += [(group, f"{_subject(group, 'URL')} {_failure(group)}") for group in facts.failed]
    phrases = _SKIPS | {each["reason"]: each["why"] for each in facts.coverage["left_out"]}
    for group in (*facts.left_out, *facts.skipped):
        skipped = f"the crawl skipped {counted(group.size, 'URL')} {phrases.get(group.cause, f'as {group.cause}')}"
        clauses.append((group, "robots.txt forbids it" if group.cause == Skip.ROBOTS else skipped))
    if not clauses:
        return ""
    _, clause = max(clauses, key=lambda pair: pair[0].size)
    return f": {clause}" if len(clauses) == 1 else f": {clause}, among other causes"


def is_abridged(groups: Sequence[Group]) -> bool:
    """Whether `failures` names only some of the members of these groups."""
    return len(groups) > _MOST_CAUSES or any(group.size > len(group.examples) for group in groups)


def _subject(group: Group, noun: str) -> str:
    return shortened(group.examples[0].name) if group.size == 1 else counted(group.size, noun)


def _by_cause(groups: Sequence[Group], noun: str) -> list[Bullet]:
    bullets = [
        _bullet(
            group.size,
            noun,
            _failure(group),
            [each.name if group.status else _with_detail(each) for each in group.examples],
        )
        for group in groups[:_MOST_CAUSES]
    ]
    if rest := groups[_MOST_CAUSES:]:
        bullets.append(
            Bullet(f"{sum(group.size for group in rest):,} more failed for {counted(len(rest), 'other cause')}.")
        )
    return bullets


def _failure(group: Group) -> str:
    if group.status:
        name = responses.get(group.status)
        return f"answered HTTP {group.status}" + (f" ({name})" if name else "")
    return _FAILURES.get(group.cause, f"failed with {group.cause}")


def _bullet(amount: int, noun: str, phrase: str, examples: Sequence[str]) -> Bullet:
    text = f"{counted(amount, noun)} {phrase}"
    if not examples:
        return Bullet(f"{text}.")
    return Bullet(f"{text}:" if amount == len(examples) else f"{text}, such as:", [*map(shortened, examples)])


def _with_detail(example: Example) -> str:
    return f"{example.name} ({example.detail})" if example.detail else example.name
