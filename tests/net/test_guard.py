"""These tests only classify addresses. Nothing here opens a socket."""

from ipaddress import ip_network

import pytest

from raycrawl.net.guard import is_allowed, is_public

NOT_PUBLIC = """
0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255
192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
:: ::1 ::7f00:1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1::1
fc00::1 fd12::1 fe80::1 fec0::1 ff02::1
"""
PUBLIC = "9.255.255.255 11.0.0.0 100.128.0.0 172.32.0.0 223.255.255.1 2a00::1 ::ffff:11.0.0.0 64:ff9b::b00:0"


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", PUBLIC.split())
def test_public(address):
    assert is_public(address)


def test_allow_opens_only_its_own_ranges():
    allow = [ip_network("10.0.0.0/8")]
    addresses = ["10.0.0.1", "::ffff:10.0.0.1", "127.0.0.1", "::1"]
    assert [address for address in addresses if is_allowed(address, allow)] == ["10.0.0.1", "::ffff:10.0.0.1"]
