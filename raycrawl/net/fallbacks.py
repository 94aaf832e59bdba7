"""Failures that other transport options may cure, and the options with which to try again.

There are three: a server that requires HTTP/1.1, a response that libcurl rejects, and a certificate chain that lacks an
intermediate. The shard keeps the options for the origin, and schedules the new request like any other.
"""

import asyncio

from raycrawl.config.job import Job
from raycrawl.net.transports.transfer import Transfer, ca_file
from raycrawl.records.fetches import TransportOptions
from raycrawl.records.outcomes import Outcome

_MAX_ISSUER_URLS = 4
_LACKS_ISSUER = "unable to get local issuer certificate"  # These are OpenSSL's words, so both transports give them.


async def next_transport_options(
    job: Job, transfer: Transfer, options: TransportOptions, *, is_strict: bool
) -> TransportOptions | None:
    """Return the options with which to repeat a failed transfer, or None if no others would help.

    Each change adds to the earlier ones, so the tries come to an end. `is_strict` says that the job uses libcurl.
    """
    if transfer.outcome is Outcome.OK:
        return None
    if transfer.needs_http1 and not options.http1_only:
        return options._replace(http1_only=True)
    if transfer.outcome is Outcome.BAD_RESPONSE and is_strict and not options.lenient:
        return options._replace(lenient=True)
    lacks_issuer = transfer.outcome is Outcome.TLS_ERROR and _LACKS_ISSUER in (transfer.error or "")
    if lacks_issuer and len(options.issuer_urls) < _MAX_ISSUER_URLS and not job.plugins.session:
        return await asyncio.to_thread(_with_next_issuer, job, transfer, options)
    return None


def intermediates_of(job: Job, options: TransportOptions) -> str:
    """Return the PEM of the fetched certificates that complete the origin's chain. It is empty if none do."""
    if not options.certificates:
        return ""
    from raycrawl.net.chains import verified_intermediates  # It is slow to import, and few servers need it.

    return verified_intermediates(options.certificates, ca_file(job))


def _with_next_issuer(job: Job, transfer: Transfer, options: TransportOptions) -> TransportOptions | None:
    """Add the URL of the next missing certificate, for the shard to fetch. Return None if there is no new one."""
    from raycrawl.net.chains import served_certificates
    from raycrawl.web.http.certificates import missing_issuer_urls

    certificates = tuple(dict.fromkeys((*served_certificates(job, transfer), *options.certificates)))
    for url in missing_issuer_urls(certificates):
        if url not in options.issuer_urls:
            return options._replace(certificates=certificates, issuer_urls=(*options.issuer_urls, url))
    return None
