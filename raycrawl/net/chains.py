"""Completing the certificate chain of a server that leaves out an intermediate, as browsers do.

The shards fetch the missing certificates (schedule/hosts/issuers.py). They come over plain HTTP, so a
transport is only given those that OpenSSL has found to lead from the server's certificate to a trusted root.
"""

import ssl
from functools import lru_cache

import pycurl
from OpenSSL import crypto

from raycrawl.config.job import Job
from raycrawl.net.transports.curl import connect_to
from raycrawl.net.transports.transfer import CIPHERS, Transfer
from raycrawl.web.http.certificates import certificates_in

_LONGEST_HANDSHAKE = 10.0


def served_certificates(job: Job, transfer: Transfer) -> tuple[bytes, ...]:
    """Return the certificates that the server sends, in DER, or none if it cannot be reached.

    A handshake that fails shows no certificate, so this makes one that does not verify the chain. It sends no request.
    """
    curl = pycurl.Curl()
    try:
        curl.setopt(pycurl.URL, transfer.url)
        curl.setopt(pycurl.CONNECT_ONLY, 1)
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.TIMEOUT_MS, round(min(job.fetch.timeout, _LONGEST_HANDSHAKE) * 1000))
        curl.setopt(pycurl.PROXY, job.fetch.proxy or "")
        curl.setopt(pycurl.NOPROXY, "")
        if not job.fetch.proxy:
            curl.setopt(pycurl.CONNECT_TO, connect_to(transfer.address))
        curl.setopt(pycurl.SSL_CIPHER_LIST, CIPHERS)
        curl.setopt(pycurl.SSL_VERIFYPEER, 0)
        curl.setopt(pycurl.OPT_CERTINFO, 1)
        curl.perform()
        described = curl.getinfo_raw(pycurl.INFO_CERTINFO)
        return certificates_in(b"\n".join(dict(fields).get(b"Cert", b"") for fields in described))
    except pycurl.error:
        return ()
    finally:
        curl.close()


@lru_cache(maxsize=256)
def verified_intermediates(certificates: tuple[bytes, ...], ca_file: str) -> str:
    """Return the PEM of the certificates between the first one and a root in `ca_file`, or "" if there is no chain."""
    try:
        leaf, *others = (crypto.load_certificate(crypto.FILETYPE_ASN1, each) for each in certificates)
        chain = crypto.X509StoreContext(_roots(ca_file), leaf, others).get_verified_chain()
    except (crypto.Error, crypto.X509StoreContextError):
        return ""
    return "".join(ssl.DER_cert_to_PEM_cert(crypto.dump_certificate(crypto.FILETYPE_ASN1, c)) for c in chain[1:-1])


@lru_cache(maxsize=1)
def _roots(ca_file: str) -> crypto.X509Store:
    store = crypto.X509Store()
    store.load_locations(ca_file)
    return store
