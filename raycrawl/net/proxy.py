"""Tells a proxy's failures from those of the hosts behind it."""

from urllib.parse import urlsplit

from raycrawl.net.transports.transfer import Transfer
from raycrawl.records.outcomes import Outcome

_PROXY_AUTHENTICATION_REQUIRED = 407


def attribute_to_proxy(transfer: Transfer, proxy: str) -> None:
    """Change the outcome to PROXY_ERROR if the request got no further than the proxy.

    Such a failure says nothing about the host or its robots.txt, so it must not count against them.
    """
    name = urlsplit(proxy).netloc.rpartition("@")[2]
    # Over HTTPS a response has come through the tunnel, and so from the host itself.
    status = transfer.status if transfer.url.startswith("http:") else transfer.tunnel_status
    if status == _PROXY_AUTHENTICATION_REQUIRED:
        transfer.outcome, transfer.status, transfer.headers = Outcome.PROXY_ERROR, status, None
        transfer.error = f"the proxy {name} refused the login (HTTP 407): check the user and password in fetch.proxy"
    elif transfer.is_unconnected:
        transfer.outcome = Outcome.PROXY_ERROR
        transfer.error = f"cannot reach the proxy {name}: {transfer.error}"
    elif transfer.outcome is Outcome.CONNECT_ERROR:
        transfer.error = f"through the proxy {name}: {transfer.error}"
