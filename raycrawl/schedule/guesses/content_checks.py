"""What a host's answers change about what is worth fetching from it: sitemaps, walls, noise, traps and parameters."""

import json

from raycrawl.records.content import Inspection, Noise
from raycrawl.records.decisions import NoiseMeasured
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.evidence.traps import TrapDetector
from raycrawl.schedule.guesses.parameter_rules import ParameterRules
from raycrawl.schedule.guesses.trap_trials import TrapTrials
from raycrawl.schedule.guesses.walls import Walls
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.robots_fetch import robots_request
from raycrawl.schedule.priority.order import relevance_of
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.web.http.masking import Masking
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import origin_of, site_of

_MAX_EXAMINED = 16  # on one lease, so that the verdict on a pattern is never far behind
_PAGES_BEFORE_EXAMINING = 12
_ENOUGH_WAITING = 10_000  # an index can name billions of URLs, so its sitemaps are read as the queue runs down


class ContentChecks:
    def __init__(self, host_table: HostTable, admission: Admission, refused: RefusedUrls, masking: Masking) -> None:
        self._host_table, self._admission, self._masking = host_table, admission, masking
        self._walls, self._trials = Walls(host_table, admission.scope), TrapTrials(host_table, refused)
        self._parameters = ParameterRules(host_table, admission)
        self._examines_all = host_table.job.limits.min_yield is not None
        # These probes are not about content. The caller takes them.
        self.others_probes: list[tuple[Request, Result | None]] = []
        self._asked_for_cookies: set[tuple[str, str]] = set()  # origins, each with a placeholder's name
        self.judged = self.fruitful = 0  # pages, and those with new content, if all are examined

    def take_requests(self, origin: Origin, most: int, least_relevance: float, now: float) -> list[Request]:
        """The next probe, the next sitemap or the next pages that robots.txt and trap control allow."""
        if origin.checks and not origin.checks[0].rules.is_page:
            if self._robots_allow(origin, (probe := origin.checks.pop(0)).url):
                return [probe]
            self.take_probe(origin, probe, None, now)
            return []
        # Sitemaps and pages take turns, and a page goes first.
        is_sitemaps_turn = origin.gave_pages and len(origin.queue) < _ENOUGH_WAITING
        if (is_sitemaps_turn or not origin.queue) and (sitemap := self._take_sitemap(origin)):
            origin.gave_pages = False
            return [sitemap]
        origin.gave_pages = True
        self._watch_for_traps(origin.host)
        return self._take_pages(origin, most, least_relevance)

    def learn(self, origin: Origin, request: Request, result: Result) -> None:
        """From a wall, or a result that finished its URL."""
        self._walls.observe(origin, request, result)
        if result.outcome is Outcome.WALL:
            return
        if request.kind == "sitemap":
            origin.empty_sitemaps = 0 if result.listed else origin.empty_sitemaps + 1
        elif request.stored_version and request.stored_version.content_id:
            pattern, has_changed = pattern_of(request.url), result.outcome is Outcome.OK
            if origin.host.noise.count_revisit(pattern, has_changed=has_changed):
                self._measure(origin.host, request.url, pattern)
        elif result.listed is not None:  # a seed that turned out to be a sitemap
            self._admission.remember_sitemaps([request._replace(kind=Kind.SITEMAP, via=origin.name)])
        else:
            self._learn_from_page(origin.host, request, result)

    def take_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        """`result` is None if the probe could not be made."""
        host = origin.host
        if probe.kind is Kind.WALL_PROBE:
            if origin.wall.checked:
                self._walls.take_probe(origin, result, now)
        elif probe.kind not in (Kind.NOISE_PROBE, Kind.PARAMETER_PROBE):
            self.others_probes.append((probe, result))
        elif probe.kind is Kind.PARAMETER_PROBE:
            self._parameters.take_probe(host, probe, result)
        elif not host.noise.is_measuring:
            return
        elif following := host.noise.take_probe(probe, result):
            self._send(following)
        else:
            pattern, has_changed = host.noise.finish()
            if has_changed or host.noise.rules(pattern):
                self._host_table.decisions.append(
                    NoiseMeasured(probe.url, pattern, json.dumps(host.noise.rules(pattern)))
                )
            if has_changed and host.traps:
                host.traps.judge_anew(pattern)
                self._trials.release(host, host.traps)
            self._parameters.after_measuring(host, probe.url, has_noise_changed=has_changed)

    def when_idle(self, host: Host, now: float) -> None:
        """The host has nothing left in its queues, so what was put last gets its turn."""
        for origin in host.origins:
            if origin.set_aside:
                continue
            if origin.held and host.traps:
                self._try_held(origin, host.traps)
            if not any(each.waiting for each in host.origins):
                self._walls.when_idle(origin, now)
            if any(each.waiting for each in host.origins):
                return

    def _try_held(self, origin: Origin, traps: TrapDetector) -> None:
        """Nothing is tried or refused on the strength of noise that was measured elsewhere, or not at all."""
        noise = origin.host.noise
        for pattern in origin.held:
            is_due = not noise.has_measured(pattern) and (traps.is_out_of_patience(pattern) or not noise.has_measured())
            if (
                is_due
                and (url := noise.latest_url(pattern))
                and self._measure(origin.host, url, pattern, is_urgent=True)
            ):
                return
        self._trials.when_idle(origin, traps)

    def _watch_for_traps(self, host: Host) -> None:
        if host.traps is None and (self._host_table.job.traps.enabled or self._examines_all):
            # A site's links often go to one of its two names, and are redirected to the other.
            site = site_of(host.name)
            twin = self._host_table.hosts.get(f"www.{site}" if site == host.name else site)
            host.traps = (twin and twin.traps) or TrapDetector(self._host_table.job.traps)

    def _take_pages(self, origin: Origin, most: int, least_relevance: float) -> list[Request]:
        host, traps, examined, new_pages = origin.host, origin.host.traps, 0, 0
        requests: list[Request] = []
        while len(requests) < most and examined < _MAX_EXAMINED:
            is_on_trial = bool(origin.checks) and origin.checks[0].kind == "page"
            if not is_on_trial and not (origin.queue and relevance_of(origin.queue.peek()) >= least_relevance):
                break
            request = origin.checks.pop(0) if is_on_trial else origin.queue.pop()
            if name := self._masking.missing_secret(request.url, host.cookies):
                if self._ask_for_cookies(origin, request, name):
                    break
                self._host_table.skip(request, (Skip.MISSING_SECRET, f"<{name}> has no value in this run"))
                continue
            if not self._robots_allow(origin, request.url):
                self._skip_as_forbidden(origin, request)
                continue
            if request.stored_version and request.stored_version.content_id:
                requests.append(request)
                continue
            if overflow := self._host_table.overflow(host.pages + new_pages):
                if new_pages:  # they may yet fail, and leave room
                    origin.put_back(request)
                    break
                self._host_table.skip(request, overflow)
                continue
            pattern = pattern_of(request.url)
            if traps and not is_on_trial and traps.holds_back(request, pattern):
                origin.held.setdefault(pattern, {})[request.url] = request._replace(inspection=None)
                continue
            wants_features = traps is not None and (
                self._examines_all or self._is_worth_examining(host, traps, request, pattern)
            )
            wants_hashes = self._parameters.wants_hashes(host, request.url)
            if wants_features or wants_hashes:
                request = request._replace(
                    inspection=Inspection(Noise(host.noise.rules(pattern)), wants_features, wants_hashes)
                )
            requests.append(request)
            examined, new_pages = examined + wants_features, new_pages + 1
        return requests

    def _ask_for_cookies(self, origin: Origin, request: Request, name: str) -> bool:
        """A run begins with no cookies, so the page that led to the URL is probed, once. Returns whether it will be."""
        if not name.startswith("cookie.") or (origin.name, name) in self._asked_for_cookies:
            return False
        self._asked_for_cookies.add((origin.name, name))
        via = request.via or ""
        is_usable = via.startswith(origin.name + "/") and not self._masking.missing_secret(via, origin.host.cookies)
        url = via if is_usable else origin.name + "/"
        origin.put_back(request)
        origin.checks.insert(0, Request.probe(Kind.COOKIE_PROBE, url))
        return True

    def _is_worth_examining(self, host: Host, traps: TrapDetector, request: Request, pattern: str) -> bool:
        """Most hosts of a broad crawl give a few pages, which no verdict could stop."""
        is_large = host.pages >= min(_PAGES_BEFORE_EXAMINING, self._host_table.job.traps.patience)
        return is_large and traps.wants_to_examine(request, pattern)

    def _learn_from_page(self, host: Host, request: Request, result: Result) -> None:
        url, traps, pattern = request.url, host.traps, pattern_of(request.url)
        self.judged += result.outcome is not Outcome.REDIRECT
        has_marks = result.outcome is Outcome.OK and host.noise.count_page(request, pattern) and traps is not None
        has_marks = has_marks and not result.is_static
        is_surprise = False
        if traps and result.outcome is Outcome.REDIRECT:
            traps.pass_on(request)
        elif traps and result.features:
            barren_before = traps.barren_pages(pattern)
            if traps.take_in(request, pattern, result.features):
                self.fruitful += 1
                self._trials.release(host, traps)
                is_surprise = host.noise.has_measured(pattern) and host.noise.is_surprise(pattern, barren_before)
        bears_on_a_rule = self._parameters.take_in(host, request, result)
        if result.outcome is Outcome.OK and (has_marks or is_surprise or bears_on_a_rule):
            self._measure(host, url, pattern, is_urgent=is_surprise or bool(host.proposed_rules))

    def _measure(self, host: Host, url: str, pattern: str, *, is_urgent: bool = False) -> bool:
        """Returns whether a measurement has begun."""
        if probe := host.noise.begin(url, pattern, is_urgent=is_urgent):
            self._send(probe)
        return probe is not None

    def _send(self, probe: Request) -> None:
        self._host_table.origin(origin_of(probe.url)).checks.append(probe)

    def _take_sitemap(self, origin: Origin) -> Request | None:
        while origin.sitemaps:
            sitemap = origin.sitemaps.pop(0)
            is_endless = sitemap.hops > 1 and origin.empty_sitemaps >= self._host_table.job.traps.patience
            if is_endless and not self._host_table.job.traps.allows(sitemap.url):
                self._host_table.skip(sitemap, (Skip.TRAP, f"the last {origin.empty_sitemaps} sitemaps listed no page"))
            elif self._robots_allow(origin, sitemap.url):
                return sitemap
            else:
                self._skip_as_forbidden(origin, sitemap)
        return None

    def _robots_allow(self, origin: Origin, url: str) -> bool:
        assert origin.robots is not None
        return origin.robots.allows(self._masking.true_url(url, origin.host.cookies))

    def _skip_as_forbidden(self, origin: Origin, request: Request) -> None:
        self._host_table.skip(request, (Skip.ROBOTS, robots_request(origin.name).url))
