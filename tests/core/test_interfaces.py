"""Dicts, arrays, dataframes and river; and what each does with bad input."""

import math
import pickle
from datetime import datetime, timedelta

import networkx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, compose, datasets, linear_model, preprocessing, stream
from scipy.spatial.distance import pdist

from streamgl import Graph, GraphLearner, learn_graph
from streamgl.connectors import learn_from
from streamgl.errors import InputError
from tests.support.reference import assert_certified, assert_same_graph, mean_squared_differences
from tests.support.signals import learned, smooth, with_gaps

NAMES = [f"s{node}" for node in range(10)]
TABLE = with_gaps(smooth(10, 200), 0.05)
FRAME = pd.DataFrame(TABLE, columns=NAMES)
TIMES = pd.date_range("2026-03-01", periods=200, freq="min")


@pytest.mark.parametrize("check", list(checks.yield_checks(GraphLearner())), ids=lambda check: check.__name__)
@pytest.mark.parametrize("parameters", [{}, {"window": 40, "degree": 2}], ids=str)
def test_rivers_checks(check, parameters):
    if hasattr(check, "keywords"):  # a data set can be read only once
        check = next(c for c in checks.yield_checks(GraphLearner()) if c.__name__ == check.__name__)
    assert check.__name__ not in GraphLearner()._unit_test_skips()
    check(GraphLearner(**parameters))


def test_in_a_river_pipeline():
    learner = GraphLearner(degree=2)
    model = (
        compose.Discard("ordinal_date")
        | learner
        | preprocessing.StandardScaler()
        | linear_model.LinearRegression()
    )
    for x, y in datasets.TrumpApproval().take(200):
        assert math.isfinite(model.predict_one(x))
        model.learn_one(x, y)
    assert (learner.n_samples, len(learner.nodes)) == (200, 5)
    assert all(learner.graph.neighbors(node) for node in learner.nodes)


def regression():
    return GraphLearner(degree=2) | preprocessing.StandardScaler() | linear_model.LinearRegression()


@pytest.mark.parametrize("row", [0, 3, 50])
@pytest.mark.parametrize("gap", [None, math.nan, math.inf])
def test_a_gap_never_reaches_the_next_step_of_a_pipeline(row, gap):
    model = regression()
    for count, readings in enumerate(smooth(5, 80).tolist()):
        x = dict(enumerate(readings)) | ({2: gap, "stranger": gap} if count == row else {})
        assert math.isfinite(model.predict_one(x))
        model.learn_one(x, readings[0])


def test_with_no_neighbour_to_ask_a_gap_takes_the_latest_reading():
    learner = learned([[1.0, 5.0], [2.0, None]])
    assert learner.transform_one({0: None, 1: None, 2: None}) == {0: 2.0, 1: 5.0}


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_in_a_mini_batch_pipeline(library):
    model, target = regression(), np.nan_to_num(TABLE[:, 0])
    for _ in range(20):
        for start in range(0, 200, 50):
            model.learn_many(library(FRAME[start : start + 50]), pd.Series(target[start : start + 50]))
    assert model["GraphLearner"].n_samples == 4000
    assert np.corrcoef(model.predict_many(library(FRAME)), target)[0, 1] > 0.5


def test_transform_many_is_transform_one_of_each_row():
    learner, frame = learned(FRAME), FRAME.set_index(TIMES)[NAMES[::-1]]
    implied = learner.transform_many(frame)
    assert (implied.index.equals(frame.index), list(implied)) == (True, NAMES[::-1])
    for row, x in enumerate(frame.to_dict("records")):
        assert implied.iloc[row].to_dict() == pytest.approx(learner.transform_one(x))
    assert learned(TABLE).transform_many(TABLE) == pytest.approx(implied[NAMES].to_numpy())
    assert learned(TABLE).transform_many(pd.DataFrame(TABLE)).to_numpy() == pytest.approx(
        implied[NAMES].to_numpy()
    )
    assert GraphLearner().transform_many([[1.0, None]]).tolist() == [[1.0, 0.0]]


def test_a_clone_is_what_it_says():
    learner = learned(FRAME, degree=2)
    with pytest.raises(InputError, match="depends on degree"):
        learner.clone({"degree": 6}, include_attributes=True)
    twin = learner.clone({"degree": 2}, include_attributes=True)
    assert_same_graph(twin.graph, learner.graph)
    twin.learn_many(FRAME)
    assert (twin.n_samples, learner.n_samples, learner.clone({"degree": 6}).n_samples) == (400, 200, 0)


def test_rivers_streams(tmp_path):
    FRAME.to_csv(tmp_path / "readings.csv", index=False)
    for samples in (stream.iter_csv(tmp_path / "readings.csv"), stream.iter_pandas(FRAME)):
        learner = GraphLearner()
        for x, _ in samples:
            learner.learn_one(x)
        assert_same_graph(learner.graph, learned(FRAME).graph)


@pytest.mark.parametrize(
    "table",
    [
        FRAME.astype("Float64"),
        FRAME.astype(object).where(FRAME.notna(), None),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype(str),
        FRAME.assign(when=TIMES),
        FRAME.set_index(TIMES),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME.assign(when=TIMES)),
        pl.from_pandas(FRAME).to_arrow(),
    ],
    ids=range(9),
)
def test_dataframes(table):
    plain = GraphLearner()
    plain.learn_many(TABLE, nodes=NAMES)
    assert learned(table).nodes == tuple(NAMES)
    assert_same_graph(learned(table).graph, plain.graph)
    assert_same_graph(learn_graph(table), learn_graph(TABLE, nodes=NAMES))


@pytest.mark.parametrize(
    "table",
    [
        np.asfortranarray(TABLE),
        TABLE.tolist(),
        np.ma.masked_invalid(TABLE),
        TABLE.astype("f4"),
        pd.DataFrame(TABLE),
    ],
    ids=range(5),
)
def test_arrays(table):
    assert learned(table).nodes == tuple(range(10))
    assert_same_graph(learned(table).graph, learned(TABLE).graph)


@pytest.mark.parametrize(
    ("table", "t"),
    [
        (FRAME.set_index(TIMES), None),
        (FRAME.set_index(TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo")), None),
        (FRAME.assign(when=TIMES.tz_localize("UTC")), None),
        (FRAME.assign(when=TIMES.astype(str)), "when"),
        (pl.from_pandas(FRAME.assign(when=TIMES)), None),
        (FRAME, TIMES),
        (FRAME, list(TIMES.to_pydatetime())),
        (FRAME, TIMES.to_numpy().astype("datetime64[ms]")),
        (FRAME.assign(when=TIMES.as_unit("ms").astype(int)), "when"),
        (FRAME, TIMES.as_unit("ns").astype(int)),
        (FRAME, TIMES.strftime("%Y%m%d%H%M%S").astype(int)),
    ],
    ids=range(11),
)
def test_times(table, t):
    learner = learned(table, t, half_life=timedelta(minutes=50))
    assert learner.time == learner.graph.time == TIMES[-1].timestamp()
    assert_same_graph(learner.graph, learned(FRAME, half_life=50).graph)


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("leap", [0, 1e9])
def test_the_learner_reads_times_as_learn_from_does(unit, leap):
    seconds = TIMES.as_unit("s").astype(int).to_numpy() + leap * (np.arange(200) == 150)
    frame, memory = FRAME.assign(time=seconds * unit), timedelta(hours=2)
    fed, learner = GraphLearner(half_life=memory), learned(frame, "time", half_life=memory)
    learn_from(fed, frame)
    assert learner.memory == pytest.approx(fed.memory) == pytest.approx(119, abs=0.5)
    learner.learn_one({}, frame["time"].iloc[-1] + 60 * unit)
    assert learner.time == TIMES[-1].timestamp() + 60


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
@pytest.mark.parametrize("memory", [500, timedelta(hours=1)], ids=str)
def test_rows_out_of_order_are_refused_by_a_learner_and_sorted_for_a_whole_table(order, memory):
    ordered = FRAME.assign(s0=np.nancumsum(FRAME["s1"] + 9)).set_index(TIMES)
    frame = ordered[::-1] if order == "newest first" else ordered.sample(frac=1, random_state=0)
    learner = GraphLearner(half_life=memory)
    for call in (learner.learn_many, learner.track, learner.check):
        with pytest.raises(InputError, match=f"{order}; sort them"):
            call(frame)
    assert learner.n_samples == 0
    assert_same_graph(learn_graph(frame), learn_graph(ordered))


def test_text_is_read_as_it_is_in_a_file():
    learner = learned([["20,5", "1 234,5", "n/a"]], standardize=False)
    assert learner.transform_one({0: "", 1: "-"}) == {0: 20.5, 1: 1234.5}
    with pytest.raises(InputError, match="decimals or thousands"):
        learner.learn_one({0: "1,234"})


def test_learn_graph_standardises_over_the_whole_table():
    table = smooth(25, 300) * np.arange(1, 26) + 100
    scores = (table - table.mean(axis=0)) / table.std(axis=0)
    graph = learn_graph(table, degree=4)
    assert graph.mean_degree == pytest.approx(4, rel=0.05)
    assert_certified(graph, pdist(scores.T, "sqeuclidean") / 300, 1e-3)
    raw = learn_graph(TABLE, standardize=False, alpha=2, beta=1, tol=1e-6)
    assert (raw.alpha, raw.beta) == (2, 1)
    assert_certified(raw, mean_squared_differences(TABLE, np.ones(200))[0], 1e-6)


@pytest.mark.parametrize("standardize", [True, False])
def test_transform_one_is_the_neighbours_weighted_mean(standardize):
    table = smooth(10, 300) * np.arange(1, 11) + np.arange(10)
    learner = learned(table, standardize=standardize, degree=5)
    x = {**dict(enumerate(table[0])), 4: None, "stranger": 7.0}
    implied = learner.transform_one(x)
    center, scale = (learner.center, learner.scale) if standardize else (np.zeros(10), np.ones(10))
    for node in range(10):
        weights = {other: weight for other, weight in learner.graph.neighbors(node).items() if other != 4}
        mean = np.average(
            [(x[other] - center[other]) / scale[other] for other in weights], weights=[*weights.values()]
        )
        assert implied[node] == pytest.approx(center[node] + scale[node] * mean)
    assert implied["stranger"] == 7.0
    assert (learner.n_samples, len(learner.nodes)) == (300, 10)
    assert GraphLearner().transform_one({"a": 1}) == {"a": 1.0}


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"degree": 0}, "degree"),
        ({"degree": "6"}, "degree"),
        ({"degree": None}, "degree"),
        ({"half_life": -1}, "half_life"),
        ({"half_life": math.nan}, "half_life"),
        ({"half_life": timedelta(0)}, "half_life"),
        ({"half_life": np.timedelta64(6, "ns")}, "half_life"),
        ({"window": 0}, "window"),
        ({"window": 2.5}, "window"),
        ({"window": 10, "half_life": 10}, "not both"),
        ({"alpha": 1}, "give both"),
        ({"alpha": 1, "beta": 0}, "beta"),
        ({"alpha": 1, "beta": 1, "degree": 3}, "not both"),
        ({"tol": 0}, "tol"),
        ({"standardize": "no"}, "standardize"),
    ],
)
def test_bad_parameters(parameters, cause):
    with pytest.raises(InputError, match=cause):
        GraphLearner(**parameters)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda learner: learner.learn_one({"s0": 1, "s1": "warm"}), "'s1' is not a number: 'warm'"),
        (lambda learner: learner.learn_one({"new": 1, "s1": [2]}), "'s1' is not a number"),
        (lambda learner: learner.learn_one({"new": datetime(2026, 1, 1)}), "'new' is not a number"),
        (lambda learner: learner.learn_one([1, 2]), "must be a dict"),
        (lambda learner: learner.learn_one({"s0": 1}, t="noon"), "t must be"),
        (lambda learner: learner.learn_many(np.ones(10)), "2-D"),
        (lambda learner: learner.learn_many([[1, 2], [3]]), "same length"),
        (lambda learner: learner.learn_many(np.ones((2, 2)) * 1j), "real numbers"),
        (lambda learner: learner.learn_many([[1, 2], [3, "x"]]), "1 in row 1 is not a number"),
        (lambda learner: learner.learn_many(FRAME.assign(site="roof")), "'site' in row 0"),
        (
            lambda learner: learner.learn_many(pl.DataFrame({"s0": [1.0], "site": ["roof"]})),
            "'site' in row 0",
        ),
        (lambda learner: learner.learn_many(FRAME.assign(a=TIMES, b=TIMES)), "t="),
        (lambda learner: learner.learn_many(FRAME[["s0", "s0"]]), "s0"),
        (lambda learner: learner.learn_many(TABLE[:, :2], nodes="aa"), "'a' names more than one"),
        (lambda learner: learner.learn_many(TABLE, nodes=["a"]), "10 columns"),
        (lambda learner: learner.learn_many(FRAME, t=[1, 2]), "each of the 200 samples"),
        (lambda learner: learner.check(TABLE[:, :2], nodes="aa"), "'a' names more than one"),
        (lambda learner: learner.track(FRAME, every=0), "every"),
        (lambda learner: learner.forget(-1), "keep"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, cause):
    learner = learned(FRAME)
    learner.learn_one(FRAME.iloc[0].to_dict())
    before = pickle.dumps(learner)
    with pytest.raises(InputError, match=cause):
        call(learner)
    assert pickle.dumps(learner) == before


def test_the_forms_of_a_graph_agree():
    graph = learned(FRAME.assign(stuck=1.0), degree=3).graph
    network = graph.to_networkx()
    assert tuple(network) == graph.nodes == (*NAMES, "stuck")
    assert graph.adjacency.toarray() == pytest.approx(networkx.to_numpy_array(network))
    assert graph.laplacian.toarray() == pytest.approx(networkx.laplacian_matrix(network).toarray())
    assert list(graph.to_pandas().itertuples(index=False, name=None)) == graph.edges()
    assert graph.neighbors("s0") == {node: link["weight"] for node, link in network["s0"].items()}
    assert Graph.from_edges(reversed(graph.edges()), graph.nodes).edges() == graph.edges()
    assert pickle.loads(pickle.dumps(graph)).edges() == graph.edges()
    with pytest.raises(KeyError, match="no node 'attic'"):
        graph.neighbors("attic")


def test_a_graph_is_immutable():
    learner = learned(TABLE)
    graph = next(learner.track(TABLE))
    edges = graph.edges()
    graph.adjacency.data[:] = 0
    with pytest.raises(AttributeError):
        graph.alpha = 2
    with pytest.raises(ValueError, match="read-only"):
        graph.edge_arrays[2][0] = 0
    list(learner.track(-TABLE[:, ::-1]))
    assert graph.edges() == edges
    assert graph.adjacency.sum() == pytest.approx(2 * sum(weight for *_, weight in edges))


def test_a_graph_goes_into_scikit_learn_and_back_from_pandas():
    from sklearn.manifold import spectral_embedding

    graph = learn_graph(FRAME)
    assert spectral_embedding(graph.adjacency, n_components=2, random_state=0).shape == (10, 2)
    assert Graph.from_edges(graph.to_pandas(), graph.nodes).edges() == graph.edges()


@pytest.mark.parametrize(
    "spell", [lambda days: days.date, lambda days: days.to_period()], ids=["date", "period"]
)
def test_an_index_of_days_is_the_time(spell):
    days = pd.date_range("2026-01-01", periods=len(FRAME))
    assert learned(FRAME.set_index(spell(days))).time == days[-1].timestamp()


def test_a_parameter_cannot_be_changed_under_what_was_learned():
    learner = learned(FRAME)
    with pytest.raises(AttributeError, match="window cannot be changed"):
        learner.window = 100
    assert (learner.window, learner.clone({"window": 100}).window) == (None, 100)
