"""Logged times and fixes as a steady clock, a track and the pose at each ping."""
