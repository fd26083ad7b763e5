"""Sonar logs: one module a vendor, and the steps from packets to swaths that they share."""
