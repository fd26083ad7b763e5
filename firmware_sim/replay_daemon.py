"""A published import path. The code is in `firmware_sim.playback.daemon`."""

from firmware_sim.playback.daemon import DaemonProcess, running_daemon

__all__ = ["DaemonProcess", "running_daemon"]
