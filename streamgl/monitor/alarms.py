"""Raise and lift each sensor's alarms, at levels that follow what the healthy sensors of this network do."""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.limits import LARGEST_READING
from streamgl.kernels.jit import inlined
from streamgl.monitor.evidence import WARM_UP
from streamgl.monitor.records import Record

FAULT, SILENT, RECOVERED = 1, 2, 3  # values of `news`

_HOLD = 3  # memories for which a faulty sensor is kept from the graph, before its readings are accepted
_LARGEST_Z = 1e9
_MARKER = LARGEST_READING / 10  # wild in any units
# The alarm level is a power of the peak that most sensors stay under, as higher peaks mean heavier tails.
_TAIL, _LOWEST_LEVEL = 1.5, 2.6
_SURPRISE_MARGIN, _LOWEST_SURPRISE = 2.0, 40.0
REVIEW_EVERY = 16  # samples
_FEW_PEAKS, _PEAK_RETENTION, _PEAK_STEP = 0.25, 0.995, 1.02
_SUSPECT, _CALM = 0.8, 0.55  # shares of the alarm level
_STUCK = _CALM * _LOWEST_SURPRISE
_OFTEN_STILL = 0.1
_RAISE_AFTER, _LIFT_AFTER = 4, 12  # readings in a row
_YOUTH = (
    96.0  # the age at which a sensor's level is still doubled, as it has seen too little of what is usual
)
_LENIENCE, _MOST_LENIENCE = 0.5, 1.0  # each episode raises a sensor's own level, for a while
_CROWD, _SMALLEST_CROWD, _CROWD_LINGERS = 0.2, 3, 24
_SHORTEST_SILENCE, _USUAL_GAPS, _GAP_GAIN = 20, 12, 0.05


@inlined
def admit(sensors: Record, network: Record, readings: Floats) -> None:
    """Set `z`, and trust each reading unless its sensor is under suspicion already."""
    suspect = math.inf if network.crowded else _SUSPECT * network.alarm_level
    for i in range(len(sensors)):
        sensor = sensors[i]
        if not abs(readings[i]) < LARGEST_READING:
            readings[i] = np.nan
        z = (readings[i] - sensor.center) / sensor.scale
        sensor.z = math.copysign(_LARGEST_Z, z) if abs(z) > _LARGEST_Z else z
        sensor.trusted = z == z and not sensor.held and (sensor.deviation < suspect or sensor.age < WARM_UP)


@inlined
def judge(sensors: Record, network: Record, readings: Floats) -> bool:
    """Raise and lift alarms, blank what the graph should not learn, and say whether there is news."""
    deviating, any_news, network.n_sensors = 0, False, 0
    for i in range(len(sensors)):
        sensor = sensors[i]
        sensor.news = _watch_silence(sensor, readings[i], network.strictness)
        network.n_sensors += sensor.last == sensor.last
        accused = False
        if sensor.faulty:
            _watch_faulty(sensor, network)
        elif sensor.score == sensor.score and sensor.age >= WARM_UP / 2:
            accused = _watch_healthy(sensor, network)
            deviating += sensor.deviation > _SUSPECT * network.alarm_level
        if (sensor.held or accused) and readings[i] == readings[i]:
            # Shown a marker, the learner keeps the node without edges. A silent one it would retire.
            readings[i] = _MARKER if network.standardizes and sensor.surprise >= _STUCK else np.nan
        any_news = any_news or sensor.news > 0
    crowded = deviating > max(_CROWD * network.n_sensors, _SMALLEST_CROWD)
    network.crowded = _CROWD_LINGERS if crowded else max(network.crowded - 1, 0.0)
    return any_news


@inlined
def _watch_healthy(sensor: Record, network: Record) -> bool:
    """Say whether this reading is past a limit, and raise the alarm if those before it were too."""
    strictness = network.strictness * (1 + sensor.lenience)
    accused = sensor.surprise >= strictness * network.surprise_level
    sensor.peak_surprise = max(sensor.peak_surprise, sensor.surprise)
    if not network.crowded:
        sensor.peak_deviation = max(sensor.peak_deviation, min(sensor.deviation, network.alarm_level))
        limit = strictness * network.alarm_level
        accused |= sensor.deviation >= limit and sensor.deviation >= limit * (1 + (_YOUTH / sensor.age) ** 2)
    accused &= sensor.age >= WARM_UP
    sensor.streak = sensor.streak + 1 if accused else 0
    if sensor.streak >= _RAISE_AFTER and not sensor.news:
        sensor.news, sensor.faulty, sensor.held, sensor.streak = FAULT, 1, 1, 0
    return bool(accused)


@inlined
def _watch_faulty(sensor: Record, network: Record) -> None:
    sensor.faulty += 1
    if sensor.held and sensor.surprise >= _STUCK:
        sensor.held = 1
    elif sensor.held:
        sensor.held = sensor.held + 1 if sensor.held < _HOLD * network.memory else 0
    if sensor.score == sensor.score:
        calm = (
            sensor.deviation < _CALM * network.alarm_level
            and sensor.surprise < _CALM * network.surprise_level
        )
        moves = not sensor.still or sensor.repeat_rate > _OFTEN_STILL  # a flicker, too, starts out calm
        sensor.streak = sensor.streak + moves if calm else 0
    if sensor.streak >= _LIFT_AFTER:
        sensor.news, sensor.lasted = RECOVERED, sensor.faulty - 1
        sensor.lenience = min(sensor.lenience + _LENIENCE, _MOST_LENIENCE)
        sensor.faulty = sensor.held = sensor.streak = 0


@inlined
def _watch_silence(sensor: Record, reading: float, strictness: float) -> int:
    """Count the gap, which is a silence once it is far longer than this sensor's usual gaps."""
    limit = strictness * (_SHORTEST_SILENCE + _USUAL_GAPS * sensor.usual_gap)
    if reading != reading:
        sensor.gap += sensor.last == sensor.last  # one that has never reported is not missed
        if sensor.gap < limit or sensor.silent:
            return 0
        sensor.silent, sensor.lasted = 1, sensor.gap
        return SILENT
    sensor.usual_gap += _GAP_GAIN * (min(sensor.gap, limit) - sensor.usual_gap)
    back = sensor.silent and not sensor.faulty
    sensor.last, sensor.lasted, sensor.gap, sensor.silent = reading, sensor.gap, 0, 0
    return RECOVERED if back else 0


@inlined
def review_levels(sensors: Record, network: Record) -> None:
    """Let the past fade, and set the alarm levels from the peaks that few sensors have exceeded."""
    for i in range(len(sensors)):
        sensors[i].peak_deviation *= _PEAK_RETENTION
        sensors[i].peak_surprise *= _PEAK_RETENTION
        sensors[i].lenience *= _PEAK_RETENTION
    few = max(_FEW_PEAKS * network.n_sensors, 1.0)
    deviation, surprise = (
        max(network.peak_deviation / _PEAK_STEP, 1.0),
        max(network.peak_surprise / _PEAK_STEP, 1.0),
    )
    while True:
        deviant, surprising = 0, 0
        for i in range(len(sensors)):
            deviant += sensors[i].peak_deviation > deviation
            surprising += sensors[i].peak_surprise > surprise
        if deviant > few:
            deviation *= _PEAK_STEP
        elif surprising > few:
            surprise *= _PEAK_STEP
        else:
            break
    network.peak_deviation, network.alarm_level = deviation, max(deviation**_TAIL, _LOWEST_LEVEL)
    network.peak_surprise, network.surprise_level = (
        surprise,
        max(_SURPRISE_MARGIN * surprise, _LOWEST_SURPRISE),
    )


def kind_of(sensor: Record) -> str:
    """What a fault looks like: "stuck", "offset" (bias or drift) or "noise"."""
    if sensor["surprise"] >= _STUCK:
        return "stuck"
    return "offset" if abs(sensor["level"]) > sensor["size"] / 2 else "noise"
