"""The words for what a crawl left out, and for what would fetch it.

store/tables/verdicts.py decides which URLs count as left out, and for which reason.
"""

from collections.abc import Mapping, Sequence
from typing import TypedDict

# This stands in for the `render_error` of a page that only a later decision found to need rendering.
FOUND_TO_NEED_RENDERING = "it was stored before pages like it were found to need rendering"

# Each reason has a description of its URLs, and the remedy that would fetch them.
_EXPLANATIONS = {
    "unreachable": ("waiting on hosts that were set aside", "crawl again once the cause is gone"),
    "failed": ("that failed, other than by 404 or 410", "crawl with --retry-failed"),
    "too_large": ("over the limit on a body's size", "raise fetch.max_bytes, and crawl with --retry-failed"),
    "needs_rendering": (
        "stored without the content that scripts add",
        "mend the cause in render_error, and crawl again",
    ),
    "sitemap": ("of sitemaps that could not be read", "crawl with --retry-failed, or set traps.allow"),
    "trap": ("taken for a trap", "set traps.allow, or raise traps.patience"),
    "nofollow": ("behind nofollow links", "if the site is yours, set fetch.hosts.HOST.own: true"),
    "unsafe": ("that may log out or change something", "set scope.allow_unsafe"),
    "max_depth": ("too many links away from a seed", "raise limits.max_depth"),
    "max_pages_per_host": ("on hosts that reached their limit of pages", "raise limits.max_pages_per_host"),
    "answer_lost": ("of forms whose answer was lost", "a form is never posted twice, so crawl into a new folder"),
    "max_form_requests": ("of results of forms that reached their limit", "raise forms.max_requests"),
    "crawl_delay": ("on hosts with a long Crawl-delay", "raise politeness.max_wait"),
    "private_address": ("on hosts with no public address", "set network.allow"),
    "ignored_parameter": ("taken for copies without a check", "resume the crawl"),
    "plugin_error": ("on which the URL filter failed", "mend plugins.url_filter"),
    "missing_secret": ("that hold a secret which this run lacks", "give it in fetch.hosts, or recrawl"),
    "slow_pattern": ("on which a pattern of the scope took too long", "mend the pattern"),
    "cross_host": ("listed only by another site's sitemap", "give them as seeds"),
    "too_many_redirects": ("at the end of too many redirects", "give them as seeds"),
    "url_too_long": ("with over 4,096 characters", "no setting allows them"),
}


class LeftOut(TypedDict):
    """The URLs that were left out for one reason."""

    reason: str
    urls: int
    why: str
    remedy: str


def explained(counts: Mapping[str, int]) -> list[LeftOut]:
    """Explain the number of URLs for each reason. The reason with the most URLs comes first."""
    left_out = []
    for reason in sorted(counts, key=lambda reason: (-counts[reason], reason)):
        if counts[reason]:
            why, remedy = _EXPLANATIONS[reason]
            left_out.append(LeftOut(reason=reason, urls=counts[reason], why=why, remedy=remedy))
    return left_out


def headline(left_out: Sequence[LeftOut]) -> str:
    urls = sum(each["urls"] for each in left_out)
    return f"{urls:,} {'URL was' if urls == 1 else 'URLs were'} left out"


def in_words(left_out: LeftOut) -> str:
    return f"{left_out['urls']:,} {left_out['why']} ({left_out['reason']}): {left_out['remedy']}"
