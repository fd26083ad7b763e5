"""Stand-ins for the systems that the bridges read. They share no encoder with the bridges' decoders."""

from firmware_sim.playback.systems.play import open_system, stand_in

__all__ = ["open_system", "stand_in"]
