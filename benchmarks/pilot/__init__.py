"""Benchmarks of the pilot, all simulated."""
