"""Cookies between leases. They belong to the registrable domain, as in a browser (RFC 6265 §5.3).

All the hosts of a domain lie in one shard, so the shard can keep the domain's cookies. A lease carries the cookies that
its host may be sent, and its report brings them back with the changes that the responses made.
"""

from collections.abc import Callable, Container
from http.cookiejar import Cookie

from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.tables import Table, TableSpace
from raycrawl.web.http.cookies import MAX_COOKIES, identity_of, is_for_host
from raycrawl.web.urls import domain_of

_Jar = tuple[Cookie, ...]


class CookieJars:
    """The cookies that name a `Domain`, by registrable domain. A cookie for one host alone stays with its `Host`."""

    def __init__(
        self,
        space: TableSpace,
        configured_names: Callable[[str], Container[str]],
        has_own_cookies: Callable[[str], bool],
    ) -> None:
        """`configured_names` gives the names of the cookies that the job itself sends to an origin.

        An origin for which `has_own_cookies` is true does not share its host's cookies with the host's other origins.
        """
        self._configured_names, self._has_own_cookies = configured_names, has_own_cookies
        self._jars, self._of_origins = (
            Table[_Jar]("cookies of domains", space),
            Table[_Jar]("cookies of origins", space),
        )

    def for_origin(self, origin: Origin) -> _Jar:
        """The cookies that an origin may be sent. No sibling's cookie takes the place of a configured login."""
        host, own = origin.host, self._own(origin)
        if not (self._jars and (jar := self._jars.get(domain_of(host.name)))):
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
        if (jar := self._jars.get(domain) or ()) or shared:
            kept = (cookie for cookie in jar if identity_of(cookie) not in outdated)
            self._jars[domain] = (*kept, *shared)[-MAX_COOKIES:]

    def _own(self, origin: Origin) -> _Jar:
        return (self._of_origins.get(origin.name) or ()) if self._has_own_cookies(origin.name) else origin.host.cookies
