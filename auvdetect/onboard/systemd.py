"""Readiness and watchdog messages to a service manager."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Tell the service manager, if there is one. This never blocks and never fails."""
    if (address := os.environ.get("NOTIFY_SOCKET")) and hasattr(socket, "AF_UNIX"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def watchdog_interval_s() -> float | None:
    """How often to say WATCHDOG=1; None if nobody is watching this process."""
    timeout_us = os.environ.get("WATCHDOG_USEC", "")
    if not timeout_us.isdecimal() or os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return None
    return min(int(timeout_us) / 3e6, 1.0) or None
