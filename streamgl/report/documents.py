"""A recording as the JSON documents that the page draws. The console serves them; a report embeds them."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import orjson

from streamgl.arrays import Floats
from streamgl.drawing.positions import Positions, checked, place_by_usual_edges
from streamgl.errors import InputError
from streamgl.monitor.events import Alarm, Event
from streamgl.monitor.sensors import Sensor
from streamgl.monitor.sensors import positions as positions_of
from streamgl.report.film import MAX_EDGES_DRAWN, Frame
from streamgl.report.logbook import Spell, Total
from streamgl.report.recording import Recording
from streamgl.report.traces import BAND, EXPECTED, OBSERVED, SAMPLE, TIME

Document: TypeAlias = dict[str, Any]

_MOST_NODES_OF_EVENT = 30
_FRAMES_LAID_OUT = 16


class UnknownError(InputError):
    """What was asked for is not in the recording."""


class Documents:
    """Describes `recording`, on any one thread. `positions` overrule those of `sensors`."""

    def __init__(
        self,
        recording: Recording,
        sensors: Mapping[str, Sensor] | None = None,
        positions: Positions | None = None,
    ) -> None:
        self._recording = recording
        self._sensors = sensors or {}
        self._overruling = checked(positions)
        self._named: tuple[Mapping[Hashable, int], dict[str, Hashable]] = {}, {}
        self._points: dict[Hashable, list[float]] = {}
        self._n_placed = self._laid_out_after = 0

    def overview(self) -> Document:
        """The network now: its standing alarms, its sensors, and which frames there are."""
        recording = self._recording
        with recording.lock:
            now, status, nodes = recording.now, recording.status, recording.traces.columns
            totals = recording.logbook.totals(now)
            films = {kind: film.frames for kind, film in recording.films.items()}
            document = {
                "revision": recording.revision,
                "history_revision": recording.logbook.revision,
                **now._asdict(),
                "start": recording.start and recording.start._asdict(),
                "silent": recording.is_silent,
                "error_bound": recording.error_bound,
                "measures": [
                    {"name": text(name), "points": [[*moment, value] for moment, value in points.items()]}
                    for name, points in recording.measures.items()
                ],
            }
        self._lay_out(nodes, films["graph"])
        muted, nothing = set(status.muted), Total()
        sensors = [
            {
                "node": name,
                "label": self._sensors[name].label if name in self._sensors else None,
                "position": self._points[node],
                "score": round(status.scores[node], 2) if node in status.scores else None,
                "alarm": status.alarms.get(node),
                "muted": node in muted,
                "alarms": (total := totals.get(node, nothing)).alarms,
                "samples_in_alarm": total.samples,
                "seconds_in_alarm": total.seconds,
            }
            for name, node in self._names(nodes).items()
        ]
        return document | {
            "sensitivity": status.sensitivity,
            "alarms": [_alarm(alarm) for alarm in status.standing],
            "sensors": sensors,
            "frames": {
                kind: [{**frame.moment._asdict(), "changed": frame.changed} for frame in frames]
                for kind, frames in films.items()
            },
            "notes": self._notes(films["graph"]),
        }

    def history(self) -> Document:
        """The events kept, how many there were in all, and each sensor's spells in alarm."""
        logbook = self._recording.logbook
        with self._recording.lock:
            revision, counts = logbook.revision, dict(logbook.counts)
            events, spells = logbook.events, logbook.spells
        return {
            "revision": revision,
            "counts": counts,
            "events": [_event(number, event) for number, event in events],
            "spells": [_spell(spell) for spell in spells],
        }

    def sensor(self, name: str) -> Document:
        """One sensor's readings as columns. A gap is given by its first and last sample, which are null."""
        traces = self._recording.traces
        with self._recording.lock:
            if name not in (names := self._names(traces.columns)):
                raise UnknownError(f"there is no sensor {name!r}")
            trace = traces.of(names[name])
            facts = {"revision": self._recording.revision, "node": name}
            facts |= {"stride": traces.stride, "thinned_to": traces.thinned_to}
        present = np.pad(np.isfinite(trace[OBSERVED]), 1, constant_values=True)
        trace = np.ascontiguousarray(trace[:, present[:-2] | present[1:-1] | present[2:]])
        with np.errstate(all="ignore"):
            spread, band = _typical(np.diff(trace[OBSERVED])), _typical(trace[BAND])
            return facts | {
                "sample": trace[SAMPLE].astype(np.int64),
                "time": trace[TIME],
                "observed": _rounded(trace[OBSERVED], spread / 1e4),
                "expected": _rounded(trace[EXPECTED], (band or spread) / 100),
                "band": _rounded(trace[BAND], band / 100),
            }

    def edges(self, kind: str, sample: float = math.inf) -> Document:
        """The last frame of the "graph" or the "links" up to `sample`. Its ends are places in `nodes`."""
        with self._recording.lock:
            frames = self._recording.films[kind].frames
        frame = next((frame for frame in reversed(frames) if frame.moment.sample <= sample), None)
        if frame is None:
            raise UnknownError(f"no frame of the {kind} is kept from that early")
        sources, targets, weights = map(np.ascontiguousarray, frame.edges.edge_arrays)
        return {
            **frame.moment._asdict(),
            "nodes": [text(node) for node in frame.edges.nodes],
            "sources": sources,
            "targets": targets,
            "weights": _rounded(weights, _typical(weights) / 200),
        }

    @cached_property
    def _positions(self) -> Positions:
        """Found on first use, since most of a service's networks are never looked at."""
        return positions_of(self._sensors) | self._overruling

    def _names(self, nodes: Mapping[Hashable, int]) -> dict[str, Hashable]:
        if (named := self._named)[0] is not nodes:
            named = self._named = nodes, {text(node): node for node in nodes}
        return named[1]

    def _lay_out(self, nodes: Mapping[Hashable, int], frames: list[Frame]) -> None:
        """Nodes stay still, unless there are new ones or four times as much has been learned."""
        sample = frames[-1].moment.sample if frames else 0
        if sample <= 4 * self._laid_out_after and nodes.keys() == self._points.keys():
            return
        shown = [frame.edges for frame in frames[:: -(len(frames) // _FRAMES_LAID_OUT + 1)]]
        points, given = place_by_usual_edges(
            tuple(nodes), [(e.nodes, *e.edge_arrays) for e in shown], self._positions
        )
        points = _rounded(points, float(np.ptp(points, axis=0).max()) / 1e6) if len(points) else points
        self._points = dict(zip(nodes, points.tolist(), strict=True))
        self._n_placed, self._laid_out_after = int(given.sum()), sample

    def _notes(self, frames: list[Frame]) -> list[str]:
        notes, unplaced = [], len(self._points) - self._n_placed
        if self._positions and unplaced and not self._n_placed:
            notes.append("None of the positions names a sensor here, so the layout follows the edges.")
        elif self._positions and unplaced:
            notes.append(f"Sensors without a position ({unplaced:,}) sit in rows below the rest.")
        if any(frame.n_edges > frame.edges.n_edges for frame in frames):
            notes.append(f"Only the {MAX_EDGES_DRAWN:,} strongest edges are drawn.")
        return notes


def to_json(document: Any) -> bytes:
    """Numbers that are not finite become null."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def text(name: object) -> str:
    """`name` as valid Unicode, which a file's name need not be."""
    return str(name).encode(errors="backslashreplace").decode()


def _spell(spell: Spell) -> Document:
    ends = {"start": spell.start._asdict(), "end": spell.end and spell.end._asdict()}
    return spell._asdict() | {"node": text(spell.node)} | ends


def _alarm(alarm: Alarm) -> Document:
    return {"id": alarm.id, "acknowledged": alarm.acknowledged} | _raised(alarm, len(alarm.nodes))


def _event(number: int, event: Event) -> Document:
    return {"number": number, "n_nodes": len(event.nodes)} | _raised(event, _MOST_NODES_OF_EVENT)


def _raised(what: Alarm | Event, most_nodes: int) -> Document:
    return {
        "type": what.type,
        "nodes": [text(node) for node in what.nodes[:most_nodes]],
        "sample": what.n_samples,
        "time": what.time,
        "details": {text(key): _detail(value) for key, value in what.details.items()},
    }


def _detail(value: object) -> object:
    if isinstance(value, list | tuple):
        return [text(item) for item in value[:_MOST_NODES_OF_EVENT]]
    return value if value is None or isinstance(value, int | float) else text(value)


def _typical(values: Floats) -> float:
    """The usual size of those that are finite and not zero, or zero."""
    sizes = np.abs(values[:: len(values) // 256 + 1])
    sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(sizes[len(sizes) // 2]) if len(sizes) else 0.0


def _rounded(values: Floats, step: float) -> Floats:
    """To the power of ten below `step`. Digits that no eye can see would double the size of a report."""
    if not 1e-20 < step < 1e20:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.round(values, max(-math.floor(math.log10(step)), 0))
    return np.where(np.isfinite(rounded), rounded, values)
