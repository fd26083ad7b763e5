"""Benchmarks of `auvdetect.learn` against the two papers; docs/learners.md lists the commands."""
