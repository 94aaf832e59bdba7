"""Choosing the requests of a lease from the queues of an open origin. This is where robots.txt is applied."""

from functools import partial
from itertools import compress

from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.guesses.content_checks import ContentChecks
from raycrawl.schedule.hosts.cookie_jars import CookieJars
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.robots_fetch import robots_request
from raycrawl.schedule.leases.asset_requests import AssetRequests
from raycrawl.schedule.leases.result_handler import ProbeHandler
from raycrawl.schedule.priority.order import relevance_of
from raycrawl.schedule.queues.frontier_probes import FrontierProbes
from raycrawl.schedule.sessions.sessions import Sessions
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.patterns import pattern_of

# A lease has at most this many pages that trap control inspects, so that its verdicts are never far behind.
_MAX_INSPECTED = 16
# An index can name billions of URLs, so its sitemaps are read only while the queue is shorter than this.
_ENOUGH_WAITING = 10_000


class RequestPicker:
    """Takes the next requests out of an origin's queues, in the order of `Queue` in records/kinds.py.

    A request that may not be made is skipped with a decision, or held back by trap control. So a call can return no
    request although the origin had some waiting. Pages never share a call with other kinds.
    """

    def __init__(
        self,
        host_table: HostTable,
        admission: Admission,
        content_checks: ContentChecks,
        cookie_jars: CookieJars,
        masking: Masking,
        assets: AssetRequests,
        sessions: Sessions,
        on_probe: ProbeHandler,
    ) -> None:
        """`on_probe` is called without a result for each probe that robots.txt forbids, or that has a payload."""
        self._host_table, self._admission, self._content_checks = host_table, admission, content_checks
        self._cookie_jars, self._masking, self._assets, self._on_probe = cookie_jars, masking, assets, on_probe
        self._sessions = sessions
        self._frontier_probes = FrontierProbes(host_table.job, is_recrawl=host_table.is_recrawl)

    def take(self, origin: Origin, most: int, least_relevance: float, now: float) -> list[Request]:
        if origin.probes_and_trials and not origin.probes_and_trials[0].rules.is_page:
            return self._take_probe(origin, now)
        # Sitemaps and pages take turns, and a page goes first.
        is_sitemaps_turn = origin.last_lease_had_pages and len(origin.queue) < _ENOUGH_WAITING
        if (is_sitemaps_turn or not origin.queue) and (sitemap := self._take_sitemap(origin)):
            origin.last_lease_had_pages = False
            return [sitemap]
        origin.last_lease_had_pages = True
        return self._take_pages(origin, most, least_relevance)

    def take_assets(self, origin: Origin, most: int, now: float) -> list[Request]:
        return self._assets.pick(origin, most, partial(self._refusal, origin), now)

    def take_background(self, origin: Origin, most: int) -> list[Request]:
        """Take background requests. If a kind yields to pages, a page's own row answers for a URL that is both."""
        requests = origin.background.take(most)
        are_pages = self._admission.were_admitted([request.url for request in requests])
        self._host_table.load_urls(request.url for request in compress(requests, are_pages))
        taken = []
        for request, is_a_page in zip(requests, are_pages, strict=True):
            if request.rules.yields_to_page and is_a_page and self._has_page_row(origin, request):
                self._host_table.skip(request, Refusal(Skip.IS_PAGE, "it is one of the crawl's pages"))
            elif request.rules.yields_to_page and request.url in self._assets.fetched_urls:
                self._host_table.skip(request, Refusal(Skip.IS_ASSET, "it was fetched to render a page"))
            elif self._is_allowed(origin, request):
                taken.append(request)
        return taken

    def _has_page_row(self, origin: Origin, request: Request) -> bool:
        """Whether a URL that was admitted as a page has surely been requested as one, with a result that holds.

        A limit on pages or trap control may have stopped it. And a circle of redirects may have set a cookie since.
        """
        url, pattern = request.url, pattern_of(request.url)
        is_waiting = url in origin.queue or any(retry.url == url for retry in origin.retries)
        may_be_trap = pattern in origin.held or pattern in origin.refused_patterns
        may_be_over_limit = self._host_table.page_limit_refusal(origin.host.pages)
        return not (is_waiting or may_be_trap or may_be_over_limit or url in request.trail)

    def _take_probe(self, origin: Origin, now: float) -> list[Request]:
        probe = origin.probes_and_trials.pop(0)
        if not has_payload(probe.url) and self._robots_allow(origin, probe.url):
            return [probe]
        self._on_probe(origin, probe, None, now)
        return []

    def _take_sitemap(self, origin: Origin) -> Request | None:
        traps = self._host_table.job.traps
        while origin.sitemaps:
            sitemap, empty = origin.sitemaps.pop(0), origin.empty_sitemaps_in_a_row
            if sitemap.hops > 1 and empty >= traps.patience and not traps.allows(sitemap.url):
                self._host_table.skip(sitemap, Refusal(Skip.TRAP, f"the last {empty} sitemaps listed no page"))
            elif self._is_allowed(origin, sitemap):
                return sitemap
        return None

    def _take_pages(self, origin: Origin, most: int, least_relevance: float) -> list[Request]:
        host, inspected, new_pages = origin.host, 0, 0
        traps = self._content_checks.trap_detector(host)
        requests: list[Request] = []
        while len(requests) < most and inspected < _MAX_INSPECTED:
            is_on_trial = bool(origin.probes_and_trials) and origin.probes_and_trials[0].rules.is_page
            if not is_on_trial and not (origin.queue and relevance_of(origin.queue.peek()) >= least_relevance):
                break
            if is_on_trial:
                request = origin.probes_and_trials.pop(0)
            else:
                request = self._frontier_probes.next_page(origin.queue, self._host_table.pages)
            if (name := self._missing_secret(origin, request.url)) and self._ask_for_cookies(origin, request, name):
                break
            if not self._is_allowed(origin, request):
                continue
            if request.stored_version and request.stored_version.content_id:  # A revisit adds no page, and is no trap.
                requests.append(request)
                continue
            if refusal := self._host_table.page_limit_refusal(host.pages + new_pages):
                if new_pages:  # The pages before it on this lease may yet fail, and leave room for it.
                    origin.push_front(request)
                    break
                self._host_table.skip(request, refusal)
                continue
            pattern = pattern_of(request.url)
            if traps and not is_on_trial and self._content_checks.holds_back(traps, request, pattern):
                origin.hold(pattern, request._replace(inspection=None, drawn_from=None))
                continue
            if inspection := self._content_checks.inspection_for(host, request, pattern):
                request = request._replace(inspection=inspection)
            requests.append(request)
            self._frontier_probes.count(request)
            new_pages += 1
            if traps and inspection and inspection.features_up_to:
                inspected += 1
                if traps.has_enough_under_way(request, inspected):
                    break
        return requests

    def _ask_for_cookies(self, origin: Origin, request: Request, name: str) -> bool:
        """Probe the page that led to a URL which needs a cookie's value, and return whether that probe was queued.

        A run begins with no cookies, so a URL from an earlier run can lack one. Each cookie is asked for only once.
        """
        if not name.startswith("cookie.") or name in origin.asked_for_cookies:
            return False
        origin.asked_for_cookies += (name,)
        via = request.via or ""
        is_usable = via.startswith(origin.name + "/") and not (has_payload(via) or self._missing_secret(origin, via))
        origin.push_front(request)
        origin.push_front(Request.probe(Kind.COOKIE_PROBE, via if is_usable else origin.name + "/"))
        return True

    def _missing_secret(self, origin: Origin, url: str) -> str | None:
        """The name of a placeholder in the URL that has no value in this run. Placeholders look like `<name>`."""
        return self._masking.missing_secret(url, self._cookie_jars.for_origin(origin)) if "<" in url else None

    def _is_allowed(self, origin: Origin, request: Request) -> bool:
        """Whether the request may be made. If it may not, it is skipped."""
        if refusal := self._refusal(origin, request):
            self._host_table.skip(request, refusal)
        return refusal is None

    def _refusal(self, origin: Origin, request: Request) -> Refusal | None:
        if name := self._missing_secret(origin, request.url):
            return Refusal(Skip.MISSING_SECRET, f"<{name}> has no value in this run")
        if self._sessions.is_login_page(origin, request):
            return Refusal(Skip.EXCLUDED, "it is the page of the job's login form")
        return (
            None if self._robots_allow(origin, request.url) else Refusal(Skip.ROBOTS, robots_request(origin.name).url)
        )

    def _robots_allow(self, origin: Origin, url: str) -> bool:
        assert origin.robots is not None
        if "<" in url:
            url = self._masking.true_url(url, self._cookie_jars.for_origin(origin))
        return origin.robots.allows(url)
