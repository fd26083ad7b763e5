"""A published import path. The code is in `auvdetect.survey`."""
