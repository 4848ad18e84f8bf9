"""Readings sorted by time, in bounded memory."""

import tempfile
from collections.abc import Iterator

import numpy as np

from streamgl.connectors.blocks import BLOCK_CELLS, Codebook, Readings, usual_interval
from streamgl.connectors.eventtime.leaps import credible_span
from streamgl.connectors.eventtime.watermark import longest_step
from streamgl.connectors.notes import ABSURD, Notes, counted, listing

_RECORD = np.dtype([("time", "f8"), ("value", "f8"), ("code", "i4")])
_PAGE = 4096  # readings
_PAGES_AT_ONCE = 32


class Sorter:
    """An external merge sort. Sorted runs go to a temporary file, at 20 bytes a reading, in pages.

    Pages are read back in order of their first time. What lies before the first time of the next page is
    then complete, and at most one page of each run is left waiting.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._file = tempfile.SpooledTemporaryFile(BLOCK_CELLS * _RECORD.itemsize)  # noqa: SIM115
        self._codebook = Codebook()
        self._heard: set[int] = set()  # the codes of the nodes that have had a number
        self._unsorted: list[np.ndarray] = []
        self._pages: list[tuple[float, int, int]] = []  # first time, and place and length in readings
        self._n_written = self.n_readings = 0

    def add(self, readings: Readings) -> None:
        records = np.empty(len(readings), _RECORD)
        records["time"], records["value"] = readings.times, readings.values
        records["code"] = self._codebook.encode(readings.nodes)[readings.codes]
        self._unsorted.append(records)
        self.n_readings += len(records)
        if self.n_readings - self._n_written >= BLOCK_CELLS:
            self._write_run()

    def usual_interval(self) -> float | None:
        """How often a usual node reports, by the earliest readings."""
        self._write_run()
        first = next(self._merged(), np.empty(0, _RECORD))
        return usual_interval(first["time"], first["code"])

    def readings(self, interval: float) -> Iterator[Readings]:
        """All that were added, in order, but for those whose times are absurd at this `interval`."""
        self._write_run()
        nodes = self._codebook.nodes
        if mute := [node for code, node in enumerate(nodes) if node and code not in self._heard]:
            self._notes.tell(
                "the input", f"found no numbers for {counted(len(mute), 'node')}: {listing(mute)}"
            )
        merged = ((records["time"], records["code"]) for records in self._merged())
        start, stop = credible_span(merged, longest_step(interval), quorum=2)
        self._notes.skipped[ABSURD] = 0
        for records in self._merged():
            kept = records[slice(*np.searchsorted(records["time"], [start, stop]))]
            self._notes.skipped[ABSURD] += len(records) - len(kept)
            codes = kept["code"].astype(np.int64)
            yield Readings(self._codebook.nodes, codes, kept["value"].copy(), kept["time"].copy())

    def _merged(self) -> Iterator[np.ndarray]:
        pages = [*sorted(self._pages), (np.inf, 0, 0)]
        waiting = np.empty(0, _RECORD)
        for start in range(0, len(pages) - 1, _PAGES_AT_ONCE):
            stop = min(start + _PAGES_AT_ONCE, len(pages) - 1)
            records = _by_time([waiting, *(self._read(place, size) for _, place, size in pages[start:stop])])
            ready, waiting = np.split(records, [np.searchsorted(records["time"], pages[stop][0], "right")])
            yield ready

    def __enter__(self) -> "Sorter":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _write_run(self) -> None:
        if not self._unsorted:
            return
        run = _by_time(self._unsorted)
        self._heard.update(np.flatnonzero(np.bincount(run["code"][np.isfinite(run["value"])])).tolist())
        self._file.seek(self._n_written * _RECORD.itemsize)
        self._file.write(run.view(np.uint8).data)
        for start in range(0, len(run), _PAGE):
            self._pages.append(
                (float(run["time"][start]), self._n_written + start, min(_PAGE, len(run) - start))
            )
        self._unsorted, self._n_written = [], self.n_readings

    def _read(self, place: int, size: int) -> np.ndarray:
        self._file.seek(place * _RECORD.itemsize)
        return np.frombuffer(self._file.read(size * _RECORD.itemsize), _RECORD)


def _by_time(parts: list[np.ndarray]) -> np.ndarray:
    records = np.concatenate([part.view(np.uint8) for part in parts]).view(_RECORD)  # as bytes is far faster
    times = records["time"]
    return records.take(np.argsort(times, kind="stable")) if (times[1:] < times[:-1]).any() else records
