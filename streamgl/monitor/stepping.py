"""The compiled path of a sample, from its readings to its news."""

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.monitor import anomaly, changes, evidence, expectation, habits, verdicts
from streamgl.monitor.constants import CLIP, FEW, FEWEST_ROWS, LENIENCE, OUTLIER, WARM_UP
from streamgl.monitor.evidence import is_suspect
from streamgl.monitor.expectation import Scratch
from streamgl.monitor.history import AGE, ALARMED, INCIDENT, KNOWN, OVERALL, STAMP, WANTED
from streamgl.monitor.records import NOISE, Record

# The tables in `results`. The learner is given SHOWN, and the history LESSONS.
EXPECTED, SCORES, BANDS, MARKS, SHOWN, LESSONS = range(6)


@bare_kernel
def run(
    sensors: Record,
    networks: Record,
    trends: Record,
    tallies: Floats,
    groups: Record,
    calm: Record,
    scratch: Scratch,
    times: Floats,
    gaps: Floats,
    results: Floats,
    rows: Floats,
) -> tuple[int, bool]:
    """Take in the readings in `results[SHOWN]`, up to the first row that needs following up.

    Gives the rows taken, and whether the last does.
    """
    network = networks[0]
    for row in range(len(times)):
        network.time = times[row]
        habits.take(sensors, network, results[SHOWN, row], gaps)
        expectation.expect(sensors, network, groups, scratch)
        evidence.weigh(sensors, network, groups, scratch, tallies)
        has_news = verdicts.judge(sensors, network, groups)
        rows[row, INCIDENT] = anomaly.watch_network(sensors, network, calm, scratch)
        changes.watch_trends(sensors, network, trends)
        network.n_samples += 1
        network.age += 1
        is_wanted, is_outgrown = False, network.crowded > 0
        for i in range(len(sensors)):
            sensor, group = sensors[i], groups[i]
            marks = _marks(sensor, network, group)
            results[MARKS, row, i], results[SCORES, row, i] = marks, sensor.score
            results[EXPECTED, row, i], results[BANDS, row, i] = _as_reading(sensor), CLIP * sensor.unit
            results[SHOWN, row, i] = _shown(sensor, results[SHOWN, row, i])
            results[LESSONS, row, i] = sensor.value if marks & KNOWN else sensor.expected
            # A newcomer, or an idle sensor that has started, needs each of its rows and an early fit.
            if marks & KNOWN and (group.n_rows < 2 * WARM_UP or (sensor.residual and not group.scales[0])):
                sensor.n_fresh += 1
                is_wanted = True
                is_outgrown |= sensor.n_fresh >= max(group.n_rows * (group.scales[0] > 0), FEWEST_ROWS)
        rows[row, OVERALL], rows[row, WANTED] = network.score, is_wanted
        rows[row, STAMP], rows[row, AGE] = network.n_samples, network.age
        if is_outgrown and network.n_samples >= network.fit_allowed:
            network.fit_due = network.n_samples
        if has_news or network.news or network.changed or network.n_samples >= network.fit_due:
            return row + 1, True
    return len(times), False


@inlined
def _marks(sensor: Record, network: Record, group: Record) -> int:
    if sensor.fault or sensor.accused or sensor.invalid:
        # What comes and goes for the third time is a habit, and is learned for when it has gone again.
        recurs = 0 < sensor.fault <= NOISE and sensor.lenience > LENIENCE and sensor.faulty_for < 4 * WARM_UP
        return ALARMED + KNOWN * (recurs and sensor.value == sensor.value and not sensor.invalid)
    is_spike = not sensor.since_spike and sensor.age >= WARM_UP and sensor.usual_spikes < 0.5
    is_doubtful = sensor.still or (is_spike and group.scales[0] and not network.crowded)
    return KNOWN * (sensor.value == sensor.value and not is_doubtful and not is_suspect(sensor))


@inlined
def _shown(sensor: Record, reading: float) -> float:
    """The learner deals with exact repeats and with spikes itself, and counts them."""
    if sensor.invalid:
        return np.nan
    if sensor.gap:
        return float(sensor.value) if sensor.value == sensor.value else reading
    if sensor.fault and sensor.still:
        return reading if sensor.kind else float(sensor.anchor)
    is_far = abs(sensor.departure) > (FEW if is_suspect(sensor) else OUTLIER)
    is_wrong = is_far and sensor.matters > 0 and sensor.since_spike > 0
    return np.nan if is_wrong or 0 < sensor.fault <= NOISE else reading


@inlined
def _as_reading(sensor: Record) -> float:
    """What was expected, in the terms of the reading: a counter's total, or an angle's direction."""
    return float(sensor.expected + (sensor.reading - sensor.value) if sensor.kind else sensor.expected)
