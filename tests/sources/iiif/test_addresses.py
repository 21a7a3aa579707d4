"""Nothing here opens a socket or asks DNS."""

from unittest.mock import Mock

import pytest

from calliindex.errors import BadInputError
from calliindex.sources.iiif.addresses import permitted_addresses, web_url
from calliindex.sources.iiif.transport import Deadline, GuardedNetwork

NAMED = ("library.example", 443)
PUBLIC = "93.184.216.34"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "::1", "::", "fe80::1", "fc00::1", "fec0::1", "::ffff:10.0.0.1"),
        *("64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"),
    ],
)
def test_only_the_named_host_and_port_may_be_private(address):
    def resolve(*_):
        return [PUBLIC, address]

    assert permitted_addresses(NAMED, NAMED, resolve) == [PUBLIC, address]
    for target in (("other.example", 443), ("library.example", 8443)):
        with pytest.raises(BadInputError, match="private address"):
            permitted_addresses(target, NAMED, resolve)


@pytest.mark.parametrize("address", [PUBLIC, "2606:2800::1", "64:ff9b::5db8:d822"])
def test_public_hosts_are_permitted(address):
    assert permitted_addresses(("cdn.example", 80), NAMED, lambda *_: [address]) == [address]


@pytest.mark.parametrize(
    "link", ["file:///a.png", "ftp://a.example/", "http://u:p@a.example/", "http://a:99999/"]
)
def test_other_links_are_refused(link):
    with pytest.raises(BadInputError):
        web_url(link, web_url("https://library.example/"))


def test_a_name_that_turns_private_is_never_connected_to():
    inner, resolve = Mock(), Mock(side_effect=[[PUBLIC], [PUBLIC], ["10.0.0.1"]])
    network = GuardedNetwork(NAMED, Deadline(float("inf")), resolve, inner)
    network.connect_tcp(*NAMED)
    network.connect_tcp("cdn.example", 443)
    network.connect_tcp(*NAMED)
    with pytest.raises(BadInputError, match="private address"):
        network.connect_tcp("cdn.example", 443)
    assert [call.args[0] for call in inner.connect_tcp.call_args_list] == [PUBLIC] * 3
