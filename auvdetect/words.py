"""Wording shared by messages."""

import math
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso_time(seconds: float | None) -> str | None:
    """UTC to the millisecond; None for a clock so wrong that no calendar holds it."""
    try:
        moment = None if seconds is None else _EPOCH + timedelta(milliseconds=round(seconds * 1000))
    except (OverflowError, ValueError):
        return None
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def area(area_m2: float) -> str:
    return f"{area_m2 / 1e6:,.3f} km²" if area_m2 >= 1e5 else f"{area_m2:,.0f} m²"


def per_cent_up(share: float) -> str:
    """Rounded up, for a share such as the seabed never seen, which must not flatter a search."""
    return f"{max(math.ceil(1000 * share - 1e-6), 0) / 10:.1f}%"


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that it can neither move a cursor nor break XML."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
