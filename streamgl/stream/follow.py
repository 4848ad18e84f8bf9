"""The compiled path from queued samples to their graphs.

The candidates' sums catch up a stretch of samples at a time. For each stretch they give a shortlist, like the
neighbour list of molecular dynamics. Within it a sample updates only the shortlist, and `LANES` consecutive
samples are solved at once. Python is needed only to search all pairs, and for the safeguard.
"""

from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.distances.lookahead import Queue, advance, sums_at
from streamgl.distances.source import Sums
from streamgl.kernels.jit import bare_kernel, flag, inlined, integer
from streamgl.kernels.simd import LANES, WORD, highest, load, lowest_bit, store
from streamgl.solver.active_set import PATIENCE, ActiveSet, settle
from streamgl.solver.problem import Pairs
from streamgl.solver.shortlist import has_passed, raise_caps, shorten
from streamgl.stream.degree import Workbench, approach
from streamgl.stream.schedule import plan_calibration

# Why `follow` returned: it has done what was asked, or as much as fits; a node has passed its cap among the
# candidates; FDPG cannot certify the next graph.
DONE, PASSED, STALLED = range(3)
EDGES_AT_ONCE = 1 << 13  # graphs share their arrays, so one that is kept should not hold many others
_LONGEST_STRETCH = 64

PROGRESS = np.dtype(
    [
        ("tol", float),
        ("least_overlap", float),
        ("growth", float),  # by which a sample usually outweighs the one before, less 1
        ("offset", np.int64),  # the samples learned at a moment, less the moment
        ("horizon", np.int64),  # the last moment that can be queued
        ("n_listed", np.int64),  # on the shortlist
        ("listed_at", np.int64),
        ("planned", np.int64),  # the last moment that it was made for
        ("carried", np.int64),  # the moment that its sums stand at
        ("until", np.int64),  # the last moment that it holds for
        ("allowance", float),  # the weight of samples that it still holds for
        ("stretch", float),  # how many samples the next one should hold for
        ("margin", float),  # of its caps
        ("n_members", np.int64),  # of the active set
    ]
)


class Desk(NamedTuple):
    """Room for `follow`. The bench's shortlist and caps serve the samples too, between calibrations."""

    bench: Workbench
    spare: Sums
    weights: Floats
    distances: Floats
    active: ActiveSet


class Graphs(NamedTuple):
    """The edges of one graph after another, and for each a row: where they stop, alpha, beta, its bound."""

    sources: Indices
    targets: Indices
    weights: Floats
    facts: Floats


@bare_kernel
def follow(
    candidates: Sums,
    caps: Floats,
    queue: Queue,
    desk: Desk,
    graphs: Graphs,
    calibration_dual: Floats,
    goals: Any,
    progresses: Any,
    wanted: int,
    every: int,
    last: int,
) -> tuple[int, int, int]:
    """Give the graphs at the moments `wanted`, `wanted + every`, ..., and calibrate, up to the moment `last`.

    Gives why it returned, and the number of graphs and of their edges.
    """
    goal, progress = goals[0], progresses[0]
    bench, spare, weights, distances, active = desk
    short, dual, least_overlap = bench.short, active.state.point, progress.least_overlap
    n_graphs = n_edges = integer(0)
    is_repair = flag(False)
    while n_edges < EDGES_AT_ONCE:
        due = goal.due_at - progress.offset
        moment = min(due, wanted)
        if moment > last:
            break
        if moment == due or not progress.carried < moment <= progress.until:
            stretch = (int(progress.stretch) + LANES - 1) // LANES * LANES
            until = max(min(moment + stretch, due, progress.horizon + 1) - 1, moment)
            pairs = sums_at(candidates, queue, moment, until, progress.horizon, spare)
            if moment == due:
                usual, reached = goal.miss, bench.active.state.point
                for node in range(len(dual)):
                    reached[node] = calibration_dual[node]
                plan_calibration(goal, approach(pairs, least_overlap, bench, goals) - usual, reached)
                for node in range(len(dual)):
                    calibration_dual[node] = max(reached[node], 0.0)
                    store(dual, node, calibration_dual[node])
                progress.until = -1
                continue
            unit = np.sqrt(goal.alpha) * np.sqrt(goal.beta)
            raise_caps(dual, bench.caps, unit, progress.margin, not is_repair)
            _shortlist(pairs, bench, moment, until, is_repair, progress)
            weights[moment], is_repair = 0.0, flag(False)

        start, n_listed = progress.carried + 1, progress.n_listed
        count = _weigh_ahead(queue.retention, weights, start, min(last, progress.until) + 1, progress)
        if not count:
            continue
        sources, targets = short.sources[:n_listed], short.targets[:n_listed]
        listed = Sums(sources, targets, short.sums, short.overlaps)
        advance(listed, queue, weights, start, count, progress.planned, least_overlap, distances)
        progress.carried += count
        if wanted > progress.carried:
            continue

        alpha, beta = goal.alpha, goal.beta
        solved = Pairs(sources, targets, distances)
        progress.n_members, _ = settle(
            solved, active, alpha, beta, progress.tol, integer(PATIENCE), flag(True)
        )
        if highest(load(active.state.bound, 0)) > progress.tol:  # first, or each repair would stall again
            return STALLED, n_graphs, n_edges
        if has_passed(dual, bench.caps):
            is_repair = flag(True)  # `wanted` has been carried past, so it is listed again
        elif has_passed(dual, caps):
            return PASSED, n_graphs, n_edges
        else:
            while wanted <= progress.carried:
                n_edges = _gather(active.members, progress.n_members, wanted - start, graphs, n_edges)
                facts, bound = graphs.facts[n_graphs], active.state.bound[0, wanted - start]
                facts[0], facts[1], facts[2], facts[3] = n_edges, alpha, beta, bound
                wanted, n_graphs = wanted + every, n_graphs + 1
            for node in range(len(dual)):
                store(dual, node, dual[node, LANES - 1])
    return DONE, n_graphs, n_edges


@inlined
def _shortlist(
    pairs: Sums, bench: Workbench, moment: int, until: int, is_repair: bool, progress: Any
) -> None:
    """List the pairs for a stretch, and plan the next. A poor plan costs time, never accuracy."""
    length = until - moment
    progress.allowance = length * (1 + min(length * progress.growth, 1.0))
    progress.n_listed = shorten(pairs, bench.caps, progress.least_overlap, progress.allowance, bench.short)
    progress.listed_at, progress.carried, progress.planned, progress.until = moment, moment - 1, until, until
    # A longer stretch, or a wider margin, spends fewer passes over the candidates on a longer shortlist.
    balanced = 4 * len(pairs.sources) / max(progress.n_listed, 1)
    progress.stretch = min((progress.stretch + max(balanced, 2.0 * LANES)) / 2, _LONGEST_STRETCH)
    progress.margin = min(max(progress.margin * (1.15 if is_repair else 0.96), 0.05), 4.0)


@inlined
def _weigh_ahead(retention: Floats, weights: Floats, start: int, stop: int, progress: Any) -> int:
    """Weigh up to `LANES` samples in the shortlist's units, while its allowance lasts. Gives how many."""
    for moment in range(start, min(start + LANES, stop)):
        if moment > progress.listed_at:
            weights[moment] = max(weights[moment - 1], 1.0) / retention[moment]
            progress.allowance -= weights[moment]
            if progress.allowance < 0:
                progress.until = moment - 1
                return moment - start
    return min(LANES, stop - start)


@inlined
def _gather(members: Pairs, n_members: int, lane: int, graphs: Graphs, n_edges: int) -> int:
    count = np.uint64(n_edges)
    for first in range(0, n_members, WORD):
        hits = 0
        for bit in range(min(WORD, n_members - first)):
            hits |= (members.values[np.uint64(first + bit), np.uint64(lane)] > 0.0) << bit
        while hits:
            member, hits = np.uint64(first + lowest_bit(hits)), hits & hits - 1
            graphs.sources[count], graphs.targets[count] = members.sources[member], members.targets[member]
            graphs.weights[count] = members.values[member, np.uint64(lane)]
            count += np.uint64(1)
    return integer(count)
