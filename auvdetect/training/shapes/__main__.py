"""The same command as `python -m auvdetect.training.cnn`."""

from auvdetect.training.cnn.__main__ import main

if __name__ == "__main__":
    main()
