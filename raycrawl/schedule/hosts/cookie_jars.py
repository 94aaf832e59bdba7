"""Cookies between leases. They belong to the registrable domain, as in a browser (RFC 6265 §5.3).

All the hosts of a domain lie in one shard, so the shard can keep the domain's cookies. A lease carries the cookies that
its host may be sent, and its report brings them back with the changes that the responses made.
"""

import pickle
from collections.abc import Callable, Container
from http.cookiejar import Cookie

from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.queues.spill_store import SpillStore
from raycrawl.web.http.cookies import MAX_COOKIES, identity_of, is_for_host
from raycrawl.web.urls import domain_of

_Jar = tuple[Cookie, ...]


class CookieJars:
    """The cookies that name a `Domain`, by registrable domain. A cookie for one host alone stays with its `Host`.

    At most `most_in_memory` domains have their jars in memory. Those that were used longest ago are spilled.
    """

    def __init__(
        self, spill_store: SpillStore, most_in_memory: int, configured_names: Callable[[str], Container[str]]
    ) -> None:
        """`configured_names` gives the names of the cookies that the job itself sends to an origin."""
        self._spill_store, self._most, self._configured_names = spill_store, most_in_memory, configured_names
        self._jars: dict[str, _Jar] = {}
        self._has_spilled = False

    def for_origin(self, origin: Origin) -> _Jar:
        """The cookies that an origin may be sent. No sibling's cookie takes the place of a configured login."""
        host = origin.host
        if not (self._jars and (jar := self._jar(domain_of(host.name)))):
            return host.cookies
        logins = self._configured_names(origin.name)
        shared = (cookie for cookie in jar if is_for_host(cookie, host.name) and cookie.name not in logins)
        return (*shared, *host.cookies)

    def update(self, origin: Origin, given: _Jar, returned: _Jar) -> None:
        """Apply the changes between the cookies that a lease was given and those that it returned.

        Another host of the domain may have been on a lease at the same time, so only the changes are applied.
        """
        before = {identity_of(cookie): vars(cookie) for cookie in given}
        changed = [cookie for cookie in returned if before.get(identity_of(cookie)) != vars(cookie)]
        outdated = {*before.keys() - map(identity_of, returned), *map(identity_of, changed)}
        if not outdated:
            return
        # A cookie that renews a configured login is that login, and a login goes to its named host alone.
        logins = self._configured_names(origin.name)
        shared = [cookie for cookie in changed if cookie.domain_specified and cookie.name not in logins]
        own = [cookie for cookie in changed if cookie not in shared]
        host, domain = origin.host, domain_of(origin.host.name)
        host.cookies = (*(cookie for cookie in host.cookies if identity_of(cookie) not in outdated), *own)
        if (jar := self._jar(domain)) or shared:
            kept = (cookie for cookie in jar if identity_of(cookie) not in outdated)
            self._keep(domain, (*kept, *shared)[-MAX_COOKIES:])

    def _jar(self, domain: str) -> _Jar:
        jar = self._jars.get(domain)
        if jar is None and self._has_spilled:
            for bundle in self._spill_store.take_bundles(f"cookies of {domain}", 0):
                jar = pickle.loads(bundle)
        if jar is not None:
            self._keep(domain, jar)
        return jar or ()

    def _keep(self, domain: str, jar: _Jar) -> None:
        self._jars.pop(domain, None)  # A dict keeps the order of insertion, so the jar used longest ago comes first.
        self._jars[domain] = jar
        if len(self._jars) > self._most:
            oldest = next(iter(self._jars))
            self._spill_store.put_bundle(f"cookies of {oldest}", pickle.dumps(self._jars.pop(oldest)), 0)
            self._has_spilled = True
