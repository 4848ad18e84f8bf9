"""What each sensor does on its own: how often it reports, how it moves, and where it rests."""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.limits import LARGEST_READING
from streamgl.kernels.jit import inlined
from streamgl.monitor.constants import CLIP, FEW, MANY, MEMORY, SOME, STILL
from streamgl.monitor.records import ANGLE, COUNTER, ON_CHANGE, Record

_SHORTEST_SILENCE = 20  # samples


@inlined
def take(sensors: Record, network: Record, readings: Floats, gaps: Floats) -> None:
    """Set each sensor's `value` from its reading, and follow its gaps and its runs of equal values."""
    east = north = 0.0
    n_angles = 0
    for i in range(len(sensors)):
        sensor, reading = sensors[i], readings[i]
        is_gap = not abs(reading) < LARGEST_READING
        is_gap |= (reading == sensor.markers[0]) | (reading == sensor.markers[1])
        for gap in gaps:
            is_gap |= reading == gap
        sensor.invalid = not is_gap and not sensor.lowest <= reading <= sensor.highest
        if is_gap:
            sensor.gap += sensor.gap > 0 or sensor.n_heard > 0  # it is not missed before it has reported
            sensor.value = sensor.reading if sensor.kind == ON_CHANGE else np.nan
        else:
            _hear(sensor, reading, network.time)
        if sensor.value == sensor.value:
            _follow_run(sensor)
            n_angles += sensor.kind == ANGLE
            if sensor.kind == ANGLE and not (sensor.fault or sensor.suspect):
                east, north = east + math.sin(math.radians(reading)), north + math.cos(math.radians(reading))
    for i in range(len(sensors) if n_angles else 0):
        if sensors[i].kind == ANGLE:
            _turn(sensors[i], east, north)


@inlined
def _hear(sensor: Record, reading: float, time: float) -> None:
    sensor.value = reading
    if sensor.kind == COUNTER:
        rise = (reading - sensor.reading) / (sensor.gap + 1)
        sensor.value = rise if rise >= 0 else np.nan
    if sensor.n_heard and (sensor.gap or sensor.usual_gap > 1e-3):
        gap = min(sensor.gap, _usual_silence(sensor))
        sensor.usual_gap += (gap - sensor.usual_gap) / min(sensor.n_heard, 2 * SOME)
    sensor.n_heard += 1
    sensor.reading, sensor.gap, sensor.heard_at = reading, 0, time


@inlined
def _turn(sensor: Record, east: float, north: float) -> None:
    """An angle is judged by how far it is turned from the mean direction of the other angles."""
    if not (sensor.fault or sensor.suspect):
        own = math.radians(sensor.value)
        east, north = east - math.sin(own), north - math.cos(own)
    usual = sensor.expected if sensor.expected == sensor.expected else 0.0
    turn = sensor.value - math.degrees(math.atan2(east, north)) - usual
    sensor.value = usual + (turn + 180) % 360 - 180 if abs(east) + abs(north) > 1e-6 else np.nan
    sensor.move = (sensor.move + 180) % 360 - 180


@inlined
def _follow_run(sensor: Record) -> None:
    value, step = sensor.value, abs(sensor.value - sensor.anchor)
    sensor.signs = int(sensor.signs) | (value > 0) | 2 * (value < 0)
    sensor.move, sensor.last = value - sensor.last if step == step else 0.0, value
    if step <= STILL * sensor.step:
        sensor.run += 1
        if abs(sensor.expected - sensor.run_began) > sensor.travel:
            sensor.travel = abs(sensor.expected - sensor.run_began)
    else:
        if sensor.resting:
            sensor.longest_rest = max(sensor.longest_rest, sensor.run)
        elif not sensor.fault or sensor.lenience:  # a fault is no habit until it recurs
            sensor.longest_run = max(sensor.longest_run * (1 - SOME / MEMORY), sensor.run)
            sensor.rest = sensor.anchor if sensor.run > SOME else sensor.rest
        sensor.n_moves += step == step
        if step == step and not sensor.fault:
            step = min(step, CLIP * sensor.step) if sensor.step else step
            sensor.step += (step - sensor.step) * (1 / sensor.n_moves if sensor.n_moves < MANY else 1 / MANY)
        sensor.anchor, sensor.run, sensor.run_began, sensor.travel = value, 0, sensor.expected, 0
    # Zero is where a quantity of one sign stops, and 1 is where a switch may stay.
    is_off = (value == 0 and sensor.signs < 3) or (value == 1 and not sensor.n_moves)
    sensor.resting = is_off or value == sensor.rest
    sensor.still = 2 * sensor.run > FEW + CLIP * sensor.longest_run and stillness(sensor) > 0


@inlined
def stillness(sensor: Record) -> float:
    """The present run, as a share of the longest that a healthy sensor with its habits would have."""
    if sensor.resting or sensor.kind == ON_CHANGE or not sensor.n_moves:
        return 0.0
    # A coarse sensor stays still for long where its neighbours give it no cause to move.
    margin = CLIP if sensor.travel > CLIP * sensor.step else CLIP**2
    return float(sensor.run / ((SOME + CLIP + margin * sensor.longest_run) * (1 + 2 * FEW / sensor.n_moves)))


@inlined
def silence(sensor: Record, network: Record) -> float:
    """The present gap, as a share of the longest that is no alarm."""
    seconds = network.time - sensor.heard_at
    if sensor.patience_seconds > 0 and seconds == seconds:
        return float(seconds / (sensor.patience_seconds + 1e-6))
    if sensor.patience > 0:
        return float(sensor.gap / (sensor.patience + 1))
    if sensor.kind == ON_CHANGE:
        return 0.0
    return float(sensor.gap / (_usual_silence(sensor) * network.strictness))


@inlined
def _usual_silence(sensor: Record) -> float:
    """Far longer at first, when it may yet prove to be a slow reporter."""
    return float((_SHORTEST_SILENCE + SOME * sensor.usual_gap) * max(2 * SOME / (sensor.n_heard + 1), 1))
