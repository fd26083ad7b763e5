"""The streaming detector. Loaded on the vehicle."""
