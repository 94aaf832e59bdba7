"""Both transports send a request's method and body, once, and keep them from the next request."""

import pytest
import uvloop

from raycrawl.net.transports.selection import Transports
from raycrawl.net.transports.transfer import Transfer
from raycrawl.web.http.payloads import Payload, with_payload
from tests.support.jobs import loopback_job
from tests.support.server import page, response, then_close

FORM = "application/x-www-form-urlencoded"


@pytest.fixture(params=["curl", "requests"])
def perform(request):
    def perform_in_turn(*transfers, **settings):
        async def run():
            transports = Transports(loopback_job(fetch__transport=request.param, **settings), 1)
            for transfer in transfers:
                await transports.choose(lenient=False).perform(transfer)
            await transports.close()

        uvloop.run(run())
        return [(transfer.outcome, transfer.status) for transfer in transfers]

    return perform_in_turn


def transfer_to(server, **options):
    return Transfer(server.url("a.test"), "127.0.0.1", lambda status, headers, start: 2**20, **options)


@pytest.mark.parametrize("protocol", [None, "h2"])
@pytest.mark.parametrize("body", [b"q=1&nul=\0\xff\r\n\r\n", b"x" * 2**21], ids=["small", "large"])
def test_a_get_does_not_inherit_the_post_before_it(perform, server, tls_server, ca_file, protocol, body):
    server = tls_server(protocol, "http/1.1") if protocol else server
    server.add("a.test", {"/": page()})
    transfers = transfer_to(server), transfer_to(server, method="POST", body=body), transfer_to(server)
    assert perform(*transfers, fetch__ca_file=ca_file) == [("ok", 200)] * 3
    seen = [(hit.method, hit.body, hit.headers.get("content-type")) for hit in server.hits]
    assert seen == [("GET", b"", None), ("POST", body, FORM), ("GET", b"", None)]
    assert "expect" not in server.hits[1].headers
    assert len(server.connections) == 1


def test_a_post_that_is_dropped_on_a_kept_connection_is_not_resent(perform, server):
    server.add("a.test", {"/": lambda hit, connection: then_close(b"") if hit.method == "POST" else page()})
    results = perform(transfer_to(server), transfer_to(server, method="POST", body=b"q=1"))
    assert results == [("ok", 200), ("connection_closed", None)]
    assert [hit.method for hit in server.hits] == ["GET", "POST"]


def test_other_methods_and_content_types(perform, server):
    server.add("a.test", {"/": response(200)})
    as_json = (("Content-Type", "application/json"),)
    transfers = (
        transfer_to(server, method="PUT", body=b"{}", own_headers=as_json),
        transfer_to(server, method="POST"),
        transfer_to(server, method="HEAD"),
    )
    assert perform(*transfers) == [("ok", 200)] * 3
    assert [(hit.method, hit.body) for hit in server.hits] == [("PUT", b"{}"), ("POST", b""), ("HEAD", b"")]
    assert server.hits[0].headers["content-type"] == "application/json"
    assert server.hits[1].headers["content-length"] == "0"


def test_a_payload_gives_the_method_the_type_and_the_body_and_no_fragment_is_sent(perform, server):
    server.add("a.test", {"/?a=1": page()})
    url = with_payload(server.url("a.test", "/?a=1"), Payload("PUT", "text/xml; charset=utf-8", b"<a>#\xff</a>"))
    transfer = Transfer(url, "127.0.0.1", lambda status, headers, start: 2**20)
    assert perform(transfer, fetch__headers={"Content-Type": "text/plain"}) == [("ok", 200)]
    [hit] = server.hits
    assert (hit.method, hit.headers["content-type"], hit.body) == ("PUT", "text/xml; charset=utf-8", b"<a>#\xff</a>")
