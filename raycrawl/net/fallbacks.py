"""Failures that come from how we spoke to a server, and the dialect in which to try again."""

import asyncio

from raycrawl.config.job import Job
from raycrawl.net.transports.transfer import Transfer, ca_file
from raycrawl.records.fetches import TransportOptions
from raycrawl.records.outcomes import Outcome

_MAX_ISSUER_URLS = 4
_LACKS_ISSUER = "unable to get local issuer certificate"  # These are OpenSSL's words, so both transports give them.


async def next_transport_options(
    job: Job, transfer: Transfer, transport_options: TransportOptions, *, is_strict: bool
) -> TransportOptions | None:
    """None unless another dialect may help. Each change adds to the last, so the tries come to an end."""
    if transfer.outcome is Outcome.OK:
        return None
    if transfer.needs_http1 and not transport_options.http1_only:
        return transport_options._replace(http1_only=True)
    if transfer.outcome is Outcome.BAD_RESPONSE and is_strict and not transport_options.lenient:
        return transport_options._replace(lenient=True)
    lacks_issuer = transfer.outcome is Outcome.TLS_ERROR and _LACKS_ISSUER in (transfer.error or "")
    if lacks_issuer and len(transport_options.issuer_urls) < _MAX_ISSUER_URLS and not job.plugins.session:
        return await asyncio.to_thread(_with_next_issuer, job, transfer, transport_options)
    return None


def intermediates_of(job: Job, transport_options: TransportOptions) -> str:
    if not transport_options.certificates:
        return ""
    from raycrawl.net.chains import verified_intermediates  # It is slow to import, and few servers need it.

    return verified_intermediates(transport_options.certificates, ca_file(job))


def _with_next_issuer(job: Job, transfer: Transfer, transport_options: TransportOptions) -> TransportOptions | None:
    from raycrawl.net.chains import served_certificates
    from raycrawl.web.http.certificates import missing_issuer_urls

    certificates = tuple(dict.fromkeys((*served_certificates(job, transfer), *transport_options.certificates)))
    for url in missing_issuer_urls(certificates):
        if url not in transport_options.issuer_urls:
            return transport_options._replace(
                certificates=certificates, issuer_urls=(*transport_options.issuer_urls, url)
            )
    return None
