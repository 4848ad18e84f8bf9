"""The same records give the same result, or the same refusal, whichever way they come."""

import json
import re
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from streamgl import GraphLearner
from streamgl.connectors import Layout, learn_from
from streamgl.connectors.messages import Decoder
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.errors import InputError
from tests.support.blocks import assert_same_graph, direct, sensor_frame

FRAME = sensor_frame(240, 5)
WAYS = "csv", "json lines", "parquet", "xlsx", "dataframe", "dicts", "kafka", "kafka, one by one"


def learned(way, records, folder, layout=None, interval=None):
    layout, frame = layout or Layout(), pd.DataFrame(records)
    # A typed table has one type in each column.
    frame = frame.apply(lambda c: c.map(str, na_action="ignore") if c.dtype == object else c)
    messages = [json.dumps(record).encode() for record in records]
    if way.startswith("kafka"):
        return through_a_decoder(messages, 1 if "one" in way else 100, layout, interval)
    write = {
        "csv": lambda: frame.to_csv(index=False).encode(),
        "json lines": lambda: b"\n".join(messages),
        "parquet": frame.to_parquet,
        "xlsx": lambda: frame.to_excel(book := BytesIO(), index=False) or book.getvalue(),
    }
    source = {"dataframe": frame, "dicts": records}.get(way, folder / "records")
    if way in write:
        source.write_bytes(write[way]())
    learn_from(learner := GraphLearner(degree=3), source, layout, interval=interval)
    return learner.graph


def through_a_decoder(messages, size, layout, interval):
    """As the service does it, with a restart after each batch."""
    pipeline, decoder = Pipeline.start(Recipe({"degree": 3}, interval=interval)), Decoder(layout)
    for start in range(0, len(messages), size):
        blocks, rejects = decoder.decode(messages[start : start + size], gaps=[])
        if rejects:
            raise InputError(rejects[0].reason)
        for block in blocks:
            list(pipeline.feed(block))
        decoder = Decoder.from_state(decoder.to_state(), layout)
    list(pipeline.flush())
    return pipeline.model.graph


def awkward():
    records, expected = [], FRAME.copy()
    for row, (time, readings) in enumerate(FRAME.iterrows()):
        labels = {
            "uptime": 977 * row + row % 7,
            "site_no": 4410,
            "s0_qc": row % 3,
            "note": "v2.1.3",
            "on": True,
        }
        record = {"date": f"{time:%Y-%m-%d}", "time": f"{time:%H:%M:%S}", **labels, **readings}
        record["s1"] = f"{readings['s1']:.4f}".replace(".", ",")
        record["s4"] = f" {readings['s4']} "
        for every, name, gap in (7, "s2", None), (11, "s3", "ERR"), (13, "s3", "2..5"), (17, "s0", -9999):
            if row % every == every - 1:
                record[name], expected.loc[time, name] = gap, np.nan
        records.append({name: cell for name, cell in record.items() if cell is not None or row % 2})
    return records, expected


@pytest.mark.parametrize("way", WAYS)
def test_awkward_samples(way, tmp_path):
    records, expected = awkward()
    graph = learned(way, records, tmp_path, Layout(missing=("-9999",)))
    assert (graph.nodes, graph.n_samples, graph.time) == (tuple(FRAME), 240, FRAME.index[-1].timestamp())
    assert_same_graph(graph, direct(expected))


def readings(label):
    return [
        {"time": int(1000 * time.timestamp()), **label(node), "value": value}
        for time, row in FRAME.iterrows()
        for node, value in enumerate(row)
    ]


@pytest.mark.parametrize("way", WAYS)
def test_two_measurements_are_refused_until_both_name_the_node(way, tmp_path):
    records = readings(lambda node: {"node": f"n{node // 2}", "metric": ["warm", "damp"][node % 2]})
    with pytest.raises(InputError, match="Give --node node --node metric --value value to keep"):
        learned(way, records, tmp_path, Layout(node="node", values=("value",)), 60)
    graph = learned(way, records, tmp_path, Layout(node="node", subnodes=("metric",), values=("value",)), 60)
    names = ["n0.warm", "n0.damp", "n1.warm", "n1.damp", "n2.warm"]
    assert (sorted(graph.nodes), graph.n_samples) == (sorted(names), 240)
    assert_same_graph(graph, direct(FRAME.set_axis(names, axis=1)))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("label", ["station", "id"])
def test_devices_are_not_pooled(way, label, tmp_path):
    records = [
        {"time": r["time"], label: r["n"], "warm": r["value"], "damp": -r["value"]}
        for r in readings(lambda node: {"n": f"x{node}"})
    ]
    with pytest.raises(InputError, match=re.escape(f"long format. Give --node {label} ")):
        learned(way, records, tmp_path)


@pytest.mark.parametrize("way", ["csv", "json lines", "dicts", "kafka", "kafka, one by one"])
def test_ids_of_twenty_digits_stay_apart(way, tmp_path):
    ids = [89011703278520012340 + node for node in range(5)]
    graph = learned(way, readings(lambda node: {"sim": ids[node]}), tmp_path, Layout(node="sim"), 60)
    assert graph.nodes == tuple(map(str, ids))
