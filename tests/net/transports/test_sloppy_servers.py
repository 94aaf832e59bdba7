"""Responses that break the rules and that browsers read, on both transports."""

import gzip
import socket
import ssl

import pytest
import trustme

from tests.support.server import Server, endless, page, response, then_close

OK, HTML = b"HTTP/1.1 200 OK\r\n", b"Content-Type: text/html\r\n"
B = b"<a href=/ok>k</a>"
SIZED, CHUNKS, PACKED = b"Content-Length: 17\r\n\r\n" + B, b"11\r\n" + B + b"\r\n0\r\n\r\n", gzip.compress(B)
DOCUMENT = b"<!-- x --><!DOCTYPE html><title>T</title>" + b" " * 200_000 + B

READABLE = {
    "no colon": OK + b"X-Policy: a;\r\nimg-src b;\r\n" + HTML + SIZED,
    "no colon, packed": OK + b"oops\r\n" + response(200, PACKED, {"Content-Encoding": "gzip"}).partition(b"\n")[2],
    "quoted name": OK + "“X-Note”: 1\r\n".encode() + HTML + SIZED,
    "space in a name": OK + b"X Note : 1\r\n: 2\r\n" + HTML + SIZED,
    "no reason": b"HTTP/1.1 200\r\n" + HTML + SIZED,
    "latin-1 value": OK + b"Content-Type: text/html; name=\xe4.html\r\n" + SIZED,
    "folded": OK + b"Content-Type:\r\n text/html\r\n" + SIZED,
    "NUL in a value": OK + b"X-Note: a\0b\r\n" + HTML + SIZED,
    "blank lines first": b"\r\n\r\n" + OK + HTML + SIZED,
    "lower case": b"http/1.1 200 ok\r\n" + HTML + SIZED,
    "odd version": b"HTTP/1.2 200 OK\r\n" + HTML + SIZED,
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </s.css>\r\n\r\n" + OK + HTML + SIZED,
    "many fields": OK + b"X-Note: 1\r\n" * 300 + HTML + SIZED,
    "a long field": OK + b"Content-Security-Policy: " + b"cdn.test " * 15000 + b"\r\n" + HTML + SIZED,
    "two lengths": OK + HTML + b"Content-Length: 17\r\n" + SIZED,
    "a list of lengths": OK + HTML + b"Content-Length: 17, 17\r\n\r\n" + B,
    "no number": then_close(OK + HTML + b"Content-Length: -1\r\n\r\n" + B),
    "more than promised": OK + HTML + SIZED + b"\n<!-- 0.1 s -->",
    "length and chunks": OK + HTML + b"Content-Length: 5\r\nTransfer-Encoding: Chunked\r\n\r\n" + CHUNKS,
    "chunked twice": OK + HTML + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n" + CHUNKS,
    "chunk extensions": OK + HTML + b"Transfer-Encoding: chunked\r\n\r\n11 ;a=b" + CHUNKS[2:],
    "gzip in transfer": OK
    + HTML
    + b"Transfer-Encoding: gzip, chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(PACKED), PACKED),
    "made-up coding": response(200, B, {"Content-Encoding": "none"}),
    "zstd with no size": response(200, bytes.fromhex("28b52ffd0000890000") + B, {"Content-Encoding": "zstd"}),
    "padded gzip": response(200, PACKED + b"\n<!-- cached -->", {"Content-Encoding": "gzip"}),
    "two types": response(200, B, content_type="text/html, text/html"),
    "called text": response(200, B, content_type="text/plain"),
    "called nothing": response(200, B, content_type="html"),
}


@pytest.mark.parametrize("name", READABLE)
def test_it_is_read_and_the_next_request_is_unharmed(get, server, name):
    server.add("a.test", {"/": READABLE[name], "/next": page()})
    first, second = get(server.url("a.test"), server.url("a.test", "/next"), fetch__timeout=2, politeness__delay=0.01)
    assert (first.result.outcome, first.body, list(first.links.anchors)) == ("ok", B, [server.url("a.test", "/ok")])
    assert second.title == "T"


@pytest.mark.parametrize(
    ("route", "outcome", "has_links"),
    [
        (then_close(response(200, PACKED, {"Content-Encoding": "gzip", "Content-Length": 500})), "incomplete", True),
        (then_close(OK + HTML + b"Transfer-Encoding: chunked\r\n\r\n11\r\n" + B + b"\r\nzz\r\n"), "incomplete", True),
        (then_close(OK + HTML + b"Content-Length: 5\r\n" + SIZED), "bad_response", False),
        (then_close(OK + HTML), "connection_closed", False),
        (then_close(B), "bad_response", False),
        (b"HTTP/1.1 204 No Content\r\n" + HTML + b"\r\n", "ok", False),
        (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 17\r\n\r\n", "http_error", False),
        (response(999), "http_error", False),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_whole_has_a_name(get, server, route, outcome, has_links):
    server.add("a.test", {"/": route})
    (fetch,) = get(server.url("a.test"), fetch__timeout=2)
    assert (fetch.result.outcome, bool(fetch.links.anchors)) == (outcome, has_links)


@pytest.mark.parametrize(
    ("head", "path"),
    [
        (b"302 Found\r\nLocation: /caf\xe9", "/caf%E9"),
        (b"302 Found\r\nlocation:/caf\xc3\xa9 au lait#x ", "/caf%C3%A9%20au%20lait"),
        (b"300 Choose\r\nLocation: n\r\nLocation: other", "/n"),
        (b"200 OK\r\nContent-Type: text/html\r\nRefresh: 0; url=/n", "/n"),
    ],
)
def test_redirects(get, server, head, path):
    server.add("a.test", {"/": b"HTTP/1.1 " + head + b"\r\nContent-Length: 0\r\n\r\n"})
    assert list(get(server.url("a.test"))[0].links.anchors) == [server.url("a.test", path)]


@pytest.mark.parametrize("label", ["application/octet-stream", "application/json"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_large_mislabelled_page_is_sniffed(get, server, label, packed):
    body, headers = (gzip.compress(DOCUMENT, 0), {"Content-Encoding": "gzip"}) if packed else (DOCUMENT, {})
    server.add("a.test", {"/": response(200, body, headers, label)})
    (fetch,) = get(server.url("a.test"))
    assert (fetch.body, fetch.title, fetch.content_type) == (DOCUMENT, "T", label)


def test_other_types_are_downloaded_only_if_the_job_asks(get, server):
    pdf = b"%PDF-1.7" + bytes(2**20)
    routes = {
        "/labelled": response(200, pdf, content_type="application/pdf"),
        "/vague": response(200, pdf, content_type="application/octet-stream"),
        "/called-html": response(200, pdf),
        "/film": endless(OK + b"Content-Type: application/x-film\r\n\r\n", bytes(3000), 1),
        "/radio": endless(OK + b"Content-Type: audio/mpeg\r\n\r\n", b"x", 1),
        "/": response(200, B, {"Link": '</s.css>; rel=preload, </real>; rel="canonical"'}),
    }
    server.add("a.test", routes)
    urls = [server.url("a.test", path) for path in routes]
    fetches = get(*urls, fetch__timeout=600)  # With this timeout, waiting for an endless body would fail the test.
    assert [(fetch.result.outcome, fetch.body) for fetch in fetches] == [("ok", None)] * 5 + [("ok", B)]
    fetches = get(*urls, fetch__content_types="application/pdf")
    assert [fetch.body for fetch in fetches] == [pdf] * 3 + [None] * 3
    assert (len(fetches[-1].links.anchors), fetches[-1].canonical) == (1, server.url("a.test", "/real"))


def test_a_server_that_prefers_dhe_is_not_offered_it(get, authority, ca_file):
    context, offered = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("a.test", key_type=trustme.KeyType.RSA).configure_cert(context)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("DHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:@SECLEVEL=0")
    with Server(tls=context) as server:
        server.add("a.test", {"/": lambda hit, connection: offered.extend(connection.shared_ciphers()) or page()})
        assert get(server.url("a.test"), fetch__ca_file=ca_file)[0].title == "T"
    assert [name for name, *_ in offered if "DHE" in name] == ["ECDHE-RSA-AES128-GCM-SHA256"]


def test_a_tls_server_that_ends_a_body_by_hanging_up(get, tls_server, ca_file):
    def send(hit, connection):
        connection.sendall(OK + HTML + b"\r\n" + B)
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # This bypasses TLS, so no close_notify is sent.

    server = tls_server()
    server.add("a.test", {"/": send})
    (fetch,) = get(server.url("a.test"), fetch__ca_file=ca_file)
    assert (fetch.result.error, fetch.body) == (None, B)


@pytest.mark.parametrize("field", ["Connection", "Upgrade", "Keep-Alive"])
def test_a_field_that_http2_forbids(get, tls_server, ca_file, field):
    """libcurl rejects such a response (RFC 9113 §8.2.2), so the origin moves to the requests transport."""
    server = tls_server("h2", "http/1.1")
    server.add("a.test", {"/": page(headers={field: "h2"})})
    assert get(server.url("a.test"), fetch__ca_file=ca_file)[0].title == "T"
