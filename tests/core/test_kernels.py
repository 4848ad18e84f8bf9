"""The search over all pairs, whatever the store, the threads or the width of a vector."""

import itertools
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from streamgl import GraphLearner, learn_graph
from streamgl.distances.decay import DecayStore
from streamgl.distances.sampled import SampledSums
from streamgl.distances.source import Judging
from streamgl.distances.stored import StoredSums
from streamgl.kernels import jit, threads
from tests.support.reference import mean_squared_differences
from tests.support.signals import learned, smooth, with_gaps


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_blocks_cover_the_triangle_once_and_never_share_a_node(count):
    covered = np.zeros((200, 200), int)
    for blocks in threads.disjoint_blocks(200, count, 8):
        nodes = [{*range(top, bottom), *range(left, right)} for top, bottom, left, right in blocks]
        assert not any(first & second for first, second in itertools.combinations(nodes, 2))
        for top, bottom, left, right in blocks:
            covered[top:bottom, left:right] += 1
    assert (covered[np.tril_indices(200, -1)] == 1).all()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_a_search_keeps_each_nodes_lowest_scores(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(threads, "threads_for", lambda work: 1 + seed % 3)
    size = int(rng.integers(2, 330))
    table = rng.normal(size=(70, size))
    table[:, ::11] = with_gaps(table[:, ::11], 0.7)
    judging = Judging(8.0, np.zeros(size, bool))
    e, overlap = mean_squared_differences(table, np.ones(70))
    e[overlap < 8] = np.inf
    store = DecayStore()
    store.add_nodes(size)
    store.append(table, np.ones(70))

    base = np.where(rng.random(size) < 0.05, np.nan, rng.uniform(1, 2, size))
    quota = 8 * rng.integers(1, 4, size) * (rng.random(size) < (0.03, 1)[seed % 2])
    start = np.where(quota > 0, rng.choice([0, np.inf], size), -np.inf)
    scores = squareform(e) - (base[:, None] + base) / 2 + np.diag(np.full(size, np.inf))
    kept = [[j for j in np.argsort(scores[i])[: quota[i]] if scores[i, j] < start[i]] for i in range(size)]
    expected = {min(i, j) << 32 | max(i, j) for i in range(size) for j in kept[i]}
    bars = [scores[i, kept[i][-1]] if 0 < quota[i] == len(kept[i]) else start[i] for i in range(size)]

    for source in (store.now(judging), SampledSums(table, judging), StoredSums.from_pdist(e, size)):
        bar = start.copy()
        assert set(source.search(base, bar, quota)) == expected
        assert bar == pytest.approx(bars)
        assert source.all_distances() == pytest.approx(e)


@pytest.mark.slow
def test_a_window_and_learn_graph_hold_nothing_quadratic():
    table = smooth(12_000, 48)
    list(GraphLearner(window=32).track(table[:, :50]))
    tracemalloc.start()
    learner = learned(table[:40], window=32)
    graphs = [learn_graph(table), *learner.track(table[40:])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2 * 8 / 6
    assert all(
        graph.error_bound <= 1e-3 and graph.mean_degree == pytest.approx(6, rel=0.1) for graph in graphs
    )


@pytest.mark.slow
def test_a_processor_without_wide_vectors_gives_the_same_graphs(tmp_path):
    table = with_gaps(smooth(37, 150), 0.02)
    np.save(tmp_path / "table.npy", table)
    program = (
        "import numpy as np; from streamgl import GraphLearner;"
        "from streamgl.kernels import simd; assert simd.LANES == 4;"
        "graphs = (g for m in ({}, {'window': 50}) for g in GraphLearner(**m).track(np.load('table.npy')));"
        "np.save('graphs.npy', [graph.adjacency.toarray() for graph in graphs])"
    )
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    ours = [g.adjacency.toarray() for m in ({}, {"window": 50}) for g in GraphLearner(**m).track(table)]
    for first, second in zip(np.load(tmp_path / "graphs.npy"), ours, strict=True):
        assert np.linalg.norm(first - second) <= 2e-3 * np.linalg.norm(first)


@pytest.mark.slow
def test_an_upgrade_recompiles_a_kernel_whose_own_file_is_unchanged(tmp_path):
    (package := tmp_path / "copy_of_streamgl").mkdir()
    shutil.copy(jit.__file__, package)
    (package / "__init__.py").touch()
    header = "from copy_of_streamgl import jit\n"
    (package / "whole.py").write_text(
        f"{header}from copy_of_streamgl.piece import piece\n"
        "@jit.bare_kernel\ndef whole():\n    return piece()\n"
    )
    program = "from copy_of_streamgl.whole import whole; print(whole(), len(whole.stats.cache_hits))"
    for value, n_cached in [(1, 0), (1, 1), (22, 0)]:
        (package / "piece.py").write_text(f"{header}@jit.inlined\ndef piece():\n    return {value}\n")
        printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
        assert printed.split() == [str(value), str(n_cached)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("set_up", "cause"),
    [
        ("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'", "NUMBA_DISABLE_JIT must not be set"),
        (
            "from numba.core import caching as c; c.IndexDataCacheFile.__init__ = lambda *a, **k: None",
            "does not work with Numba",
        ),
    ],
)
def test_a_numba_that_cannot_serve_is_named(set_up, cause):
    program = f"{set_up}; from streamgl import GraphLearner"
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert cause in ran.stderr.splitlines()[-1]
