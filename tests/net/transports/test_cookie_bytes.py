import pytest

from tests.support.server import page


@pytest.mark.parametrize("value", ["voilà".encode(), b"caf\xe9\xa0x"])
def test_a_cookie_goes_back_byte_for_byte(get, server, value):
    server.add("a.test", {"/": page(headers={"Set-Cookie": "s=VALUE; Domain="}).replace(b"VALUE", value + b"!")})
    get(server.url("a.test"), server.url("a.test", "/next"))
    assert server.hits[1].headers["cookie"].encode("latin-1") == b"s=" + value + b"!"


@pytest.mark.parametrize("get", ["curl"], indirect=True)
def test_a_cookie_goes_back_byte_for_byte_over_http2(get, tls_server, ca_file):
    server = tls_server("h2")
    server.add("a.test", {"/": page(headers={"Set-Cookie": "s=voilà"})})
    get(server.url("a.test"), server.url("a.test", "/next"), fetch__ca_file=ca_file)
    assert (server.hits[1].protocol, server.hits[1].headers["cookie"]) == ("h2", "s=voilà")
