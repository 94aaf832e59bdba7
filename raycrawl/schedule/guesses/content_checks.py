"""What a host's responses change about what is worth fetching from it.

There are five guesses, and each has its own rules. Rendering is in render_trials.py, walls in walls.py, parameters in
parameter_rules.py, traps in trap_trials.py and evidence/traps.py, and the noise that the last two allow for in
evidence/noise.py. This module says which pages they need inspected, hands them the results, and makes a change in one
of them known to the others.
"""

import json
import math

from raycrawl.records.content import Inspection, Noise
from raycrawl.records.decisions import NoiseMeasured
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.evidence.traps import TrapDetector
from raycrawl.schedule.forms.searches import Searches
from raycrawl.schedule.guesses.parameter_rules import ParameterRules
from raycrawl.schedule.guesses.render_trials import RenderTrials
from raycrawl.schedule.guesses.trap_trials import TrapTrials
from raycrawl.schedule.guesses.walls import Walls
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import origin_of, site_of

# Most hosts of a broad crawl give only a few pages, which no verdict could stop. So the first ones are not inspected.
_PAGES_BEFORE_INSPECTING = 12


class ContentChecks:
    """The guesses of one shard. All that they know of a host is kept on the `Host`, and is spilled with it."""

    def __init__(self, host_table: HostTable, admission: Admission, refused: RefusedUrls) -> None:
        self._host_table, self._admission = host_table, admission
        self._walls, self._trials = Walls(host_table, admission.scope), TrapTrials(host_table, refused)
        self._parameters, self._rendering = ParameterRules(host_table, admission), RenderTrials(host_table, refused)
        self.searches = Searches(host_table, admission)
        self._inspects_all = host_table.job.limits.min_yield is not None
        # These two serve `limits.min_yield`. They count the pages, and those of them that had new content.
        self.pages_judged = self.pages_with_new_content = 0

    def trap_detector(self, host: Host) -> TrapDetector | None:
        """The host's detector. None means that the job needs none, or that the host is too small for one so far."""
        if host.traps is None and (self._host_table.job.detects_traps or self._inspects_all):
            # A site's links often go to one of its two names and are redirected to the other, so the two share one.
            site = site_of(host.name)
            twin = self._host_table.hosts.get(f"www.{site}" if site == host.name else site)
            if twin and twin.traps:
                host.traps = twin.traps
            elif self._inspects_all or self._is_large(host):
                host.traps = TrapDetector(self._host_table.job.traps)
        return host.traps

    def holds_back(self, traps: TrapDetector, request: Request, pattern: str) -> bool:
        """Whether trap control holds back a page that is about to be leased."""
        is_suspect = self._host_table.job.detects_traps and traps.holds_back(request, pattern)
        return is_suspect and not self._admission.result_pages.exempts(request)

    def inspection_for(self, host: Host, request: Request, pattern: str) -> Inspection | None:
        """What the task should measure in a page that is about to be leased. `pattern` is that of its URL."""
        if submission := self.searches.submission_for(request):
            return Inspection(submission=submission)
        largest = 0.0
        if host.traps and self._inspects_all:
            largest = math.inf
        elif host.traps and self._is_large(host):
            largest = host.traps.bytes_to_inspect(request, pattern)
        wants_hashes = self._parameters.wants_hashes(host, request.url)
        if not (largest or wants_hashes):
            return None
        return Inspection(Noise(host.noise.rules(pattern)), features_up_to=largest, wants_hashes=wants_hashes)

    def watch_for_walls(self, origin: Origin, request: Request, result: Result) -> None:
        """Take in a wall, or a result that finished its URL. Results must come in the order of their requests."""
        self._walls.observe(origin, request, result)

    def learn(self, origin: Origin, request: Request, result: Result) -> None:
        """Take in a result that finished its URL, once it has been processed. Extracted fields count as content."""
        if result.trial:
            self._rendering.take_result(origin.host, request, result.trial)
        if request.kind is Kind.SITEMAP:
            origin.empty_sitemaps_in_a_row = 0 if result.listed else origin.empty_sitemaps_in_a_row + 1
        elif not request.rules.is_page:
            return
        elif request.stored_version and request.stored_version.content_id:
            pattern, has_changed = pattern_of(request.url), result.outcome is Outcome.OK
            if origin.host.noise.count_revisit(pattern, has_changed=has_changed):
                self._measure_noise(origin.host, request.url, pattern)
        elif result.listed is not None:  # A seed has turned out to be a sitemap.
            self._admission.remember_requests([request._replace(kind=Kind.SITEMAP, via=origin.name)])
        else:
            self.searches.take_result(request, result)
            # The search judges its own pages, and a probe of one would submit the form again.
            if not (request.inspection and request.inspection.submission):
                self._learn_from_page(origin.host, request, result)

    def take_wall_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        if origin.wall.checked:
            self._walls.take_probe(origin, result, now)

    def take_parameter_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        self._parameters.take_probe(origin.host, probe, result)

    def take_noise_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        host = origin.host
        if not host.noise.is_measuring:
            return
        if next_probe := host.noise.take_probe(probe, result):
            self._send(next_probe)
            return
        pattern, has_changed = host.noise.finish()
        if has_changed or host.noise.rules(pattern):
            self._host_table.decisions.append(NoiseMeasured(probe.url, pattern, json.dumps(host.noise.rules(pattern))))
        if has_changed and host.traps:
            host.traps.reset_pattern(pattern)
            self._trials.release(host, host.traps)
        self._parameters.after_measuring(host, probe.url, has_noise_changed=has_changed)

    def when_idle(self, host: Host, now: float) -> None:
        """The host has nothing left in its queues, so URLs that were held back or met a wall get their turn."""
        for origin in host.origins:
            if origin.state is State.SET_ASIDE:
                continue
            if origin.held and host.traps:
                self._try_held(origin, host.traps)
            if not any(each.waiting for each in host.origins):
                self._walls.when_idle(origin, now)
            if any(each.waiting for each in host.origins):
                return

    def _is_large(self, host: Host) -> bool:
        return host.pages >= min(_PAGES_BEFORE_INSPECTING, self._host_table.job.traps.patience)

    def _try_held(self, origin: Origin, traps: TrapDetector) -> None:
        """Noise is measured first where that is due, so that no URL is refused before its own noise is known."""
        host, noise = origin.host, origin.host.noise
        for pattern in origin.held:
            is_due = not noise.has_measured(pattern) and (traps.is_out_of_patience(pattern) or not noise.has_measured())
            url = noise.latest_url(pattern) if is_due else None
            if url and self._measure_noise(host, url, pattern, is_urgent=True):
                return
        self._trials.when_idle(origin, traps)

    def _learn_from_page(self, host: Host, request: Request, result: Result) -> None:
        url, traps, pattern = request.url, host.traps, pattern_of(request.url)
        is_ok, is_redirect = result.outcome is Outcome.OK, result.outcome is Outcome.REDIRECT
        if not is_redirect:
            self.pages_judged += 1
        # Noise can make an endless pattern look new for ever, so a pattern that keeps growing is measured now and then.
        is_measurement_due = is_ok and host.noise.count_page(request, pattern) and traps and not result.is_static
        is_surprise = False
        if traps and is_redirect:
            traps.note_redirect(request)
        elif traps and result.features:
            barren_before = traps.barren_pages(pattern)
            if traps.add_page(request, pattern, result.features):
                self.pages_with_new_content += 1
                self._trials.release(host, traps)
                is_surprise = host.noise.has_measured(pattern) and host.noise.is_surprise(pattern, barren_before)
        bears_on_a_rule = self._parameters.take_in(host, request, result)
        if is_ok and (is_measurement_due or is_surprise or bears_on_a_rule):
            self._measure_noise(host, url, pattern, is_urgent=is_surprise or bool(host.proposed_rules))

    def _measure_noise(self, host: Host, url: str, pattern: str, *, is_urgent: bool = False) -> bool:
        """Begin a measurement if the host's tracker allows one now, and return whether it did."""
        if probe := host.noise.begin(url, pattern, is_urgent=is_urgent):
            self._send(probe)
        return probe is not None

    def _send(self, probe: Request) -> None:
        self._host_table.origin(origin_of(probe.url)).push(probe)
