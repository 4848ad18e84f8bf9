"""What each sensor does on its own: how often it reports, how it moves, and where it rests."""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.limits import LARGEST_READING
from streamgl.kernels.jit import inlined
from streamgl.monitor.records import ANGLE, CONSTANT, COUNTER, ON_CHANGE, STUCK, Record

RECENT = 32  # readings behind a usual step or gap, and behind slow evidence
SHORTEST_STUCK = 10  # readings
_STILL = 0.02  # of a usual step: a smaller one is the flicker of a dead sensor
_SHORTEST_SILENCE, _USUAL_GAPS = 20, 12
_FADING = 0.995  # of the longest run, at each move


@inlined
def take(sensors: Record, network: Record, readings: Floats) -> None:
    """Set each sensor's `value` from its reading, and follow its gaps and its runs of equal values."""
    east = north = 0.0
    for i in range(len(sensors)):
        sensor, reading = sensors[i], readings[i]
        if not abs(reading) < LARGEST_READING or reading == sensor.markers[0] or reading == sensor.markers[1]:
            reading = np.nan
        sensor.value = reading
        if reading != reading:
            sensor.gap += (
                sensor.gap > 0 or sensor.reading == sensor.reading
            )  # it is not missed before it reports
            if sensor.kind == ON_CHANGE:
                sensor.value = sensor.reading
        else:
            if sensor.kind == COUNTER:
                rise = (reading - sensor.reading) / (sensor.gap + 1)
                sensor.value = rise if rise >= 0 else np.nan
            sensor.usual_gap += (min(sensor.gap, _usual_silence(sensor)) - sensor.usual_gap) / RECENT
            sensor.reading, sensor.gap, sensor.heard_at = reading, 0, network.time
        if sensor.value == sensor.value:
            _follow_run(sensor)
            if sensor.kind == ANGLE and _is_trusted(sensor):
                east, north = east + math.sin(math.radians(reading)), north + math.cos(math.radians(reading))
    for i in range(len(sensors)):
        if sensors[i].kind == ANGLE and sensors[i].value == sensors[i].value:
            _turn(sensors[i], east, north)


@inlined
def _is_trusted(sensor: Record) -> bool:
    return not (sensor.fault or sensor.suspect)


@inlined
def _turn(sensor: Record, east: float, north: float) -> None:
    """An angle is judged by how far it is turned from the mean direction of the other angles."""
    if _is_trusted(sensor):
        own = math.radians(sensor.value)
        east, north = east - math.sin(own), north - math.cos(own)
    usual = sensor.expected if sensor.expected == sensor.expected else 0.0
    turn = sensor.value - math.degrees(math.atan2(east, north)) - usual
    sensor.value = usual + (turn + 180) % 360 - 180 if abs(east) + abs(north) > 1e-6 else np.nan


@inlined
def _follow_run(sensor: Record) -> None:
    value, step = sensor.value, abs(sensor.value - sensor.last)
    sensor.signs = int(sensor.signs) | (value > 0) | 2 * (value < 0)
    if step > _STILL * sensor.step:
        if sensor.resting:
            sensor.longest_rest = max(sensor.longest_rest, sensor.run)
        elif sensor.fault != STUCK and sensor.fault != CONSTANT:
            sensor.longest_run = max(sensor.longest_run * _FADING, sensor.run)
            if sensor.run > SHORTEST_STUCK:
                sensor.rest = sensor.last
        sensor.n_moves += 1
        if not sensor.fault:
            step = min(step, 4 * sensor.step) if sensor.step else step
            sensor.step += (step - sensor.step) / min(sensor.n_moves, RECENT)
        sensor.run, sensor.run_began, sensor.travel = 0, sensor.expected, 0
    elif step == step:
        sensor.run += 1
        if abs(sensor.expected - sensor.run_began) > sensor.travel:
            sensor.travel = abs(sensor.expected - sensor.run_began)
    sensor.last = value
    # Zero is where a quantity of one sign stops, and 1 is where a switch may stay.
    is_off = (value == 0 and sensor.signs < 3) or (value == 1 and not sensor.n_moves)
    sensor.resting = is_off or value == sensor.rest


@inlined
def stillness(sensor: Record) -> float:
    """The present run, as a share of the longest that a healthy sensor with its habits would have."""
    if sensor.resting or sensor.kind == ON_CHANGE or not sensor.n_moves:
        return 0.0
    # A coarse sensor stays still for long where its neighbours give it no cause to move.
    margin = 3 if sensor.travel > 3 * sensor.step else 10
    return float(sensor.run / (SHORTEST_STUCK + margin * sensor.longest_run) / (1 + 8 / sensor.n_moves))


@inlined
def silence(sensor: Record, network: Record) -> float:
    """The present gap, as a share of the longest that is no alarm."""
    seconds = network.time - sensor.heard_at
    if sensor.patience_seconds == sensor.patience_seconds and seconds == seconds:
        return float(seconds / (sensor.patience_seconds + 1e-6))
    if sensor.patience == sensor.patience:
        return float(sensor.gap / (sensor.patience + 1))
    return (
        0.0 if sensor.kind == ON_CHANGE else float(sensor.gap / _usual_silence(sensor) / network.strictness)
    )


@inlined
def _usual_silence(sensor: Record) -> float:
    return float(_SHORTEST_SILENCE + _USUAL_GAPS * sensor.usual_gap)
