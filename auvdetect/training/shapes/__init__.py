"""A published command path. The code is in `auvdetect.training.cnn`."""
