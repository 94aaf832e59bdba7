"""The address guard, which keeps a crawl from connecting to any non-public address that the job has not allowed."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

# The ranges are spelled out because `is_global` has had gaps, and differs between Python versions.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
        *("192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15"),
        *("198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
        "168.63.129.16/32",  # This is Azure's host agent.
        *("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"),
    )
]
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def plain_address(text: str) -> IPv4Address | IPv6Address:
    """Parse an address. An IPv4 address that is mapped into IPv6 becomes that IPv4 address, so each has one form."""
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_public(text: str) -> bool:
    address = plain_address(text)
    if address in _NAT64:  # A NAT64 gateway connects to the IPv4 address in the last 32 bits (RFC 6052).
        address = IPv4Address(int(address) & 0xFFFFFFFF)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return not any(address in network for network in _NOT_PUBLIC)


def is_allowed(text: str, allow: Iterable[IPv4Network | IPv6Network]) -> bool:
    return is_public(text) or any(plain_address(text) in network for network in allow)
