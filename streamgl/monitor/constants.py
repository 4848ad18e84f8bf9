"""The numbers that were chosen on data. docs/monitoring.md says on which. Times are in readings."""

# Memory
ROWS = 1024  # of history. The oldest reach back about twice `MEMORY`
MEMORY = 4096  # behind what is usual
WARM_UP = 64  # behind it before anything can be accused. Levels stay higher for some time after
FEWEST_ROWS = 16  # that a sensor is fitted to
REFIT = 0.2  # the time between fits, as a share of the age
RIDGE, RIDGE_A_ROW = 0.005, 60.0  # the second counts for sensors that are little explained, and few rows

# Evidence against a sensor
FEW, SOME, MANY = 4, 12, 48  # the three lengths of time over which anything is averaged or awaited
CLIP = 3.0  # usual sizes: the most that one reading counts for
OUTLIER = 5.0  # usual residuals: such a reading is left out of its neighbours' predictions at once
OWN_SHARE = 0.15  # of a sensor's unit; the rest follows its neighbours' unrest
LEAP, LEAP_BOOST = 4.0, 1.8  # the least leap, in usual jumps; and what each multiple of it divides a level by
STILL = 0.02  # of a usual step: less is the flicker of a dead sensor

# Alarm levels, for quick evidence, slow evidence and jitter, in their usual sizes
LOWEST_LEVELS = (6.0, 4.2, 5.5)
MARGINS = (2.0, 1.3, 1.6)  # over what one healthy reading in a hundred reaches
LEAST_SHIFT = 0.7  # units, for slow evidence
TOLERANCE = 0.3  # of a sensor's own deviation, unless the user gives one
DOUBTED, SUSPECT = 0.4, 0.6  # shares of a level: not leaned on; not learned, nor agreeing again
BUDGET, WARINESS = 0.5e-4, 0.16  # alarms a reading; and what each one beyond that adds to the levels
LENIENCE = 0.5  # what each of a sensor's own alarms adds to its levels, twice at most
CROWD = 3  # when over one sensor in so many departs, and over so many, none is accused

# The whole sample
SOFTNESS = 5.0  # spreads, from which a residual counts by its logarithm
UNUSUAL, ANOMALOUS = 2.0, 6.0  # usual swings of the score's logarithm: not learned; an alarm
LEAST_ANOMALY = 0.7  # of that logarithm

# Changes of topology
LEAST_CHANGE, CHANGE_LEVEL = 0.15, 9.5  # the rise in a logarithm that is looked for; and its log odds
KEEP = 8.0  # samples, after a change that doubles roughness
