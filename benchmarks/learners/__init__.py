"""Benchmarks of `auvdetect.learn` against the two papers; docs/figures.md lists the commands."""
