"""What seeds and links do to a shard: new URLs join its queues, and URLs that are waiting move up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from raycrawl.records.fetches import Result
from raycrawl.records.links import FoundUrls, LinkScores, PageLinks
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.admission.link_admission import LinkAdmission
from raycrawl.schedule.admission.link_groups import LinkGroup
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.priority.order import ON_TOPIC, ranks_links_alike
from raycrawl.schedule.priority.waiting_url import Credit
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.schedule.recrawl.pending_urls import PendingUrls
from raycrawl.web.urls import domain_of, fingerprint, host_of, origin_of


class Intake:
    """The way into one shard's queues. `Admission` judges each request, and this class acts on the verdict.

    `pending_urls` is set in a recrawl that limits its requests. New URLs then wait there until `release` queues them.
    """

    def __init__(
        self, host_table: HostTable, admission: Admission, link_admission: LinkAdmission, refused: RefusedUrls
    ) -> None:
        self._host_table, self._refused = host_table, refused
        self._admission, self._link_admission = admission, link_admission
        self._links_rank_alike = ranks_links_alike(host_table.job)
        self._seed_scope = admission.scope.seed_scope
        self.pending_urls: PendingUrls | None = None

    def take_in(self, found: FoundUrls, all_scores: Sequence[LinkScores], now: float) -> None:
        """Take in what a task has found. Nothing is spilled in between, so a new URL is ranked with all its scores."""
        if not (any(found) or any(map(any, all_scores))):
            return
        with self._host_table.changing(now):
            self.offer(found.requests, now)  # These go first, because a seed's redirect may widen the scope.
            if found.pages:
                self._take_links(found.pages, now)
            for scores in all_scores:
                self.credit(scores, now)

    def offer(self, requests: Sequence[Request], now: float, *, is_backlog: bool = False) -> None:
        """Take in any requests.

        `is_backlog` says that an earlier crawl left them waiting, which matters only to `pending_urls`.
        """
        if not requests:
            return
        table, admitted = self._host_table, self._admission.admit(requests)
        table.decisions += admitted.decisions
        with table.changing(now):
            self._queue_scope_probes()
            self._keep_if_in_doubt(request for request in requests if request.url in admitted.refused)
            new = admitted.new
            if self.pending_urls:
                self.pending_urls.hold([each for each in new if _may_wait(each, is_backlog)], is_backlog=is_backlog)
                new = [each for each in new if not _may_wait(each, is_backlog)]
            self._queue_new(new)
            self._record_paths(admitted.repeated)
        if table.job.has_budgets:
            for seed in (request for request in requests if request.depth == 0):
                table.budgets.name_by_seed(table.budgets.domain(domain_of(host_of(seed.url))))

    def revisit(self, requests: Sequence[Request], now: float) -> None:
        """Queue a recrawl's revisits. They bypass the seen test, but not the scope, which may have narrowed."""
        allowed = []
        for request, refusal in zip(requests, self._admission.scope.refusals(requests), strict=True):
            if refusal:
                self._keep_if_in_doubt([request])
                self._host_table.skip(request, refusal)
            else:
                allowed.append(request)
        self._queue_admitted(allowed, now)

    def release(self, most: int, now: float) -> None:
        """Queue some of the pending URLs."""
        self._queue_admitted(self.pending_urls.take(most) if self.pending_urls else [], now)

    def credit(self, scores: LinkScores, now: float) -> None:
        """Add what links say in favour of waiting URLs and of domains. Scores for other URLs are dropped."""
        credits = {
            url: Credit(scores.cash.get(url, 0.0), scores.inlinks[url], least_relevance=scores.relevance.get(url, 0.0))
            for url in (*scores.cash, *scores.relevance)
        }
        self._credit_each(credits, now)
        budgets = self._host_table.budgets
        if votes := [(voter, domain) for voter, domain in scores.votes if domain in budgets]:
            for _, domain in self._admission.new_votes(votes):
                budgets.add_vote(budgets.domain(domain))

    def raise_cash(self, cash_by_url: Mapping[str, float], now: float) -> None:
        """Give waiting URLs at least the cash that PageRank has worked out for them."""
        self._credit_each({url: Credit(least_cash=cash) for url, cash in cash_by_url.items()}, now)

    def restore_relevance(self, relevance_by_url: Mapping[str, float], now: float) -> None:
        """Give waiting URLs the relevance that they had in an earlier run.

        They were queued without it, and may have been spilled since. Those on the topic are loaded, or they would keep
        their places on disk behind the URLs that are off it.
        """
        credits = {url: Credit(least_relevance=relevance) for url, relevance in relevance_by_url.items() if relevance}
        with self._host_table.changing(now):
            self._host_table.load_urls(url for url, relevance in relevance_by_url.items() if relevance >= ON_TOPIC)
            self._credit_each(credits, now)

    def widen_scope(self, seeds_and_landings: Sequence[Request], now: float) -> None:
        """Restore the scope that earlier runs had: their seeds, and the URLs to which those redirected."""
        for request in seeds_and_landings:
            self._admission.scope.add_seed(request)
        with self._host_table.changing(now):
            self._queue_scope_probes()

    def take_front_page_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        """The scope may have widened, so what was refused while the probe was out is judged again."""
        self._seed_scope.take_probe(probe, result)
        self._queue_scope_probes()
        while self._seed_scope.settled_domains:
            requests = self._refused.take(f"the scope of {self._seed_scope.settled_domains.pop()}")
            self.offer([request for request in requests if not request.stored_version], now)
            self.revisit([request for request in requests if request.stored_version], now)

    def _take_links(self, pages: Sequence[PageLinks], now: float) -> None:
        """Queue the new URLs of all the pages first, so that each also gets the credit of the other pages."""
        table = self._host_table
        admitted = self._link_admission.admit(pages, one_by_one=self.pending_urls is not None)
        table.decisions += admitted.decisions
        known = [links for links in admitted.others if not links.nofollow]
        table.load_origins(links.origin for links in (*admitted.new, *known))
        for links in admitted.new:
            table.origin(links.origin).push_links(links, rank_alike=self._links_rank_alike)
        self.offer(admitted.undecided + self._links_that_may_free_held(known), now)
        for links in known:
            origin, page = table.origins.get(links.origin), links.page
            if origin and origin.queue.credit(links.urls.keys(), Credit(page.cash, 1, page.depth, page.url)):
                table.touch(origin.host)

    def _links_that_may_free_held(self, groups: Sequence[LinkGroup]) -> list[Request]:
        """A link from a seed frees a URL that trap control holds, so it is offered although the URL is known."""
        requests = []
        for links in groups:
            if links.page.depth <= 1 and (origin := self._host_table.origins.get(links.origin)) and origin.held:
                requests += links.requests()
        return requests

    def _record_paths(self, repeated: Sequence[Request]) -> None:
        table, by_origin = self._host_table, defaultdict(list)
        for request in repeated:
            by_origin[origin_of(request.url)].append(request)
        table.load_origins(by_origin)
        for name, requests in by_origin.items():
            if (origin := table.origins.get(name)) and origin.record_paths(requests):
                table.touch(origin.host)

    def _queue_new(self, requests: Sequence[Request]) -> None:
        """Queue new requests, and count for the order `blend` how many of a page's links to each origin were new."""
        groups = [(request.via, origin_of(request.url)) for request in requests]
        group_sizes = Counter(groups)
        for request, group in zip(requests, groups, strict=True):
            if request.origin_links and not request.new_origin_links:  # After a resume the count is known already.
                request = request._replace(new_origin_links=group_sizes[group])
            _, origin = group
            self._host_table.origin(origin).push(request)

    def _queue_admitted(self, requests: Sequence[Request], now: float) -> None:
        with self._host_table.changing(now):
            self._host_table.load_urls([request.url for request in requests])  # This keeps any from being queued twice.
            for request in requests:
                self._host_table.origin(origin_of(request.url)).push(request)

    def _queue_scope_probes(self) -> None:
        seed_scope = self._seed_scope
        self._host_table.decisions += seed_scope.decisions
        for probe in seed_scope.probes:
            self._host_table.origin(origin_of(probe.url)).push_front(probe)
        seed_scope.decisions, seed_scope.probes = [], []

    def _keep_if_in_doubt(self, refused: Iterable[Request]) -> None:
        """Keep the refused requests that a probe of a front page may yet bring into scope."""
        for request in refused if self._seed_scope.has_doubts else ():
            if self._seed_scope.is_in_doubt(request.url):
                self._refused.keep(f"the scope of {domain_of(host_of(request.url))}", [request])

    def _credit_each(self, credits: Mapping[str, Credit], now: float) -> None:
        table = self._host_table
        with table.changing(now):
            table.load_origins(map(origin_of, credits))
            for url, credit in credits.items():
                origin = table.origins.get(origin_of(url))
                if origin and origin.queue.credit({fingerprint(url)}, credit):
                    table.touch(origin.host)


def _may_wait(request: Request, is_backlog: bool) -> bool:
    """Whether a new request waits in `pending_urls`.

    A new seed does not, nor a redirect, which belongs to its request.
    """
    return request.rules.is_page and (is_backlog or (request.depth > 0 and not request.hops))
