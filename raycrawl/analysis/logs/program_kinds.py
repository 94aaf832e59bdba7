"""What kind of program a name stands for. A crawler follows links through sites that are not its own."""

import re
from functools import cache

import crawleruseragents

from raycrawl.web.robots import TOKEN

# These are the kinds of the other programs, each with its words for the report.
KINDS = {
    "site_software": "a site's software",
    "monitor": "monitor",
    "library": "library or tool",
    "feed_reader": "feed reader",
    "link_preview": "link preview",
    "scanner": "security scanner",
    "other": "unknown",
}
# The list of known robots tags each entry. An entry with any other tag is a crawler.
_KIND_OF_TAG = {
    "monitoring": "monitor",
    "http-library": "library",
    "browser-automation": "library",
    "feed-reader": "feed_reader",
    "social-preview": "link_preview",
    "scanner": "scanner",
}
# These patterns are for names that the list lacks or tags badly: to it, WordPress and webhooks are SEO crawlers. They
# ignore case, and the first kind with a pattern that is found in a name wins. They are model-labelled.
_PATTERNS_OF_KIND = {
    "crawler": "crawl spider scrap[ey] httrack colly larbin pinterestbot webindexer",
    "site_software": r"""wordpress ^wp\b wp$ jetpack woocommerce drupal$ joomla magento typo3 mediawiki moodle shopify
        \bcron easycron webhook \bhook ^apache$ ^nginx varnish litespeed lscache cloudfront ^nitro prefetch imgproxy
        ^next\b ^vercel ^(stripe|paypal|mollie|klaviyo|zapier|ifttt|sendgrid|akismet|vaultpress) let's.encrypt
        wordfence total.cache""",
    "monitor": r"""health uptime monitor probe$ ^check_ blackbox ^alwayson synthetic
        ^(googlehc|envoy|consul|prometheus|monit|nagios|icinga|munin|gatus|haproxy)\b""",
    "library": r"""http.?(client|request) ^guzzle ^postman ^insomnia ^restsharp ^apachebench ^aria2 ^appengine
        ^(java|ruby|python|php|node|undici|deno|bun|dart|perl|lwp|libcurl|pycurl|faraday|got|reqwest|dalvik|indy|chef)\b
        powershell apps-script""",
    "feed_reader": "feed ^rss rss$ reeder liferea akregator newsboat netnewswire podcast",
    "link_preview": "preview unfurl ^ms-office",
}


@cache
def known_robots_pattern() -> str:
    """Return one regular expression that matches any known robot's name, up to the end of that word."""
    return _any_of([TOKEN, *(entry["pattern"] for entry in crawleruseragents.CRAWLER_USER_AGENTS_DATA)])


@cache
def kind_expression() -> str:
    """Return SQL for the kind of a program, which is null for a name that nothing is known of.

    It reads the columns `name` and `entry`, the text that `known_robots_pattern` found in the user agent.
    """
    by_tag: dict[str, list[str]] = {}
    for entry in crawleruseragents.CRAWLER_USER_AGENTS_DATA:
        if _KIND_OF_TAG.keys() >= set(entry["tags"]):
            by_tag.setdefault(_KIND_OF_TAG[entry["tags"][0]], []).append(entry["pattern"])
    # A listed name such as MediaMonitoringBot has a telling word only by chance, so its tag decides.
    words = [
        f"when regexp_matches(name, {_quoted('|'.join(patterns.split()))}, 'i')"
        + ("" if kind == "crawler" else " and not (entry <> '' and name ilike '%bot')")
        + f" then '{kind}'"
        for kind, patterns in _PATTERNS_OF_KIND.items()
    ]
    tags = [f"when regexp_full_match(entry, {_quoted(_any_of(each))}) then '{kind}'" for kind, each in by_tag.items()]
    return f"case {' '.join(words + tags)} when entry <> '' then 'crawler' end"


def _any_of(patterns: list[str]) -> str:
    """Where two alternatives match, the first one is taken. So the longer patterns come first."""
    plain = (pattern for pattern in patterns if not re.search(r"\(\?<?[=!]", pattern))  # DuckDB has no lookaround.
    return f"(?:{'|'.join(sorted(plain, key=len, reverse=True))})[a-zA-Z]*"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
