"""What the benchmarks share: the data folder, side-by-side timing, and a Markdown table."""

import os
import time
from collections.abc import Callable
from pathlib import Path


def data_folder() -> Path | None:
    folder = os.environ.get("STREAMGL_DATA")
    return Path(folder) if folder else None


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def fastest(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The best time of each, taking turns so that a noisy spell falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def duration(value: float) -> str:
    unit, factor = next(((u, f) for u, f in (("s", 1), ("ms", 1e3)) if value * f >= 1), ("µs", 1e6))
    return f"{value * factor:.3g} {unit}" if value * factor < 999 else f"{value * factor:.0f} {unit}"


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
