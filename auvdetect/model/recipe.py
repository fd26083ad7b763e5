"""The constants of the detector's grid, windows and features.

Stored models were fitted to features computed with exactly these values, and golden features in the tests hold them in
place. To change one, add a model format, and keep the old value in the module of each format that used it.

Windows are in cells. `ROWS` run along track and `COLUMNS` across it; a `REACH` counts to either side of the centre.
"""

# The grid
CELL_M = 0.12
# Added to every cell, as a share of the recent mean echo, so that noise in the dark gives no contrast.
NOISE_FLOOR = 0.025
# Unknown samples are filled from their neighbour, unless an object could hide among them.
MAX_HOLE_M = 0.3
# The bottom tracker sees this many rows beyond a row before it fixes that row's altitude.
BOTTOM_LAG_ROWS = 6

# Gain
# Each echo is compared with the mean down its column, over this much track.
GAIN_REACH_ROWS = 32
# Within this many columns of the first return, the mean is taken along the bottom line and not down the column.
GAIN_NEAR_COLUMNS = 40
# Running sums of floats gather rounding error, so they start afresh this often.
RESUM_ROWS = 256
# An echo's ratio to the mean is rounded to this many steps for each unit, to look up its logarithm.
RATIO_STEPS = 100
# Contrast is the natural log of that ratio, stored in this many steps for each unit.
CONTRAST_STEPS = 48
MAX_CONTRAST = 1.6
# In steps. Five squares of it fit 16 bits.
DARKEST = -112
# Shadows differ in depth from sonar to sonar; this floor under the ratio makes them alike.
SHADOW_FLOOR = 0.15
# A stripe is a whole ping that is too bright or too dark, as from roll. It is measured over these columns.
STRIPE_REACH_COLUMNS = 50
# Stripes are measured on contrast clipped to this many steps, so that an object does not count as one.
STRIPE_CLIP = 17

# The display curve, from format 3
# Roughness is the mean difference in log amplitude between cells this many columns apart, in every so many rows.
ROUGHNESS_COLUMNS = 2
ROUGHNESS_EVERY_ROWS = 4
# Echoes are raised to the power that gives them this roughness, within these bounds.
ROUGHNESS = 0.32
LEAST_EXPONENT, MOST_EXPONENT = 0.25, 16.0

# Filters and foreground
# The windows of the local range and standard deviation.
FILTER_ROWS = 5
RANGE_COLUMNS = 7
DEVIATION_COLUMNS = 9
# Ripples and speckle average out over a box this wide, and a shadow does not.
COARSE_COLUMNS = 15
# Clutter is each filter's mean over this many rows and columns around a cell.
CLUTTER_REACH = 24
# Added to the mean range, deviation and coarse. On a perfectly smooth seabed, any speck would otherwise stand out.
LEAST_CLUTTER = (0.175 * CONTRAST_STEPS, 0.05 * CONTRAST_STEPS, 0.04 * CONTRAST_STEPS)
# The foreground score is range + deviation + this times highlight-then-shadow, each over its clutter.
SHADOW_WEIGHT = 0.5
# From format 3, a shadow with no highlight may stand in for the last. It is the mean over 7 rows and these columns.
DULL_COLUMNS, DULL_WEIGHT = 9, 0.9
# From format 4, the score is raised on ripples. They lift the fine clutter so high that nothing stands far out of it.
# They show as a small ratio of coarse clutter to deviation, and the gain rises from 1 to its most between these ratios.
RIPPLE_RATIOS, MOST_RIPPLE_GAIN = (0.385, 0.277), 1.28
# The foreground score is stored as an integer, in this many steps for each unit.
FOREGROUND_STEPS = 256

# Peaks and candidates
# A peak is the highest foreground score within this reach, and is at least the floor.
PEAK_REACH_ROWS = 4
PEAK_REACH_COLUMNS = 5
PEAK_FLOOR = 4.8
# A peak is a candidate unless this many stronger ones lie within reach. That bounds the work on any
# seabed, and leaves room for the densest field of mines.
RIVALS = 16
RIVAL_REACH_ROWS = 18
RIVAL_REACH_COLUMNS = 250
# One object raises peaks this far apart, and farther along its shadow. Only the best of them is reported.
OVERLAP_REACH_ROWS = 9
OVERLAP_COLUMNS = 16
SHADOW_ROWS = 6
SHADOW_COLUMNS = 32
# The two ends of an object that lies along track are too far apart for overlap suppression. A peak is no candidate
# if a stronger one lies this many rows away and within these columns, and a ridge of the foreground joins them.
RIDGE_FROM_ROWS, RIDGE_TO_ROWS, RIDGE_COLUMNS = 10, 18, 16
# In each row between them, within this reach of the straight line, the ridge has this share of the weaker peak.
RIDGE_REACH_COLUMNS, RIDGE_SHARE = 2, 0.75

# Features
BINS = 16
# The histograms cover a highlight and the start of its shadow: rows either side, columns nearer and farther.
REGION_ROWS, REGION_NEAR, REGION_FAR = 5, 7, 13
# `nadir` falls by a factor of e over this many columns from the first return.
NADIR_COLUMNS = 10.0
# `distance` is the log of the slant range over this, or 0 if nearer: there the beam is about as narrow as a cell.
NEAR_M = 30.0
# `along` and `noise` are measured over these rows either side. `noise` takes every second one, over these columns.
LOOK_ROWS, LOOK_COLUMNS = 16, 32
# Added to the noise, in steps of contrast, so that a picture with none has a logarithm.
LEAST_NOISE = 0.5

# Bars, from format 3
# A bar is the mean smoothed contrast at so many points, at each of these angles.
BAR_POINTS, BAR_ANGLES = 8, 8
# In cells between the outer points. With the blur, a thin bar is 2.0 x 0.4 m and a wide one 1.3 x 0.7 m.
THIN_BAR_CELLS, WIDE_BAR_CELLS = 14, (8, 3)
# The darkest bar is centred in one of these rows from the peak, and between these columns from it.
BAR_ROWS, BAR_COLUMNS = (-6, -3, 0, 3, 6), (-3, 10)
# The seabed's own bars are measured in these rows, which lie clear of an object 3 m long.
BAR_SEABED_ROWS = (-32, -26, -20, 20, 26, 32)
# Added to their mean size, in steps of contrast.
LEAST_BAR_SPREAD = 1.5

# The CNN
# Its input is a patch of contrast around a peak, with this many of the columns on the sonar's side of it.
PATCH_ROWS = 32
PATCH_COLUMNS = 48
PATCH_NEAR_COLUMNS = 16
# A patch is multiplied by PATCH_GAIN / (clutter + PATCH_CLUTTER). The constant keeps a hint of a shadow's depth.
PATCH_GAIN, PATCH_CLUTTER = 0.6, 0.2 * CONTRAST_STEPS
# Altitude as a share of the range, where it is not known.
USUAL_ALTITUDE = 0.12
# Only between these log odds of an object is the patch run a second time, flipped along track.
# From format 3 there is no upper bound, as the second run makes `made` surer.
IN_DOUBT = (1.0, 3.0)
# What it tells from plain seabed, and the units of its last hidden layer.
CNN_CLASSES = ("pebble", "rock", "made")
CNN_CODES = 32
