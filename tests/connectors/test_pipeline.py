from datetime import timedelta

import numpy as np
import pytest

from streamgl import GraphLearner, checkpoint
from streamgl.connectors.blocks import Samples
from streamgl.connectors.layout import Layout
from streamgl.connectors.messages import encode
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.errors import CheckpointError, InputError
from streamgl.monitor import Sensor
from tests.support.blocks import assert_same_graph, direct, sensor_frame

FRAME = sensor_frame(130)
SAMPLES = Samples(tuple(FRAME), FRAME.to_numpy(), np.array([time.timestamp() for time in FRAME.index]))


def results(recipe, block, size, restart=False):
    pipeline, found = Pipeline.start(recipe), []
    for start in range(0, len(block), size):
        found += pipeline.feed(block[start : start + size])
        if restart:
            pipeline = Pipeline.start(recipe, checkpoint.loads(checkpoint.dumps(pipeline.to_state())))
    return [*found, *pipeline.flush()]


@pytest.mark.parametrize("monitor", [None, {}])
@pytest.mark.parametrize(("size", "restart"), [(1000, False), (7, False), (93, True)])
@pytest.mark.parametrize(
    ("every", "counts"), [(40, [40, 80, 120]), (timedelta(hours=1), [60, 120, 130])], ids=["count", "span"]
)
@pytest.mark.parametrize("interval", [None, 60.0])
def test_graphs_come_at_the_same_samples_however_the_input_is_cut(
    monitor, size, restart, every, counts, interval
):
    block = SAMPLES if interval is None else SAMPLES.to_readings()
    graphs = results(Recipe({"degree": 3}, monitor, interval, every=every), block, size, restart)
    assert [graph.n_samples for graph in graphs] == counts
    assert_same_graph(graphs[1], direct(FRAME[: counts[1]]))


@pytest.mark.parametrize("options", [{}, {"half_life": 20}, {"window": 40}])
def test_sensors_that_join_late_give_one_graph_however_the_input_is_cut(options):
    frame = sensor_frame(700, 12)
    frame.iloc[:650, 3] = frame.iloc[:300, 7] = frame.iloc[:5, 0] = frame.iloc[::3, 5] = np.nan
    readings = Samples(tuple(frame), frame.to_numpy(), np.arange(700.0)).to_readings()
    recipe = Recipe({"degree": 3, **options}, interval=1.0, every=100)
    for whole, cut in zip(results(recipe, readings, 10**6), results(recipe, readings, 50), strict=True):
        assert set(whole.nodes) == set(cut.nodes)
        assert_same_graph(whole, cut)


def test_a_wrong_time_does_not_stop_graphs_by_period():
    times = SAMPLES.times.copy()
    times[30] = 4e9
    graphs = results(Recipe(every=timedelta(hours=1)), Samples(SAMPLES.nodes, SAMPLES.values, times), 1000)
    assert [graph.n_samples for graph in graphs][-3:] == [60, 120, 130]


@pytest.mark.parametrize(("size", "restart"), [(1000, False), (1, False), (101, True)])
@pytest.mark.parametrize("wrong", [100, 129])
def test_a_wrong_time_erases_no_memory_but_an_outage_does(size, restart, wrong):
    frame = FRAME.set_axis(FRAME.index + (np.arange(130) >= 50) * np.timedelta64(9, "D"))
    times = np.array([time.timestamp() for time in frame.index])
    times[wrong] = 4e9
    recipe = Recipe({"degree": 3, "half_life": timedelta(hours=9)}, every=130)
    (graph,) = results(recipe, Samples(SAMPLES.nodes, SAMPLES.values, times), size, restart)
    assert_same_graph(graph, direct(frame, half_life=timedelta(hours=9)))


@pytest.mark.parametrize(("monitor", "links"), [(None, False), ({}, False), (None, True)])
def test_a_lean_state_changes_no_result(monitor, links):
    frame = sensor_frame(900)
    frame.iloc[600:680, 2] += 50
    block, recipe = Samples(tuple(frame), frame.to_numpy()), Recipe({}, monitor, every=100, links=links)
    pipeline = Pipeline.start(recipe)
    list(pipeline.feed(block[:550]))
    full, lean = (checkpoint.dumps(pipeline.to_state(lean)) for lean in (False, True))
    assert len(lean) == len(full) if links else len(lean) < len(full) - 25_000
    found = [
        [*map(encode, Pipeline.start(recipe, checkpoint.loads(data)).feed(block[550:]))]
        for data in (full, lean)
    ]
    assert found[0] == found[1]


def test_options_left_out_come_from_the_checkpoint():
    state = Pipeline.start(Recipe({"degree": 3, "window": 50}, interval=60.0, lateness=5.0)).to_state()
    pipeline = Pipeline.start(Recipe({"degree": 3.0}, every=5), state)
    assert (pipeline.learner.window, pipeline.aligner.lateness, pipeline.every) == (50, 5, 5)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (Recipe({"degree": 4}), "--degree 4 conflicts with the checkpoint, which was made with --degree 3"),
        (Recipe({"window": 9}), "made without --window"),
        (Recipe({"standardize": False}), "--no-standardize conflicts"),
        (Recipe(interval=5.0), "--interval 5 conflicts"),
        (Recipe(monitor={}), "without monitoring"),
    ],
)
def test_conflicting_options_are_refused(recipe, message):
    with pytest.raises(CheckpointError, match=message):
        Pipeline.start(recipe, Pipeline.start(Recipe({"degree": 3}, interval=60.0)).to_state())


def test_counters_that_are_left_out_come_from_the_checkpoint():
    sensors = {"gas": Sensor(kind="counter")}
    state = Pipeline.start(Recipe({"counters": ["kwh"]}, sensors=sensors)).to_state()
    assert Pipeline.start(Recipe(sensors=sensors), state).learner.counters == {"gas": True, "kwh": True}
    with pytest.raises(CheckpointError, match="--not-counter"):
        Pipeline.start(Recipe({"counters": {"kwh": False}}), state)


def resumed(state, *values):
    return Pipeline.start(
        Recipe(interval=60.0), state, Layout(node="node" if values else None, values=values)
    )


def test_a_checkpoint_remembers_its_measurement_through_runs_that_name_none():
    state = resumed(resumed(resumed(None, "temp").to_state(), "TEMP").to_state()).to_state()
    with pytest.raises(CheckpointError, match=r"--value hum conflicts .* made with --value temp;"):
        resumed(state, "hum")


def test_several_measurements_may_change_order_but_not_the_spelling_of_their_nodes():
    state = resumed(resumed(None, "temp", "hum").to_state(), "hum", "temp").to_state()
    with pytest.raises(CheckpointError, match="made with --value hum --value temp;"):
        resumed(state, "Temp", "hum")


def test_a_half_life_conflicts_with_a_saved_window():
    with pytest.raises(CheckpointError, match="--window 50"):
        Pipeline.start(Recipe({"half_life": 500}), Pipeline.start(Recipe({"window": 50})).to_state())


def test_a_checkpoint_of_the_library_can_be_resumed():
    learner = GraphLearner(degree=3)
    learner.learn_many(SAMPLES.values[:50], SAMPLES.times[:50], SAMPLES.nodes)
    pipeline = Pipeline.start(Recipe(interval=60.0), learner.to_state())
    assert [*pipeline.feed(SAMPLES[50:]), *pipeline.flush()] == []
    assert_same_graph(pipeline.model.graph, direct(FRAME))


def test_readings_need_an_interval():
    with pytest.raises(InputError, match="--interval"):
        Pipeline.start(Recipe()).feed(SAMPLES.to_readings())


class Diary:
    room = 30

    def __init__(self):
        self.entries = []

    def observe(self, model, samples, events):
        self.entries.append((model.n_samples, len(samples), list(events)))


def test_observers_see_each_sample_once_and_change_nothing():
    pipeline = Pipeline.start(Recipe({"degree": 3}, every=100))
    pipeline.observers.append(diary := Diary())
    (graph,) = pipeline.feed(SAMPLES)
    assert diary.entries == [(30, 30, []), (60, 30, []), (90, 30, []), (100, 10, []), (130, 30, [])]
    assert_same_graph(graph, direct(FRAME[:100]))


def test_an_action_is_answered_only_after_the_checkpoint():
    pipeline = Pipeline.start(Recipe())
    pipeline.observers.append(diary := Diary())
    done, refused = pipeline.submit(lambda _: ["event"]), pipeline.submit(lambda model: model.forget(-1))
    with pipeline.acting() as events:
        assert events == ["event"]
        assert not done.done()
    assert (done.result(0), diary.entries, pipeline.has_actions) == (events, [(0, 0, events)], False)
    assert isinstance(refused.exception(0), InputError)

    unsaved = pipeline.submit(lambda _: None)
    with pytest.raises(OSError, match="full"), pipeline.acting():
        raise OSError("full")
    assert isinstance(unsaved.exception(0), OSError)
