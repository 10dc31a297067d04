"""What an address is, and which proxy leads to it."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

_PRIVATE_ENDINGS = (".local", ".lan", ".internal", ".home.arpa")


def is_loopback(host: str) -> bool:
    if address := _numeric(host):
        return address.is_loopback or address.is_unspecified
    return f".{host.lower().rstrip('.')}".endswith(".localhost")


def is_local(url: str) -> bool:
    """On this machine or a private network, as far as the address itself shows."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return False
    if address := _numeric(host):
        return not address.is_global
    return bool(host) and (is_loopback(host) or "." not in host or host.endswith(_PRIVATE_ENDINGS))


def proxy_for(scheme: str, host: str, port: int) -> str | None:
    """From the environment, or on macOS the system's settings. A proxy cannot reach this machine's loopback."""
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if is_loopback(host) else getproxies()
    if not (proxy := proxies.get(scheme) or proxies.get("all")):
        return None
    exempt = proxies.get("no", "").replace(",", " ").split()
    if proxy_bypass(f"{host}:{port}") or any(_covers(entry, host) for entry in exempt):
        return None
    kind, _, place = proxy.rpartition("://")
    return f"{'socks5' if kind == 'socks' else kind or 'http'}://{place}"  # GNOME writes socks://


def without_login(url: str) -> str:
    """For messages: without a user name, password or query."""
    scheme, mark, rest = url.partition("?")[0].rpartition("://")
    return f"{scheme}{mark}{rest.rpartition('@')[2]}"


def _covers(entry: str, host: str) -> bool:
    """The forms of NO_PROXY that urllib does not know: `*` in a list, `*.name` and a range of addresses."""
    if address := _numeric(host):
        with suppress(ValueError):
            return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    return entry.startswith("*") and host.endswith(entry[1:].lower())


def _numeric(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
