"""The public data sets, read from a folder laid out as docs/experiments.md describes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.errors import InputError
from streamgl.graph import Graph
from streamgl.simulations.graphs import from_edges
from streamgl.simulations.network import Network, Reach


class Recording(NamedTuple):
    """Real readings as samples x nodes, and the pairs of columns that count as true neighbours."""

    table: Floats
    neighbors: Graph


def molene(folder: Path | None) -> Recording:
    """Hourly temperatures. Two stations are neighbours if either is among the other's 6 nearest."""
    table = _numbers(folder, "molene/temperature.csv")[:, 1:]
    ids = _numbers(folder, "molene/temperature.csv", header=0)[0, 1:]
    stations = {row[0]: row[2:4] for row in _numbers(folder, "molene/stations.csv")}
    latitude, longitude = np.radians([stations[number] for number in ids]).T
    positions = np.column_stack([longitude * np.cos(latitude.mean()), latitude])
    return _recording(table, Reach(6).links(positions).toarray())


def los_angeles(folder: Path | None) -> Recording:
    """Traffic speeds. Two detectors are neighbours if a road links them."""
    roads = _numbers(folder, "los_angeles/adjacency.csv", header=0)
    return _recording(_numbers(folder, "los_angeles/speed.csv"), roads)


def ecog(folder: Path | None) -> Recording:
    """The 8 x 8 grid of electrodes, before the seizure. Neighbours touch at a side or a corner."""
    from scipy.io import loadmat

    table = loadmat(_file(folder, "ecog/sz3_pre_clean.mat"))["pre_eeg_raw"][:, :64]
    positions = np.column_stack(np.divmod(np.arange(64.0), 8))
    return _recording(table, Reach(8, radius=1.5).links(positions).toarray())


def minnesota(folder: Path | None) -> Network:
    """The road network, with 2642 junctions."""
    return from_edges(_numbers(folder, "graphs/minnesota.csv").astype(int).tolist(), range(2642))


def brain(folder: Path | None) -> Network:
    """The weighted connections of 66 regions."""
    return from_edges(_numbers(folder, "graphs/brain66.csv").tolist(), range(66))


def _recording(table: Floats, links: Floats) -> Recording:
    pairs = np.argwhere(np.triu(links + links.T, 1)).tolist()
    return Recording(table, from_edges(pairs, range(len(links))).graph)


def _numbers(folder: Path | None, name: str, header: int = 1) -> Floats:
    """A CSV file as an array, with NaN for text."""
    return np.genfromtxt(_file(folder, name), delimiter=",", skip_header=header, encoding="utf-8")


def _file(folder: Path | None, name: str) -> Path:
    if folder is None or not (folder / name).is_file():
        raise InputError(f"this needs {name} in the folder that --data or STREAMGL_DATA names")
    return folder / name
