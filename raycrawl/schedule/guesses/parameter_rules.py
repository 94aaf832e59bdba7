"""Making and lifting a host's parameter rules as its pages come in, and moving the URLs that they affect."""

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
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import path_pattern
from raycrawl.web.urls import fingerprint, origin_of


class ParameterRules:
    """A host's first rule for a parameter waits until the noise of a page with that parameter has been measured.

    If a check finds another page than before, the site may have changed meanwhile. So the earlier URL is probed, and
    then the later one. The rule is lifted unless two of these answers in a row are the same page.
    """

    def __init__(self, host_table: HostTable, admission: Admission) -> None:
        self._host_table, self._admission, self._copies = host_table, admission, admission.copies

    def wants_hashes(self, host: Host, url: str) -> bool:
        """Whether the page could bear on a rule. Working out its likeness costs more than reading it."""
        if not (self._host_table.job.parameters.learn and ("?" in url or ";" in url)):
            return False
        study = host.study = host.study or ParameterEvidence()
        return bool(self._copies.names_in(url)) or any(study.is_open(name, url) for name, _ in parameters_of(url))

    def take_in(self, host: Host, request: Request, result: Result) -> bool:
        """Returns whether the page's noise should be measured."""
        url = request.url
        if not (request.inspection and request.inspection.wants_hashes):
            return False
        ignored, hashes = self._copies.names_in(url), result.hashes if result.outcome is Outcome.OK else None
        study = host.study = host.study or ParameterEvidence()
        if ignored and (earlier := study.check(url, likeness_now := _likeness_of(result), ignored.keys())):
            self._probe(host, earlier, request.inspection._replace(wants_features=False), Dispute(url, likeness_now))
            return True
        if hashes is None:
            return False
        rules, may_be_noise = study.take_in(url, hashes, ignored.keys())
        for rule in rules:
            if rule.name in host.measured_parameters:
                self._add(host, rule)
            else:
                host.proposed_rules.add(rule)
        # A parameter can seem fixed only because the measured page had no link with it.
        return may_be_noise or bool(host.proposed_rules) or not all(ignored.values())

    def take_probe(self, host: Host, probe: Request, result: Result | None) -> None:
        """`result` is None if the probe could not be made."""
        dispute = host.disputes.pop(probe.url, None)
        if dispute is None or (result and _likeness_of(result).content == dispute.hashes.content):
            return
        if result and not dispute.is_last_round:
            self._probe(
                host, dispute.url, probe.inspection, Dispute(probe.url, _likeness_of(result), is_last_round=True)
            )
            return
        differing = {name for name, _ in set(parameters_of(probe.url)) ^ set(parameters_of(dispute.url))}
        for name in sorted(differing & self._copies.names_in(probe.url).keys()):
            self._lift(host, probe.url, name)
            if host.study:
                host.study.forget(name)
                host.study.veto(name, path_pattern(probe.url))

    def after_measuring(self, host: Host, url: str, *, has_noise_changed: bool) -> None:
        proposed, host.proposed_rules = sorted(host.proposed_rules), set()
        host.measured_parameters.update(rule.name for rule in proposed if f"{rule.name}=" in url)
        if has_noise_changed:
            host.study, proposed = None, []
        # A parameter that is minted for each response is unlikely to select a page, so its vetoes do not last.
        for name in host.noise.minted - {rule.name for rule in proposed}:
            if host.study and name not in self._copies.names_in(url):
                host.study.forget(name)
        for rule in self._copies.fixed_rules(host.name) + [r for r in proposed if r.name in host.measured_parameters]:
            self._add(host, rule)

    def _probe(self, host: Host, url: str, inspection: Inspection | None, dispute: Dispute) -> None:
        host.disputes[url] = dispute
        self._host_table.origin(origin_of(url)).checks.insert(0, Request.probe(Kind.PARAMETER_PROBE, url, inspection))

    def _add(self, host: Host, rule: Rule) -> None:
        is_minted = rule.name in host.noise.minted
        if not self._copies.is_news(host.name, rule, is_minted=is_minted):
            return
        for origin in host.origins:
            origin.queue.load_all()
        waiting = [request for origin in host.origins for request in origin.queue if rule.name in request.url]
        names_before = [self._copies.names_in(request.url) for request in waiting]
        self._copies.add(host.name, rule, is_minted=is_minted)
        self._record(host, rule, "minted" if is_minted else "fixed")
        self._copies.let_through(
            [url for url in (host.study or ParameterEvidence()).sampled_urls() if rule.name in url]
        )
        # A URL to which the rule makes no difference holds its place.
        affected = [t for t, names in zip(waiting, names_before, strict=True) if self._copies.names_in(t.url) != names]
        for request, refusal in zip(affected, self._copies.judge(affected), strict=True):
            if refusal:
                self._host_table.origin(origin_of(request.url)).queue.remove(request.url)
                self._host_table.skip(request, refusal)

    def _lift(self, host: Host, url: str, name: str) -> None:
        rules, requests = self._copies.lift(url, name)
        for rule in rules:
            self._record(host, rule, "lifted")
        self._admission.mark_as_admitted([request.url for request in requests])
        for request in requests:
            self._host_table.decisions.append(second_chance(request))
            self._host_table.origin(origin_of(request.url)).push(request)

    def _record(self, host: Host, rule: Rule, state: str) -> None:
        self._host_table.decisions.append(ParameterRule(host.origins[0].name + "/", rule.name, rule.path, state))


def _likeness_of(result: Result) -> PageHashes:
    """Two errors, or two redirects to one path, are the same answer."""
    if result.hashes and result.outcome is Outcome.OK:
        return result.hashes
    return PageHashes(fingerprint(f"{result.status} {(result.location or '').partition('?')[0]}"), 0)
