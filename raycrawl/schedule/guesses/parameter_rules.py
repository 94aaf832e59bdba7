"""Makes and lifts a host's parameter rules as its pages arrive, and moves the URLs that a rule affects.

A parameter rule says that a URL parameter makes no difference to the content under one path pattern. Three modules
share the work. evidence/parameters.py compares pages and proposes rules. admission/parameter_filter.py holds the rules
and refuses the URLs that they mark as copies. This module connects the two to the host's queues and to the journal.

A parameter is *minted* if the site gives it a new value in every response, as with a session id. Otherwise it is
*fixed*. Only a measurement of noise, which fetches one page twice, can tell the two apart.
"""

from raycrawl.records.content import Inspection, PageHashes
from raycrawl.records.decisions import ParameterRule
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.evidence.parameters import Dispute, ParameterEvidence, Rule
from raycrawl.schedule.hosts.host import Host
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.queues.refused_urls import second_chance
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import path_pattern
from raycrawl.web.urls import fingerprint, origin_of


class ParameterRules:
    """Decides when a parameter rule starts and ends, and records each change as a decision.

    A host's first rule for a parameter waits until the noise of a page with that parameter has been measured.

    A sample of the URLs that a rule marks as copies is still fetched. If such a page differs from the earlier page
    that it should be a copy of, that is a *dispute*. The site may simply have changed in between, so the earlier URL
    is probed again, and then the later one. The rule is lifted unless two of these responses in a row are the same.

    No rule is made if the job's `parameters.learn` is false.
    """

    def __init__(self, host_table: HostTable, admission: Admission) -> None:
        self._host_table, self._admission, self._filter = host_table, admission, admission.parameter_filter

    def wants_hashes(self, host: Host, url: str) -> bool:
        """Whether the page could support or contradict a rule. Hashing a page costs more than parsing it."""
        if not (self._host_table.job.learns_parameters and ("?" in url or ";" in url)) or has_payload(url):
            return False
        evidence = _evidence_of(host)
        if self._filter.ignored_parameters(url):
            return True
        return any(evidence.is_undecided(name, url) for name, _ in parameters_of(url))

    def take_in(self, host: Host, request: Request, result: Result) -> bool:
        """Learn from a fetched page. Returns whether the page should be fetched again to measure its noise."""
        url = request.url
        if not (request.inspection and request.inspection.wants_hashes):
            return False
        ignored = self._filter.ignored_parameters(url)
        evidence = _evidence_of(host)
        if ignored:
            hashes = _response_hashes(result)
            if earlier_url := evidence.conflicting_url(url, hashes, ignored.keys()):
                self._probe(host, earlier_url, request.inspection._replace(features_up_to=0), Dispute(url, hashes))
                return True
        if result.outcome is not Outcome.OK or result.hashes is None:
            return False
        rules, may_be_noise = evidence.add_page(url, result.hashes, ignored.keys())
        for rule in rules:
            if rule.name in host.measured_parameters:
                self._add(host, rule)
            else:
                host.proposed_rules.add(rule)
        # A minted parameter is taken for a fixed one if the measured page had no link with it, so measure again.
        has_fixed_parameter = not all(ignored.values())
        return may_be_noise or bool(host.proposed_rules) or has_fixed_parameter

    def take_probe(self, host: Host, probe: Request, result: Result | None) -> None:
        """Settle a dispute, or send its second probe. `result` is None if the probe could not be made."""
        dispute = host.disputes.pop(probe.url, None)
        if dispute is None or (result and _response_hashes(result).content == dispute.hashes.content):
            return
        if result and not dispute.is_last_probe:
            reversed_dispute = Dispute(probe.url, _response_hashes(result), is_last_probe=True)
            self._probe(host, dispute.url, probe.inspection, reversed_dispute)
            return
        differing = {name for name, _ in set(parameters_of(probe.url)) ^ set(parameters_of(dispute.url))}
        for name in sorted(differing & self._filter.ignored_parameters(probe.url).keys()):
            self._lift(host, probe.url, name)
            if host.parameter_evidence:
                host.parameter_evidence.forget(name)
                host.parameter_evidence.veto(name, path_pattern(probe.url))

    def after_measuring(self, host: Host, url: str, *, has_noise_changed: bool) -> None:
        """Make the rules that were waiting for the noise of `url` to be measured."""
        proposed, host.proposed_rules = sorted(host.proposed_rules), set()
        host.measured_parameters.update(rule.name for rule in proposed if f"{rule.name}=" in url)
        if has_noise_changed:
            # Pages are hashed with their noise masked, so the hashes made so far cannot be compared with later ones.
            host.parameter_evidence, proposed = None, []
        # A parameter that is minted for each response is unlikely to select a page, so its vetoes do not last.
        for name in host.noise.minted - {rule.name for rule in proposed}:
            if host.parameter_evidence and name not in self._filter.ignored_parameters(url):
                host.parameter_evidence.forget(name)
        measured = [rule for rule in proposed if rule.name in host.measured_parameters]
        # Fixed rules are added again, because the measurement may have shown that their parameters are minted.
        for rule in self._filter.fixed_rules(host.name) + measured:
            self._add(host, rule)

    def _probe(self, host: Host, url: str, inspection: Inspection | None, dispute: Dispute) -> None:
        host.disputes[url] = dispute
        self._host_table.origin(origin_of(url)).push_front(Request.probe(Kind.PARAMETER_PROBE, url, inspection))

    def _add(self, host: Host, rule: Rule) -> None:
        """Make the rule, and skip the queued URLs that it marks as copies."""
        is_minted = rule.name in host.noise.minted
        if not self._filter.would_add(host.name, rule, is_minted=is_minted):
            return
        for origin in host.origins:
            origin.queue.load_all()
        waiting = [request for origin in host.origins for request in origin.queue if rule.name in request.url]
        ignored_before = [self._filter.ignored_parameters(request.url) for request in waiting]
        self._filter.add(host.name, rule, is_minted=is_minted)
        self._record(host, rule, "minted" if is_minted else "fixed")
        # The pages that gave the evidence have been fetched, so their copies need not be.
        fetched = host.parameter_evidence.sampled_urls() if host.parameter_evidence else []
        self._filter.mark_as_fetched([url for url in fetched if rule.name in url])
        # A queued URL to which this rule makes no difference is not judged again, and keeps its place.
        affected = [
            request
            for request, before in zip(waiting, ignored_before, strict=True)
            if self._filter.ignored_parameters(request.url) != before
        ]
        for request, refusal in zip(affected, self._filter.judge(affected), strict=True):
            if refusal:
                self._host_table.origin(origin_of(request.url)).queue.remove(request.url)
                self._host_table.skip(request, refusal)

    def _lift(self, host: Host, url: str, name: str) -> None:
        """End the rules that ignore this parameter of the URL, and queue the URLs that they had refused."""
        rules, requests = self._filter.lift(url, name)
        for rule in rules:
            self._record(host, rule, "lifted")
        self._admission.mark_as_admitted([request.url for request in requests])
        for request in requests:
            self._host_table.decisions.append(second_chance(request))
            self._host_table.origin(origin_of(request.url)).push(request)

    def _record(self, host: Host, rule: Rule, state: str) -> None:
        self._host_table.decisions.append(ParameterRule(host.origins[0].name + "/", rule.name, rule.path, state))


def _evidence_of(host: Host) -> ParameterEvidence:
    """The host's evidence. It is created at first use, because most hosts never need any."""
    if host.parameter_evidence is None:
        host.parameter_evidence = ParameterEvidence()
    return host.parameter_evidence


def _response_hashes(result: Result) -> PageHashes:
    """Hashes for any response. Two errors with one status, or two redirects to one path, count as the same."""
    if result.hashes and result.outcome is Outcome.OK:
        return result.hashes
    return PageHashes(fingerprint(f"{result.status} {(result.location or '').partition('?')[0]}"), 0)
