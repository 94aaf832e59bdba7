"""What links and seeds do to a shard: new URLs join its queues, and known ones move up."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from raycrawl.records.fetches import Result
from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.hosts.host import Host
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.schedule.recrawl.pending_urls import PendingUrls
from raycrawl.web.urls import domain_of, host_of, origin_of


class Intake:
    def __init__(self, host_table: HostTable, admission: Admission, refused: RefusedUrls) -> None:
        self._host_table, self._admission, self._refused = host_table, admission, refused
        self._seed_scope = admission.scope.seed_scope
        self.pending_urls: PendingUrls | None = None

    def take_in(self, found_urls: FoundUrls, now: float) -> set[str]:
        """Like `offer`. Most links lead to a URL that has come in before, and those need no target and no scope."""
        origins, contexts = self._host_table.origins, found_urls.contexts
        absent: list[tuple[str, str]] = []
        changed: dict[Host, None] = {}
        self._host_table.load(contexts, now, notes_will_do=True)
        for url, (via, depth, _, _) in contexts.items():
            origin = origins.get(name := origin_of(url))
            if origin and origin.queue.sight(url, depth, via, 0):
                changed[origin.host] = None
            else:
                absent.append((url, name))
        for host in changed:
            self._host_table.review(host, now)
        are_known = self._admission.have_come_in([url for url, _ in absent])
        # A link from a seed frees a URL that trap control holds.
        requests = [
            contexts[url].to(url, name)
            for (url, name), is_known in zip(absent, are_known, strict=True)
            if not is_known or (contexts[url].depth <= 1 and name in origins and origins[name].held)
        ]
        return self.offer(found_urls.requests + requests, now)

    def offer(self, requests: Sequence[Request], now: float, *, is_backlog: bool = False) -> set[str]:
        """Take in seeds or links, and return the URLs that the scope refused."""
        if not requests:
            return set()
        host_table, admitted = self._host_table, self._admission.admit(requests)
        host_table.decisions += admitted.decisions
        changed = self._queue_scope_probes()
        self._keep_if_in_doubt(request for request in requests if request.url in admitted.refused)
        new = admitted.new
        if self.pending_urls:
            self.pending_urls.hold([t for t in new if is_backlog or _is_discovery(t)], is_backlog=is_backlog)
            new = [t for t in new if not (is_backlog or _is_discovery(t))]
        kinships = [(request.via, origin_of(request.url)) for request in new]
        new_origin_links = Counter(kinships)
        for request, kinship in zip(new, kinships, strict=True):
            origin = host_table.origin(kinship[1])
            is_news = request.origin_links and not request.new_origin_links  # after a resume it is known
            origin.push(request.with_new_origin_links(new_origin_links[kinship]) if is_news else request)
            changed[origin.host] = None
        host_table.load([request.url for request in admitted.repeated], now, notes_will_do=True)
        for request in admitted.repeated:
            known = host_table.origins.get(origin_of(request.url))
            if known and known.sight(request):
                changed[known.host] = None
        for seed in (request for request in requests if request.depth == 0) if host_table.job.has_budgets else ():
            host_table.budgets.domain(domain_of(host_of(seed.url))).is_named = True
        self._review(changed, now)
        return admitted.refused

    def revisit(self, requests: Sequence[Request], now: float) -> None:
        """They bypass the seen test, but not the scope, which may have narrowed."""
        refusals = self._admission.scope.refusals(requests)
        self._keep_if_in_doubt(request for request, refusal in zip(requests, refusals, strict=True) if refusal)
        for request, refusal in zip(requests, refusals, strict=True):
            if refusal:
                self._host_table.skip(request, refusal)
        self._enqueue([request for request, refusal in zip(requests, refusals, strict=True) if not refusal], now)

    def widen_scope(self, seeds_and_landings: Sequence[Request], now: float) -> None:
        for request in seeds_and_landings:
            self._admission.scope.add_seed(request)
        self._review(self._queue_scope_probes(), now)

    def take_front_page(self, probe: Request, result: Result | None, now: float) -> None:
        """What was refused while the probe was out is judged again, since the scope may have widened."""
        self._seed_scope.take_probe(probe, result)
        self._review(self._queue_scope_probes(), now)
        while self._seed_scope.cleared_up:
            requests = self._refused.take(f"the scope of {self._seed_scope.cleared_up.pop()}")
            self.offer([request for request in requests if not request.stored_version], now)
            self.revisit([request for request in requests if request.stored_version], now)

    def _queue_scope_probes(self) -> dict[Host, None]:
        """Returns the hosts that have got one."""
        seed_scope, changed = self._seed_scope, dict[Host, None]()
        self._host_table.decisions += seed_scope.decisions
        for probe in seed_scope.probes:
            origin = self._host_table.origin(origin_of(probe.url))
            origin.checks.insert(0, probe)
            changed[origin.host] = None
        seed_scope.decisions, seed_scope.probes = [], []
        return changed

    def _keep_if_in_doubt(self, refused: Iterable[Request]) -> None:
        for request in refused if self._seed_scope.has_doubts else ():
            if self._seed_scope.is_in_doubt(request.url):
                self._refused.keep(f"the scope of {domain_of(host_of(request.url))}", [request])

    def release(self, most: int, now: float) -> None:
        """Queue some of the nursery's URLs."""
        self._enqueue(self.pending_urls.take(most) if self.pending_urls else [], now)

    def _enqueue(self, requests: Sequence[Request], now: float) -> None:
        changed: dict[Host, None] = {}
        self._host_table.load([request.url for request in requests], now)  # so that none is queued twice
        for request in requests:
            origin = self._host_table.origin(origin_of(request.url))
            origin.push(request)
            changed[origin.host] = None
        self._review(changed, now)

    def credit(self, scores: LinkScores, now: float) -> None:
        self._host_table.load(scores.cash, now, notes_will_do=True)
        self._update(scores.cash, lambda queue, url, cash: queue.credit(url, cash, scores.inlinks[url]), now)
        self._host_table.load(scores.relevance, now)
        self._update(scores.relevance, UrlQueue.raise_relevance, now)
        domains = self._host_table.budgets.domains
        if votes := [vote for vote in scores.votes if vote[1] in domains]:
            for _, domain in self._admission.new_votes(votes):
                self._host_table.budgets.add_vote(domains[domain])

    def raise_cash(self, cash_by_url: Mapping[str, float], now: float) -> None:
        self._host_table.load(cash_by_url, now)
        self._update(cash_by_url, UrlQueue.raise_cash, now)

    def _update(self, amounts: Mapping[str, float], change: Callable[[UrlQueue, str, float], bool], now: float) -> None:
        origins = self._host_table.origins
        changed: dict[Host, None] = {}
        for url, amount in amounts.items():
            origin = origins.get(origin_of(url))
            if origin and change(origin.queue, url, amount):
                changed[origin.host] = None
        self._review(changed, now)

    def _review(self, hosts: Mapping[Host, None], now: float) -> None:
        for host in hosts:
            self._host_table.review(host, now)
        self._host_table.make_room(now)


def _is_discovery(request: Request) -> bool:
    """A seed that is added now is the user's word, and a redirect belongs to the request that met it."""
    return request.kind == "page" and request.depth > 0 and not request.hops
