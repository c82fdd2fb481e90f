"""Every hand-set number that bears on whether a reading is flagged or an alert fires, with its reason.

The score's weights and its threshold are not here: they are fitted, by `benchmarks/scoring/train.py`. The spans over
which statistics are averaged only name its inputs, and stand with their detectors. Lengths are in rows unless they say
otherwise, and a "day" is at least `SHORTEST_DAY` rows.
"""

# Learning
NEED = 120  # rows before a series is judged: `FIRST_BLOCKS` to fit on, and the rest to see its errors
FIRST_BLOCKS = 48
SHORTEST_DAY = 24  # at long steps, a day holds too few rows to learn anything from
FEWEST_CHANGES = 8  # a series that changes less often in a window is a constant or a set-point
ROOT_LEVELS = 2.0  # a series is coded by a root if its upper half is so many times as high as its lower,
ROOT_GROWTH = 0.35  # if its steps grow with this power of its level (a count's do with 0.5),
ROOT_STEP = 0.03  # if its median step is this share of its spread,
ROOT_ZEROS = 0.3  # and if no more of its readings are 0
ROOT_KNEE = 0.2  # of its mean, below which that root is nearly straight, lest it magnify the noise about 0

# Memory
SHORTEST_BLOCK, LONGEST_BLOCK = 24, 288  # references are refitted after each block; more often gains nothing,
BLOCKS_A_LIFE = 8  # but for a young series, whose every row counts
KEPT_BLOCKS = 16  # enough to tell apart ages from a day to years, each about 1.5 times the last
KEPT_TALLIES = 10  # the same for the norms, which need only one age
REFERENCE_ENDS = (0.0, 3.0, 12.0, 1e9)  # days ago. A drift is seen by the first that ended before it began
REFERENCE_ENDS_WHEN_YOUNG = (0.0, 1 / 8, 1 / 3, 0.6)  # or this share of the series' life ago, if that is less
REFERENCE_STARTS = (14.0, 31.0, 100.0, 1e9)  # days ago; older blocks fade out
FIRST_ERRORS = 1 / 8  # errors from this first share of a series' life, when its models knew little, are forgotten,
FIRST_DAYS = 3.0  # but only those of so many days, or of the longest block
LATELY = 500  # the age up to which blocks make a statistic's peak of late
FURTHEST_PEAK = 4.0  # deviations; a block that peaks higher counts as this, so that a missed fault hides no other
LEAST_PEAK_DEVIATION = 0.2  # a statistic's peaks are taken to vary by at least this share
DAILY_CYCLE_AFTER, WEEKEND_AFTER = 2.0, 10.0  # days: a cycle that was seen once is just a trend
FURTHEST_ROW = 6.0  # deviations; a row beyond counts for less, so that one event cannot take over a reference
LEAST_RESOLUTIONS = 0.3  # an error is not measured in less than this share of a sensor's resolution

# Witnesses
WITNESSES = 6  # more add little, and each costs time
RELATED_GAIN, STRANGER_GAIN = 0.005, 0.05  # the share of the variance left that a witness must explain,
RELATED_CHANCE, STRANGER_CHANCE = 4.0, 16.0  # and so much more, over the independent rows, against chance
SPARE_CORRELATION = 0.4  # related series this close, and any peers, are kept as spares, for when a witness fails
KEPT_WITNESS_FACTOR = 1.5  # in favour of a present witness, so that near ties do not flip
RIDGE = 0.07  # of a witness' variance, times the share left unexplained: no one witness is trusted too far
LEAST_DEVIATION = 0.04  # of a series' spread: however well it is predicted, smaller errors are of no interest
NEWCOMER_ROWS = 480  # after which a new witness counts in the two youngest references
FAR_CLOSER = 4.0  # an estimate that improves so many times at once makes the norms start afresh
LONGEST_CARRY = 6  # for which a slow witness' last reading stands in
CARRIED_VARIANCE = 0.04  # but only until its steps would add up to this share of its variance
PEER_CORRELATION = 0.8  # sensors that move together this closely measure the same thing, whatever their names
LONGEST_GAP = 12  # after a longer one, the change since the last reading means nothing

# Flags
SPIKE_STEPS = 8.0  # a spike is a jump of so many usual steps,
SPIKE_RECORD = 1.5  # and this far beyond the series' third largest
LONGEST_GLITCH = 3  # so that a gross fault can page in its fourth or fifth row
DOUBTFUL_ROWS = 4.0  # after those, for which a series that jumped is no witness, while its alert may fire
GLITCH_ALLOWANCE, ROWS_PER_GLITCH = 6.0, 16.0  # glitches beyond this burst and rate are a fault, and are scored
FROZEN_RECORD = 3.0  # times the longest run of repeats in the window
ERROR_CODE_RANGES = 50.0  # in a first window, a few values this far outside the middle 80% are error codes

# Time
WAITS = (120_000, 7_200_000, 345_600_000)  # ms, plus a step: how long a late series may hold up each tier of its group
LONGEST_WAIT = 32_768  # but no more rows than this, which must be held meanwhile
VISIT = 1_800_000  # ms to each side of a visit's recorded time, in which the sensor may be in the technician's hands

# Alerts
SCORED_EVERY = 3  # readings, but each one after a jump: it costs a row of delay, and saves a third of all the work
CALIBRATED_STEPS = (300_000, 900_000, 3_600_000)  # ms: the shortest, usual and longest step of the real networks
STEP_POWER = 0.3  # four times the rows a week bring fewer than four times the false alerts, as many share their cause
USUAL_PAST = -4.8  # the logarithm of a sound series' mean chance of a fault, on the real networks
PAST_SHARE = 0.7  # by which a series' threshold follows its own
FIRST_PAST, FIRST_PAST_ROWS = -3.8, 400  # a young series' records are easily broken, so it begins with this past
EVIDENCE_ROWS = 8  # over which the log-odds are averaged; more would cost as much in delay as it saves in pages
EVIDENCE_FLOOR = -3.5  # log-odds below the threshold count as no lower than this, so that a fault is not held up
PLAIN_EVIDENCE = 4.0  # and so many above it need no average
SLOW_EVIDENCE_ROWS = 128  # a second average, for drifts: a sound sensor seldom looks even a little odd for so long
SOUND_LOG_ODDS = -5.7  # under which a series is plainly right
SLOW_EVIDENCE_SHARE = 0.47  # of the way from there to the threshold, at which the second average alerts
LEAST_SLOW_HEIGHT = 3.5  # that way is never shorter, even where a large budget lowers the threshold past its start
SLOW_LATEST_SHARE = 0.5  # of the rest of the way, by which the latest log-odds may fall short, lest a repair alert
LOG_ODDS_A_UNIT = 2.0  # above 1, the score rises by 1 for so many
HUGE_ERROR = 1.0  # spreads, over the last dozen rows; from here on, the trees for huge faults are asked too
STILL_WRONG = -0.7  # the log-odds that count as 1 for a series in alert: a fault may hide at night
RELEASE = 0.6  # the score under which a series counts as right again
ROWS_TO_CLEAR = 8
LONGEST_CLEARING_DAY = 96  # at short steps, the days below are this long, which an operator can wait for
CLEARING_SHARE = 0.25  # and this share of the fault's age, since it may rest at night,
LONGEST_CLEARING = 0.6  # up to so many days
RELAPSE = 2.5  # a fault comes and goes if it is back within so many days, and so many times its last wait to clear
SHORTEST_ALERT = 60_000  # ms, so that a scrape sees it
LIMIT_CLEARS_AFTER = 600_000  # ms inside its limits, for a sensor that sends too few readings to count them
STUCK_CHANCE = 0.01  # an alert is of the kind `stuck` if its run of one value is less likely than this
STEADY_SHIFT = 0.8  # an alert reads "high" or "low" if this share of its error keeps to one side
PLAIN_MARGIN = 0.3  # the logarithm of a statistic over its record, from which it plainly shows a fault
LINK_MARGIN = 0.5  # by which a lost link must lead to be named, since any large error also looks like one
UNCLEARING_ROWS = 3.0  # the most that one wrong row sets back the count towards clearing
GRAVER = 4.0  # an error this many times an open alert's worst is a new fault
SAME_EVENT = 24  # faults of one device, or alike at several stations as in a flood, this close in time have one cause
SAME_ONSET = 4  # and so have any faults of series that go together, this close
