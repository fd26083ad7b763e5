"""Keeping a library's UDP sockets to this computer, where it sends on loopback but listens on every interface.

Cyclone DDS does that, and has no setting against it.
"""

import ipaddress
import os
import socket
import stat
from contextlib import ExitStack, suppress


def open_sockets() -> set[int]:
    """The file descriptors of this process's sockets."""
    found = set()
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            if stat.S_ISSOCK(os.fstat(int(name)).st_mode):
                found.add(int(name))
    return found


def confine_if_loopback(descriptors: set[int]) -> None:
    """If all of these UDP sockets that have an address are on loopback, make the others hear only loopback too.

    Raises `OSError` where the system cannot do that.
    """
    with ExitStack() as stack:
        copies = [stack.enter_context(socket.socket(fileno=os.dup(descriptor))) for descriptor in descriptors]
        hosts = {
            one: ipaddress.ip_address(one.getsockname()[0])
            for one in copies
            if one.type == socket.SOCK_DGRAM and one.family in (socket.AF_INET, socket.AF_INET6)
        }
        chosen = [host for host in hosts.values() if not host.is_unspecified]
        if not chosen or not all(host.is_loopback for host in chosen):
            return
        for one, host in hosts.items():
            if not host.is_unspecified:
                continue
            if one.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR):  # It is shared, for multicast.
                one.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            else:
                # A socket cannot be bound twice. On Linux, connecting gives it the address, and port 0 admits any port.
                one.connect((str(chosen[0]), 0))
