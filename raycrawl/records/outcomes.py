"""The stored names for how a request ended, and for why a URL was refused."""

from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    """How a request ended. The values are stored, and docs/output.md explains each."""

    OK = "ok"
    UNCHANGED = "unchanged"
    REDIRECT = "redirect"
    HTTP_ERROR = "http_error"
    BAD_REDIRECT = "bad_redirect"
    REDIRECT_LOOP = "redirect_loop"
    TOO_LARGE = "too_large"
    TOO_COMPLEX = "too_complex"
    BAD_COMPRESSION = "bad_compression"
    BAD_RESPONSE = "bad_response"
    BAD_SITEMAP = "bad_sitemap"
    INCOMPLETE = "incomplete"
    CONNECTION_CLOSED = "connection_closed"
    TIMEOUT = "timeout"
    CONNECT_ERROR = "connect_error"
    TLS_ERROR = "tls_error"
    DNS_NOT_FOUND = "dns_not_found"
    DNS_ERROR = "dns_error"
    INTERRUPTED = "interrupted"
    INTERNAL_ERROR = "internal_error"
    PLUGIN_ERROR = "plugin_error"
    WALL = "wall"
    PROXY_ERROR = "proxy_error"
    NOT_RENDERED = "not_rendered"  # A revisit could not render a page that is stored with its DOM.
    # No row has these two outcomes, because they are about us and not about the host.
    RESOLVER_DOWN = "resolver_down"
    PRIVATE_ADDRESS = "private_address"


class Skip(StrEnum):
    """Why a URL was refused. The values are stored, and docs/output.md explains each."""

    OUT_OF_SCOPE = "out_of_scope"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not_included"
    NOFOLLOW = "nofollow"
    MAX_DEPTH = "max_depth"
    MAX_PAGES_PER_HOST = "max_pages_per_host"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    URL_TOO_LONG = "url_too_long"
    ROBOTS = "robots"
    CRAWL_DELAY = "crawl_delay"
    PRIVATE_ADDRESS = "private_address"
    NO_HTTPS = "no_https"
    WWW_ONLY = "www_only"
    MISSING_SECRET = "missing_secret"
    SLOW_PATTERN = "slow_pattern"
    BLOCKED = "blocked"
    CROSS_HOST = "cross_host"
    IGNORED_PARAMETER = "ignored_parameter"
    TRAP = "trap"
    NO_SUCH_HOST = "no_such_host"
    FILTERED = "filtered"
    UNSAFE = "unsafe"
    ANSWER_LOST = "answer_lost"  # A form may have been posted. The views show its URL as failed.
    PLUGIN_ERROR = "plugin_error"
    RESULT_PAGE = "result_page"
    MAX_FORM_REQUESTS = "max_form_requests"
    # Only link checks are refused for these two reasons, and only they and assets for the last.
    IS_PAGE = "is_page"
    IS_ASSET = "is_asset"
    HOST_UNAVAILABLE = "host_unavailable"


class Refusal(NamedTuple):
    """Why a request is skipped."""

    reason: Skip
    detail: str  # This names the rule, such as the job key and its value.
