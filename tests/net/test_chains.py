"""A fetched certificate helps to build a chain, and is never trusted for itself."""

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from raycrawl.records.fetches import TransportOptions
from raycrawl.web.http.certificates import certificates_in
from tests.support.chains import issue
from tests.support.server import Server, page

URL = "http://ca.test/issuer"
ROOT = issue("Root")
ISSUER = issue("Issuer", ROOT)


@pytest.fixture
def fetch_with(get, tmp_path):
    (tmp_path / "root.pem").write_bytes(ROOT.pem)

    def fetch(leaf, *fetched):
        transport_options = TransportOptions(
            certificates=(leaf.der, *(each.der for each in fetched)), issuer_urls=(URL,)
        )
        with Server(tls=leaf.context(tmp_path)) as server:
            server.fallback = page()
            return get(
                server.url("a.test"), transport_options=transport_options, fetch__ca_file=str(tmp_path / "root.pem")
            )[0].result.outcome

    return fetch


def test_a_chain_that_ends_in_a_root_is_accepted_for_its_own_name(fetch_with):
    assert fetch_with(issue("a.test", ISSUER, URL, is_authority=False), ISSUER) == "ok"
    assert fetch_with(issue("b.test", ISSUER, URL, is_authority=False), ISSUER) == "tls_error"


@pytest.mark.parametrize(
    "issuer", [issue("Own root"), issue("Issuer", issue("Root")), issue("b.test", ROOT, is_authority=False)]
)
def test_any_other_is_refused(fetch_with, issuer):
    assert fetch_with(issue("a.test", issuer, URL, is_authority=False), issuer) == "tls_error"


def test_the_forms_in_which_authorities_publish():
    bundle = pkcs7.serialize_certificates([ISSUER.certificate], Encoding.DER)
    assert [certificates_in(data) for data in (ISSUER.der, ISSUER.pem, bundle)] == [(ISSUER.der,)] * 3
    assert certificates_in(b"<p>Not found") == certificates_in(ISSUER.der[:-9]) == ()
