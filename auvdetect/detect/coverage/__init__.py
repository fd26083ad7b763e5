"""What was searched, what was not and why, and how likely each pass was to find a mine (its Pd).

The detector makes coverage records in these steps:

1. `blocks` turns each *block*, 32 rows of the picture or about 4 m of track, into *bands* of ground range. Each band
   was searched, or has a reason why not.
2. `builder` adds what only navigation knows: `turns`, skipped track and, from `progress`, pings that swept nothing new.
3. `strip` merges similar blocks into a *strip* of up to 40 m. Each band of a strip becomes one `Coverage` record,
   with its corners from `outline`.
4. `meter` gives the `conditions` of each searched band, from which `detect.check` works out its Pd.

The other modules read finished records: `areas` sums them, `reasons` explains them, `profile` gives their Pd by range,
`index` looks them up, and `chances` counts the passes that missed a contact.

Throughout, `stop_ping` is the ping after the last one of a run. `horizon` is the last ping whose navigation may be
used: it is set by the picture and not by what has arrived, so that results do not depend on how pings are cut.
"""

from auvdetect.detect.coverage.areas import Totals, totals
from auvdetect.detect.coverage.index import in_searched

__all__ = ["Totals", "in_searched", "totals"]
