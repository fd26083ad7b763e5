"""Fitting the predictor of a model's Pd to mines planted in recorded or simulated pings."""
