"""`python -m auvdetect`. A vehicle has none of the shore's libraries, and gets the commands of `auvdetectctl`."""

try:
    from auvdetect.cli import main
except ImportError as missing:
    if missing.name != "click":
        raise
    from auvdetect.onboard.control import main

if __name__ == "__main__":
    main()
