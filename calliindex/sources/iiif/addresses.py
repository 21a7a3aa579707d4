"""Where a remote document may send us."""

import ipaddress
import socket
from collections.abc import Callable, Sequence

import httpx

from calliindex.errors import BadInputError

Endpoint = tuple[str, int]
Resolver = Callable[[str, int], Sequence[str]]

_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def web_url(link: str, base: httpx.URL | None = None) -> httpx.URL:
    """An http(s) link without its fragment. Errors omit the link, which may hold a password."""
    try:
        url = base.join(link) if base else httpx.URL(link)
        if url.scheme not in _PORTS or not url.host or not 0 <= (url.port or 0) < 2**16:
            raise BadInputError("the link is not an http or https URL")
        if url.userinfo:
            raise BadInputError("the link carries a user name or password")
        return url.copy_with(fragment=None)
    except (httpx.InvalidURL, ValueError):
        raise BadInputError("the link is not a valid URL") from None


def endpoint_of(url: httpx.URL) -> Endpoint:
    return url.raw_host.decode("ascii"), url.port or _PORTS[url.scheme]


def system_resolver(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def permitted_addresses(target: Endpoint, named: Endpoint, resolve: Resolver) -> Sequence[str]:
    """The numeric addresses to connect to. Only the host and port the user named may be private."""
    addresses = resolve(*target)
    if target != named and not all(map(_is_public, addresses)):
        raise BadInputError(
            f"{target[0]} port {target[1]} is a private address that you did not name"
        )
    return addresses


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address.is_site_local:
            return False
        # These forms carry an IPv4 address, which is where the packets end up.
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not (address.is_multicast or address.is_reserved)
