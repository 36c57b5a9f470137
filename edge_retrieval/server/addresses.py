"""The names by which other devices can reach this one. Nothing is sent to find them."""

import contextlib
import fcntl
import ipaddress
import socket
from pathlib import Path

# Linux's request for an interface's IPv4 address, and where the address lies in the answer (struct ifreq).
SIOCGIFADDR, ADDRESS_BYTES, REQUEST_BYTES = 0x8915, slice(20, 24), 40
# Interfaces that lead to containers and virtual machines, where no phone is.
VIRTUAL = ("docker", "br-", "veth", "virbr", "tun", "tap")


def lan_hosts() -> list[str]:
    """The best first: Wi-Fi, then cables, then the device's name, which needs mDNS."""
    # socket.if_nameindex needs netlink, which a hardened service may not use.
    names = [line.split(":")[0].strip() for line in Path("/proc/self/net/dev").read_text().splitlines()[2:]]
    hosts = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for name in sorted(names, key=lambda name: (name.startswith(VIRTUAL), not name.startswith("wl"))):
            # An interface that is down has no address.
            with contextlib.suppress(OSError):
                answer = fcntl.ioctl(handle, SIOCGIFADDR, name.encode().ljust(REQUEST_BYTES, b"\0"))
                if not (address := ipaddress.ip_address(answer[ADDRESS_BYTES])).is_loopback:
                    hosts.append(str(address))
    return [*hosts, f"{socket.gethostname().split('.')[0]}.local"]
