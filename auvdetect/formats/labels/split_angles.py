"""Latitudes and longitudes that a table spreads over several columns, or states in another datum."""

import re
from collections.abc import Sequence

from auvdetect.errors import InputError
from auvdetect.formats.labels.text import number_of

_LETTERS = {"lat": ("N", "S", "NORTH", "SOUTH"), "lon": ("E", "W", "EAST", "WEST")}
_AXES = {"lat": "lat(itude)?", "lon": "(long?|lng|longitude)"}
_EITHER_OR = {"lat": "(n(or)?s|sn|north(or)?south)", "lon": "(e(or)?w|we|east(or)?west)"}
_HEMISPHERE = r"hem(i|isphere)?\d?"
_DATUM = re.compile("(map|geodetic)?datum|crs|epsg|srid")
# Those of the plates are within 2 m of WGS 84.
_LIKE_WGS84 = re.compile(r"wgs\W?(19)?84|4326|crs\W?84|etrs\W?(19)?89|4258|nad\W?(19)?83|itrf|gda", re.IGNORECASE)


class SplitAngles:
    """Finds the columns that go with `lat` and `lon`, whose places are in `at`. `names` are in bare lower case."""

    def __init__(self, names: Sequence[str], at: dict[str, int]) -> None:
        self._at = {axis: at[axis] for axis in _AXES}
        self._names = names
        self._datums = [column for column, name in enumerate(names) if _DATUM.fullmatch(name)]
        self._fractions = {axis: self._fractions_of(axis) for axis in _AXES}
        self._hemispheres = {
            axis: self._columns(f"({_AXES[axis]})?{_EITHER_OR[axis]}(ind(icator)?|{_HEMISPHERE})?")
            + self._columns(f"{_AXES[axis]}({_HEMISPHERE}|h|dir(ection)?|ref)|{_HEMISPHERE}{_AXES[axis]}")
            for axis in _AXES
        }
        self._either_hemisphere = self._columns(_HEMISPHERE)

    def joined(self, row: Sequence[str], where: str) -> dict[str, str]:
        """The cells `lat` and `lon`, each with its minutes, seconds and hemisphere. Blank cells must be empty."""
        cells = [*row, *[""] * (len(self._names) + 1 - len(row))]
        for datum in filter(None, (cells[column] for column in self._datums)):
            if not _LIKE_WGS84.search(datum):
                raise InputError(f"{where}: the positions are in {datum[:40]!r}; convert them to WGS 84")

        # Whatever their names, two columns of such letters right after the angles can mean only one thing.
        after = {axis: max([self._at[axis], *self._fractions[axis]]) + 1 for axis in _AXES}
        letters_follow = all(cells[after[axis]].upper() in _LETTERS[axis] for axis in _AXES)

        angles = {}
        for axis, letters in _LETTERS.items():
            text = cells[self._at[axis]]
            fractions = [cells[column] for column in self._fractions[axis] if cells[column]]
            # Beside decimal degrees, "lat_min" is something else, such as a minimum.
            if fractions and (number_of(text) or 0.0).is_integer():
                text = " ".join([re.sub(r"[.,]0+$", "", text), *fractions])

            stated = {cells[column].upper() for column in self._hemispheres[axis]} - {""}
            if wrong := stated.difference(letters):
                raise InputError(
                    f"{where}: the hemisphere of {axis} must be {' or '.join(letters[:2])}, not {min(wrong)!r}"
                )
            possible = [*self._either_hemisphere, *([after[axis]] if letters_follow else [])]
            stated |= {cells[column].upper() for column in possible}.intersection(letters)
            initials = {word[0] for word in stated}
            own = set(text.upper()).intersection(letters)
            if initials and len(initials | own) > 1:
                raise InputError(f"{where}: {axis} is given in both hemispheres")
            angles[axis] = " ".join([text, *(initials - own)]) if text else ""
        return angles

    def _columns(self, pattern: str) -> list[int]:
        return [column for column, name in enumerate(self._names) if re.fullmatch(pattern, name)]

    def _fractions_of(self, axis: str) -> list[int]:
        """The columns of minutes and of seconds, if there are any."""
        columns: list[int] = []
        for unit in ("min(ute)?s?", "sec(ond)?s?"):
            following = (columns or [self._at[axis]])[-1] + 1
            found = self._columns(_AXES[axis] + unit) or [at for at in self._columns(unit) if at == following]
            if not found:
                break
            columns.append(found[0])
        return columns
