"""The compiled path of a sample, from its readings to its news."""

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.monitor import anomaly, changes, evidence, expectation, habits, verdicts
from streamgl.monitor.expectation import Scratch
from streamgl.monitor.fitting import FEWEST_ROWS
from streamgl.monitor.history import AGE, ALARMED, KNOWN, OVERALL, STAMP, UNUSUAL, WANTED, WITHHELD
from streamgl.monitor.records import NOISE, RANGE, Record

EXPECTED, SCORES, BANDS, MARKS, LESSONS = range(5)  # the tables in `results`
BAND = 3.0  # spreads
_NEWCOMER = 128  # rows: all are kept in which a sensor with fewer reports


@bare_kernel
def run(
    sensors: Record,
    networks: Record,
    trends: Record,
    tallies: Floats,
    groups: Record,
    calm: Record,
    scratch: Scratch,
    readings: Floats,
    times: Floats,
    results: Floats,
    rows: Floats,
) -> tuple[int, bool]:
    """Take in `readings`, up to the first row that needs following up. Gives the rows taken, and if one does."""
    network = networks[0]
    for row in range(len(readings)):
        network.time = times[row]
        habits.take(sensors, network, readings[row])
        expectation.expect(sensors, network, groups, scratch)
        evidence.weigh(sensors, network, groups, scratch, tallies)
        has_news = verdicts.judge(sensors, network, groups)
        anomaly.watch_network(sensors, network, calm, scratch)
        changes.watch_trends(sensors, network, groups, trends)
        network.n_samples += 1
        network.age += 1
        is_wanted, is_outgrown = False, network.crowded > 0
        for i in range(len(sensors)):
            sensor, group = sensors[i], groups[i]
            marks = _marks(sensor, network, group)
            results[MARKS, row, i], results[SCORES, row, i] = marks, sensor.score
            results[LESSONS, row, i] = sensor.value if marks & KNOWN else sensor.expected
            results[EXPECTED, row, i], results[BANDS, row, i] = _as_reading(sensor), BAND * sensor.spread
            if marks & KNOWN and (group.n_rows < _NEWCOMER or (sensor.residual and not group.scales[0])):
                sensor.n_fresh += 1
                is_wanted = True
                is_outgrown |= sensor.n_fresh >= (
                    max(group.n_rows, FEWEST_ROWS) if group.scales[0] else FEWEST_ROWS
                )
        rows[row, OVERALL], rows[row, STAMP], rows[row, AGE] = network.score, network.n_samples, network.age
        rows[row, UNUSUAL], rows[row, WANTED] = network.unusual, is_wanted
        if is_outgrown and network.n_samples >= network.fit_allowed:
            network.fit_due = network.n_samples
        if has_news or network.news or network.changed or network.n_samples >= network.fit_due:
            return row + 1, True
    return len(readings), False


@inlined
def _marks(sensor: Record, network: Record, group: Record) -> int:
    """The graph is not shown a wrong level. It deals with stuck and wild readings itself, and counts them."""
    fault = sensor.fault or (sensor.accused if sensor.streak else 0)
    if expectation.is_invalid(sensor):
        return WITHHELD + ALARMED
    if fault:
        return ALARMED + WITHHELD * (fault <= NOISE or fault == RANGE)
    if not sensor.since_spike and group.scales[0] and not network.crowded:
        return 0
    return KNOWN * (sensor.value == sensor.value and (not sensor.suspect or network.K_LEARN_SUSPECT > 0))


@inlined
def _as_reading(sensor: Record) -> float:
    """What was expected, in the terms of the reading: a counter's total, or an angle's direction."""
    if sensor.value == sensor.value:
        return float(sensor.reading - sensor.value + sensor.expected if sensor.kind else sensor.expected)
    return float(sensor.expected if not sensor.kind else np.nan)
