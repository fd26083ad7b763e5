"""`python -m auvdetect`."""

from auvdetect.cli import main

if __name__ == "__main__":
    main()
