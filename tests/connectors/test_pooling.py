"""Several devices are never learned as one, and each refusal's flags lead to the right graph."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamgl.cli import main
from streamgl.connectors import Layout
from streamgl.connectors.files import chunks
from streamgl.connectors.messages import Decoder
from streamgl.errors import InputError
from tests.support.blocks import assert_same_graph, direct, sensor_frame

TREES = "ash", "elm", "oak"
WIDE = sensor_frame(1100, 6).set_axis(
    [f"{tree}.{what}" for tree in TREES for what in ("warm", "damp")], axis=1
)
WARM = WIDE.filter(like="warm").set_axis(TREES, axis=1)
NUMBERED = {"ash": 17, "elm": 203, "oak": 88}


def device(tree, label=None, name=None, delay=0):
    own = WIDE.filter(like=tree).set_axis(["warm", "damp"], axis=1).shift(delay, freq="s")
    return (own if label is None else own.assign(**{label: name or tree})).reset_index()


def devices(label, names=None, delay=0):
    return pd.concat(device(tree, label, names and names[tree], delay * at) for at, tree in enumerate(TREES))


def numbered(frame):
    return frame.rename(columns=lambda name: f"{NUMBERED[name[:3]]}{name[3:]}")


def csv(frame):
    return frame.to_csv(index=False)


def lines(frame):
    return frame.to_json(orient="records", lines=True, date_format="iso")


PARAMETERS = (
    devices("location").melt(["time", "location"], var_name="parameter").sort_values(["location", "time"])
)
RADIO = (
    devices("id", NUMBERED, delay=13)
    .drop(columns="damp")
    .assign(model="Wren", protocol=lambda f: f["id"] % 5)
)
APART = devices("numer", NUMBERED).assign(
    warm=lambda f: f["warm"] + f["numer"], damp=lambda f: f["damp"] + f["numer"]
)
CASES = {
    "sorted by station": ({"in": csv(devices("station"))}, "--node station --interval 1m", WIDE),
    "under any name": ({"in": csv(devices("Baum"))}, "--node Baum --interval 1m", WIDE),
    "under any name, each at its own times": (
        {"in": csv(devices("Baum", delay=7))},
        "--node Baum --interval 1m",
        WIDE,
    ),
    "in turn": ({"in": csv(devices("Baum", delay=7).sort_values("time"))}, "--node Baum --interval 1m", WIDE),
    "by number": ({"in": csv(devices("numer", NUMBERED))}, "--node numer --interval 1m", numbered(WIDE)),
    "by number, in turn": (
        {
            "in": csv(
                APART.assign(time=APART["time"] + pd.to_timedelta(APART["numer"] % 50, "s")).sort_values(
                    "time"
                )
            )
        },
        "--node numer --interval 1m",
        numbered(WIDE),
    ),
    "a file each": ({tree: csv(device(tree)) for tree in TREES}, "--node-from-file --interval 1m", WIDE),
    "a file each, at its own times": (
        {f"{tree}.csv": csv(device(tree, delay=7 * at)) for at, tree in enumerate(TREES)},
        "--node-from-file --interval 1m",
        WIDE,
    ),
    "json ids": (
        {"in": lines(RADIO.sort_values("time"))},
        "--node id --value warm --interval 1m",
        numbered(WARM),
    ),
    "two times and a parameter": (
        {"in": csv(PARAMETERS.rename(columns={"time": "utc"}).assign(local=PARAMETERS["time"]))},
        "--node location --node parameter --value value --interval 1m",
        WIDE,
    ),
}


def track(paths, *flags):
    return CliRunner().invoke(main, ["track", *map(str, paths), "--degree", "3", *flags])


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return [folder / name for name in files]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_refusal_names_flags_that_give_the_right_graph(tmp_path, monkeypatch, case):
    monkeypatch.setattr(chunks, "_CHUNK", 100_000)
    files, flags, expected = CASES[case]
    paths = write(tmp_path, files)
    refused = track(paths)
    assert (refused.exit_code, re.search("Give (.*) to keep", refused.stderr)[1]) == (1, flags)
    assert track(paths, "--interval", "1m").exit_code == 1
    for given in flags, flags.removesuffix(" --interval 1m"):
        edges = [line.split(",") for line in track(paths, *shlex.split(given)).stdout.splitlines()[1:]]
        assert_same_graph(edges, direct(expected))
    assert track(paths, "--one-device").exit_code == 0


@pytest.mark.parametrize("order", [lambda f: f, lambda f: f.sort_values("time")], ids=["run again", "repeat"])
def test_devices_with_no_label_are_refused(read, order):
    with pytest.raises(InputError, match=r"same times come again.*--node-from-file.*--one-device"):
        read(csv(order(devices(None))))


SMOOTH = WIDE.rolling(30).mean().dropna().round(3)
ONE_DEVICE = {
    "files that overlap": [WIDE[:700], WIDE[400:]],
    "a file twice": [WIDE, WIDE],
    "files in any order": [
        WIDE[start : start + 20] for start in np.random.default_rng(0).permutation(55) * 20
    ],
    "rows in any order": [WIDE.sample(frac=1, random_state=0)],
    "a clock that is set back": [pd.concat([WIDE[:600], WIDE[600:].shift(-20, freq="min")])],
    "a clock with no minutes": [SMOOTH.set_axis(SMOOTH.index.floor("10min"))],
    "a status": [WIDE.assign(state=np.where(WIDE.iloc[:, 0] > 20, "high", "low"))],
    "whole readings": [WIDE.add(WIDE.iloc[:, 0] * 3, axis=0).round()],
    "an id for each row": [WIDE.assign(id=[f"{row:x}f" for row in range(1100)])],
}


@pytest.mark.parametrize("case", ONE_DEVICE)
def test_one_device_is_not_taken_for_several(read, case):
    found = read(*(part.to_csv() for part in ONE_DEVICE[case]), interval=60)
    assert len(found.rows) == sum(part[list(WIDE)].size for part in ONE_DEVICE[case])


def test_files_of_one_name_go_by_their_folders(tmp_path):
    for tree in TREES:
        (tmp_path / tree).mkdir()
    paths = write(tmp_path, {f"{tree}/log.csv": csv(device(tree)[:50]) for tree in TREES})
    graph = json.loads(track(paths, "--node-from-file", "--value", "warm", "--every", "50").stdout)
    assert graph["nodes"] == ["ash/log", "elm/log", "oak/log"]


def autumn(step, zone="Europe/Paris", start="2026-10-24 20:00"):
    frame = sensor_frame(60, 3).set_axis(pd.date_range(start, periods=60, freq=step, tz=zone, name="time"))
    return frame.tz_localize(None), [time.timestamp() for time in frame.index]


@pytest.mark.parametrize("step", ["10min", "h"])
@pytest.mark.parametrize(
    ("zone", "start"), [("Europe/Paris", "2026-10-24 20:00"), ("America/Denver", "2026-10-31 20:00")]
)
def test_the_hour_that_comes_twice(read, step, zone, start):
    local, times = autumn(step, zone, start)
    assert read(local.to_csv(), layout=Layout(timezone=zone)).times == times
    with pytest.raises(InputError, match=r"the hour from 2026-.* comes twice.*--timezone"):
        read(local.to_csv(), interval=600)
    found = read(local.to_csv())
    assert (len(found.values), "comes twice" in found.said) == (60, True)


@pytest.mark.parametrize("order", [lambda f: f, lambda f: f[::-1]], ids=["by node", "newest first"])
def test_each_node_passes_that_hour_by_itself(read, order):
    local, times = autumn("10min")
    text = csv(order(local.reset_index().melt("time", var_name="node")))
    rows = read(text, layout=Layout(node="node", timezone="Europe/Paris")).rows
    assert [(time, value) for time, node, value in rows if node == "s1"] == [
        *zip(times, local["s1"], strict=True)
    ]


def test_a_zone_moves_only_the_times_that_name_none(read):
    times = [time.timestamp() for time in WIDE.index]
    for content in WIDE.to_csv(), WIDE.to_parquet(), WIDE.set_axis(pd.Index(times, name="time")).to_csv():
        assert read(content, layout=Layout(timezone="Asia/Tokyo")).times == times
    with pytest.raises(InputError, match="no zone such as Europe/Paris"):
        Layout(timezone="Paris")


def test_one_stray_message_is_rejected_alone_but_a_mixture_stops_all_learning():
    def decode(metrics):
        decoder = Decoder(Layout(node="node", values=("value",)))
        messages = [{"time": at, "node": "a", "metric": m, "value": at % 7} for at, m in enumerate(metrics)]
        return [reject.position for reject in decoder.decode(messages)[1]], decoder.refusal is not None

    assert decode(["warm"] * 20 + ["damp"] + ["warm"] * 20) == ([20], False)
    assert decode(["warm", "damp"] * 20) == ([*range(40)], True)
