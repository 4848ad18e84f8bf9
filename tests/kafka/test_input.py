"""Input that the flags do not fit, and what the service says about it."""

import json
import logging

import pytest

from streamgl.connectors.kafka import ServiceConfig
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.connectors.service.flags import can_resume
from streamgl.connectors.service.journal import Journal
from streamgl.errors import CheckpointError, InputError
from tests.support.messages import START, assert_same_graphs, readings, samples, table
from tests.support.service import count
from tests.support.waiting import wait_until

LOG = logging.getLogger("streamgl.kafka")
SAVED = Layout(time="at", ignore=("a", "b"))
ALIGNED = Recipe(every=50, interval=1, lateness=0)
LONG_FLAGS = ("--node", "node", "--value", "value", "--interval", "1s", "--every", "50")


@pytest.fixture(autouse=True)
def _hear_the_log(caplog):
    caplog.set_level(logging.INFO, "streamgl.kafka")


def logged(caplog):
    """The service's own lines. Kafka's client may log from its threads at any moment."""
    return [record.message for record in caplog.records if record.name == "streamgl.kafka"]


@pytest.mark.slow
def test_times_ids_and_bad_fields_cost_no_reading_and_become_no_node(rig, caplog):
    clean = [json.loads(message) for message in samples(table(200))]
    for sample in clean[120:]:
        del sample["s3"]
    extras = ({"t": START + row, "created_at": START + row, "id": row, "s3": "ERR"} for row in range(200))
    rig.send([json.dumps(extra | sample).encode() for extra, sample in zip(extras, clean, strict=True)])
    rig.send([b'{"s3": "ERR"}'])
    service = rig.run(dead_letter=rig.dead_letter)

    assert_same_graphs(rig.graphs(), rig.file_run([json.dumps(s).encode() for s in clean], "--every", "50"))
    assert (set(rig.graphs()[-1].nodes), rig.graphs()[-1].time) == (set(clean[0]), START + 199)
    assert [count(service, "rejects_total", kind=kind) for kind in ("field", "invalid")] == [80, 1]
    assert [record.value for record in rig.records(rig.dead_letter)] == [b'{"s3": "ERR"}']
    (understood,) = [line for line in logged(caplog) if line.startswith("network ")]
    for part in ("12 columns", "time in 't'", "'created_at'", "'id'"):
        assert part in understood
    totals = logged(caplog)[-1].removeprefix("skipped in this run: ").split("; ")
    assert sorted(totals) == ["fields that are not numbers: 80", "invalid messages: 1"]


@pytest.mark.parametrize("by_key", [False, True])
@pytest.mark.slow
def test_a_mistyped_flag_is_loud_and_can_be_corrected_until_something_is_learned(rig, caplog, by_key):
    def options(node, value):
        return {"layout": Layout(node=node, values=(value,)), "recipe": ALIGNED, "by_key": by_key}

    messages = [message for _, message in readings(table(101))]
    rig.send(messages)
    with rig.running(**options("sensor", "value")) as (service, _):
        wait_until(lambda: count(service, "messages_total") == len(messages))
        alarm = wait_until(lambda: [r for r in caplog.records if "nothing is being learned" in r.message])[0]
    assert alarm.levelno == logging.ERROR
    assert "no field 'sensor'" in alarm.message
    with pytest.raises(InputError, match="1,212 messages read, and none usable"):
        rig.run(**options("sensor", "value"))

    rig.run(**options("NODE", "Value"))
    assert_same_graphs(rig.graphs(), rig.file_run(messages, *LONG_FLAGS))
    with pytest.raises(CheckpointError, match=r"--value humidity conflicts .* --value value;"):
        rig.run(**options("node", "humidity"))
    assert list(rig.saved_samples().values()) == [100]


@pytest.mark.parametrize(
    ("layout", "resumes"),
    [
        (Layout(time="AT", ignore=("b", "A")), True),
        (Layout(time="at", ignore=("a", "b", "fw"), missing=("ERR",)), True),
        (Layout(time="at", ignore=("a",)), False),
        (Layout(ignore=("a", "b")), False),
        (Layout(time="at", ignore=("a", "b"), time_format="ms"), False),
        (Layout(time="at", ignore=("a", "b"), values=("c",)), False),
    ],
)
def test_after_learning_flags_may_only_leave_more_out(layout, resumes):
    pipeline = Pipeline.start(Recipe())
    pipeline.learner.learn_one({"c": 1.0, "d": 2.0})
    before, now = (ServiceConfig("in", "out", "state", layout=each) for each in (SAVED, layout))
    state = {
        "layout": before.layout_flags,
        "networks": [{"pipeline": pipeline.to_state()}],
        "n_read_in_vain": None,
    }
    if resumes:
        assert can_resume(state, now, "here", LOG)
    else:
        with pytest.raises(CheckpointError, match="has learned with --ignore a --ignore b --time at;"):
            can_resume(state, now, "here", LOG)


def test_the_log_accounts_for_what_it_held_back(caplog):
    now = 0
    journal = Journal(LOG, clock=lambda: now)
    for _ in range(210):
        journal.skip("late", 8, "a late reading")
    journal.catch_up()
    assert logged(caplog) == ["skipped a late reading (7 more like it; 8 so far)"]
    now = 10
    journal.catch_up()
    journal.skip("late", 1, "a late reading")
    journal.sum_up()
    assert logged(caplog)[1:] == [
        "skipped a late reading (1,671 more like it; 1,680 so far)",
        "skipped in this run: readings that came too late (see --lateness): 1,681",
    ]


def test_thousands_of_networks_do_not_flood_the_log(caplog):
    journal = Journal(LOG)
    for network in [*range(5000), 0]:
        journal.understand(str(network), "2 nodes")
    assert logged(caplog)[:20] == [f"network '{network}': 2 nodes" for network in range(20)]
    assert len(logged(caplog)) == 21


def test_the_order_of_the_fields_that_name_a_node_counts():
    layouts = Layout(node="Room", subnodes=("metric",)), Layout(node="metric", subnodes=("room",))
    flags = [ServiceConfig("in", "out", "state", ALIGNED, layout).layout_flags for layout in layouts]
    assert flags == [["--node room --node metric"], ["--node metric --node room"]]
