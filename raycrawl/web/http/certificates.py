"""Reads X.509 certificates, as far as is needed to find an issuer that a server leaves out (RFC 5280 §4.2.2.1).

Certificates are passed around as bytes in DER.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from raycrawl.web.urls import normalise

_MAX_FILE_BYTES, _MAX_CERTIFICATES = 64 * 1024, 8
_READERS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
)
_MALFORMED = (ValueError, x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)


def certificates_in(data: bytes) -> tuple[bytes, ...]:
    """The certificates in a file that an authority publishes: one certificate or a PKCS #7 bundle, in DER or PEM."""
    for read in _READERS if len(data) <= _MAX_FILE_BYTES else ():
        with suppress(*_MALFORMED):
            return tuple(each.public_bytes(Encoding.DER) for each in read(data)[:_MAX_CERTIFICATES])
    return ()


def missing_issuer_urls(certificates: Sequence[bytes]) -> list[str]:
    """Follows the chain from the first certificate to where it breaks off, and gives the URLs of the next issuer."""
    with suppress(*_MALFORMED, x509.ExtensionNotFound):
        last, *others = map(x509.load_der_x509_certificate, certificates)
        while issuer := next((each for each in others if each.subject == last.issuer), None):
            others.remove(last := issuer)
        access = last.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
        places = (each.access_location for each in access if each.access_method == x509.OID_CA_ISSUERS)
        urls = (normalise(place.value) for place in places if isinstance(place, x509.UniformResourceIdentifier))
        return list(filter(None, urls))
    return []
