"""Fetching the certificates that servers leave out of their chains. net/chains.py checks and uses them.

An origin that lacks one rests, and sends a request to the shard that owns the authority's host. There the certificate
is fetched once, as a probe, and so with that host's delays, robots.txt and address guard.
"""

import math

from raycrawl.records.fetches import Result, TransportOptions
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.messages import IssuerAnswer, IssuerRequest, ShardMessage
from raycrawl.schedule.hosts.states import State
from raycrawl.web.urls import origin_of

_PATIENCE = 120.0  # An origin waits no longer than this, because an answer can be lost with a shard.
_MAX_HOPS = 3
_MAX_KEPT = 1000


class Issuers:
    """Both sides of that exchange for one shard. Each certificate is fetched once, however many origins lack it."""

    def __init__(self, host_table: HostTable) -> None:
        self._host_table = host_table
        self._results: dict[str, Result] = {}
        self._waiting: dict[str, list[IssuerRequest]] = {}

    def change_transport_options(self, origin: Origin, transport_options: TransportOptions, now: float) -> None:
        """Use new options for an origin from now on. If they name a new issuer, the origin rests until that answers."""
        for url in transport_options.issuer_urls[len(origin.transport_options.issuer_urls) :]:
            origin.not_before = now + _PATIENCE
            self._send(origin_of(url), IssuerRequest(url, origin.name))
        origin.transport_options = transport_options

    def take_answer(self, origin: Origin, answer: IssuerAnswer) -> None:
        origin.transport_options = origin.transport_options._replace(
            certificates=origin.transport_options.certificates + answer.certificates
        )
        origin.not_before = -math.inf

    def take_request(self, authority: Origin, wanted: IssuerRequest) -> None:
        if wanted.url in self._results:
            self._answer(wanted, self._results[wanted.url])
        elif authority.transport_options.issuer_urls:  # It lacks a certificate itself, perhaps this very one.
            self._answer(wanted, None)
        elif wanted.url in self._waiting:
            self._waiting[wanted.url].append(wanted)
        else:
            self._waiting[wanted.url] = [wanted]
            authority.push(Request.probe(Kind.ISSUER_PROBE, wanted.url))

    def take_probe(self, authority: Origin, probe: Request, result: Result | None, now: float) -> None:
        """`result` is None if the probe could not be made."""
        if result and (result.certificates or result.location):
            self._results[probe.url] = result
            if len(self._results) > _MAX_KEPT:
                del self._results[next(iter(self._results))]
        for wanted in self._waiting.pop(probe.url, ()):
            self._answer(wanted, result)

    def give_up_on_closed_hosts(self, now: float) -> None:
        """Answer the requests whose probes will not be made, since their origin is refused or set aside."""
        table = self._host_table
        for url in list(self._waiting):
            with table.changing(now):
                # A host that is only looked at must keep its place in the frontier, so it is not marked as changed.
                origin = table.origins.get(origin_of(url)) or table.origin(origin_of(url))
                is_queued = any(probe.url == url for probe in origin.probes_and_trials)
                if origin.state is State.SET_ASIDE or not (is_queued or origin.host.leased):
                    table.touch(origin.host)
                    origin.probes_and_trials = [probe for probe in origin.probes_and_trials if probe.url != url]
                    for wanted in self._waiting.pop(url):
                        self._answer(wanted, None)

    def _send(self, origin: str, content: IssuerRequest | IssuerAnswer) -> None:
        self._host_table.outbox.append(ShardMessage(origin, content))

    def _answer(self, wanted: IssuerRequest, result: Result | None) -> None:
        if result and result.location and wanted.hops < _MAX_HOPS:
            self._send(origin_of(result.location), wanted._replace(url=result.location, hops=wanted.hops + 1))
        else:
            self._send(wanted.asker, IssuerAnswer(result.certificates if result else ()))
