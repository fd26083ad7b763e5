"""Simulated sonar and replay."""
