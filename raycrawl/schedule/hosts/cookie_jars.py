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
        self,
        spill_store: SpillStore,
        most_in_memory: int,
        configured_names: Callable[[str], Container[str]],
        has_own_cookies: Callable[[str], bool],
    ) -> None:
        """`configured_names` gives the names of the cookies that the job itself sends to an origin.

        An origin for which `has_own_cookies` is true does not share its host's cookies with the host's other origins.
        """
        self._has_own_cookies, self._of_origins = has_own_cookies, dict[str, _Jar]()
        self._spill_store, self._most, self._configured_names = spill_store, most_in_memory, configured_names
        self._jars: dict[str, _Jar] = {}
        self._has_spilled = False

    def for_origin(self, origin: Origin) -> _Jar:
        """The cookies that an origin may be sent. No sibling's cookie takes the place of a configured login."""
        host, own = origin.host, self._own(origin)
        if not (self._jars and (jar := self._jar(domain_of(host.name)))):
            return own
        logins = self._configured_names(origin.name)
        shared = (cookie for cookie in jar if is_for_host(cookie, host.name) and cookie.name not in logins)
        return (*shared, *own)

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
        renewed = (*(cookie for cookie in self._own(origin) if identity_of(cookie) not in outdated), *own)
        if self._has_own_cookies(origin.name):
            self._of_origins[origin.name] = renewed
        else:
            origin.host.cookies = renewed
        domain = domain_of(origin.host.name)
        if (jar := self._jar(domain)) or shared:
            kept = (cookie for cookie in jar if identity_of(cookie) not in outdated)
            self._keep(domain, (*kept, *shared)[-MAX_COOKIES:])

    def _own(self, origin: Origin) -> _Jar:
        return self._of_origins.get(origin.name, ()) if self._has_own_cookies(origin.name) else origin.host.cookies

    def _jar(self, domain: str) -> _Jar:
        jar = self._jars.get(domain)
        if jar is None and self._has_spilled:
            for bundle in self._spill_store.take_bundles(f"cookies of {domain}"):
                jar = pickle.loads(bundle)
        if jar is not None:
            self._keep(domain, jar)
        return jar or ()

    def _keep(self, domain: str, jar: _Jar) -> None:
        self._jars.pop(domain, None)  # A dict keeps the order of insertion, so the jar used longest ago comes first.
        self._jars[domain] = jar
        if len(self._jars) > self._most:
            oldest = next(iter(self._jars))
            self._spill_store.put_bundle(f"cookies of {oldest}", pickle.dumps(self._jars.pop(oldest)))
            self._has_spilled = True
