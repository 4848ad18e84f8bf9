"""Shapes that the exports of real services and loggers have."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from streamgl.connectors import Layout
from streamgl.connectors.messages import Decoder
from streamgl.errors import InputError
from tests.support.blocks import sensor_frame

FRAME = sensor_frame(200, 6).tz_localize(None).shift(2, freq="D")
TIMES = [time.timestamp() for time in FRAME.index]
FIRST = FRAME[["s0", "s1"]]


def devices(n_rows=200):
    frame = sensor_frame(n_rows, 6).tz_localize(None).shift(2, freq="D")
    return [frame.iloc[:, at : at + 2].set_axis(["warm", "damp"], axis=1) for at in (0, 2, 4)]


def stacked(labels, n_rows=200):
    return pd.concat(own.assign(**label) for own, label in zip(devices(n_rows), labels, strict=True))


@pytest.mark.parametrize("written", ["%d/%m/%Y %H:%M", "%a %b %d %H:%M:%S %Y"], ids=["two ways", "unknown"])
def test_times_that_cannot_be_read_still_show_several_devices(read, written):
    with pytest.raises(InputError, match=r"same times.*--node-from-file.*--time-format"):
        read(*(own.to_csv(date_format=written) for own in devices()))
    assert (
        len(read(FIRST[:90].to_csv(date_format=written), FIRST[90:].to_csv(date_format=written)).values)
        == 200
    )


def test_a_time_of_day_alone_may_come_again(read):
    assert len(read(*(own.to_csv(date_format="%H:%M") for own in devices())).values) == 600


@pytest.mark.parametrize(
    ("name", "labels"),
    [("messstelle", (501, 777, 12)), ("STATIONS_ID", (44, 73, 78)), ("depth", (0.5, 2.5, 9))],
)
def test_the_hint_names_a_label_that_changes_within_the_first_rows(read, name, labels):
    with pytest.raises(InputError, match=f"Give --node {name} --interval 1m"):
        read(stacked([{name: label} for label in labels]).to_csv())


@pytest.mark.parametrize("ids", [(11, 25, 37), ("28FF01", "281E22", "281234")], ids=["numbers", "addresses"])
def test_devices_that_report_in_no_order_are_refused_under_any_name(read, ids):
    random = np.random.default_rng(0)
    who = random.integers(3, size=600)
    walks = random.normal(size=(2, 600, 3)).cumsum(axis=1)[:, np.arange(600), who].round(2)
    rows = pd.DataFrame({"who": np.take(ids, who), "p": walks[0], "q": walks[1]}, sensor_frame(600).index)
    with pytest.raises(InputError, match="--node who"):
        read(rows.to_csv())


def test_many_devices_at_a_few_times_are_refused(read):
    rows = sensor_frame(3000, 2).set_axis(FRAME.index[:2].repeat(1500))
    with pytest.raises(InputError, match="same times come again"):
        read(rows.assign(gauge=np.tile(np.arange(1500), 2)).to_csv())


@pytest.mark.parametrize("states", [("on", "off"), ("True", "False")])
def test_a_switch_names_no_devices(read, states):
    assert read(FIRST[["s0"]].assign(pump=states * 100).to_csv()).nodes == ["s0"]


def test_settings_that_never_change_are_no_date(read):
    assert (
        len(read(FIRST.assign(rpm=2000, gear=3, load=12).iloc[:, [2, 3, 4, 0]].to_csv(index=False)).nodes)
        == 4
    )


def test_packed_times_that_run_again_are_times(read):
    hourly = stacked([{"where": label} for label in (3, 5, 8)]).rename_axis("MESS_DATUM")
    hourly.index = np.tile(pd.date_range("2026-03-01", periods=200, freq="h").strftime("%Y%m%d%H"), 3)
    with pytest.raises(InputError, match="Give --node where --interval 1h"):
        read(hourly.rename_axis("MESS_DATUM").to_csv())


def test_one_name_for_two_devices_is_seen_beside_constants_and_other_devices(read):
    sites = [devices()[at % 3].assign(county=at, site=site, limit=0.5) for at, site in enumerate("abcdcefg")]
    with pytest.raises(InputError, match="--node site --node county"):
        read(pd.concat(sites).to_csv(), layout=Layout(node="site"))


def test_a_count_that_starts_anew_with_a_label_is_several_runs(read):
    text = stacked([{"engine": at, "cycle": range(1, 201)} for at in (1, 2, 3)]).to_csv(index=False)
    with pytest.raises(InputError, match="--node engine --time cycle"):
        read(text)
    assert len(read(text, layout=Layout(node="engine", time="cycle")).rows) == 1200


@pytest.mark.parametrize(
    "header", [("Rok", "Miesiac", "Dzien", "Godzina", "Minuta"), None], ids=["unknown names", "none"]
)
def test_the_hint_names_each_part_of_a_date(read, header):
    parts = pd.DataFrame([time.timetuple()[:5] for time in FIRST.index], FIRST.index, header)
    text = pd.concat([parts, FIRST], axis=1).to_csv(index=False, header=bool(header))
    with pytest.raises(InputError) as refusal:
        read(text)
    first, *rest = shlex.split(re.search("as in (.*);", str(refusal.value))[1])[1::2]
    found = read(text, layout=Layout(time=first, subtimes=tuple(rest)))
    assert (found.times, len(found.nodes)) == (TIMES, 2)


def test_a_packed_date_with_no_name_is_no_sensor(read):
    stamps = FIRST.index.strftime
    found = read(FIRST.set_axis([stamps("%Y%m%d"), stamps("%H%M")]).to_csv(header=False))
    assert (found.times, found.nodes) == (TIMES, ["2", "3"])


def test_a_date_is_preferred_to_a_count_in_the_loggers_own_unit(read):
    table = FIRST.assign(Time_ms=45_730e6 + 694.4 * np.arange(200)).rename_axis("TimeString")
    assert read(table.to_csv()).times == TIMES


def test_sensors_with_times_of_their_own_are_not_paired_by_row(read):
    def pairs(step):
        other = pd.date_range(FRAME.index[0], periods=200, freq=step) + pd.Timedelta("1s")
        return FRAME[["s0"]].assign(later=other, s1=FRAME["s1"], last=other, s2=FRAME["s2"]).to_csv()

    with pytest.raises(InputError, match="times of its own"):
        read(pairs("h"))
    assert read(pairs("min")).nodes == read(pairs("h"), layout=Layout(time="time")).nodes == [*FRAME][:3]


def test_totals_are_skipped_in_a_table_with_no_times(read):
    found = read(FIRST.reset_index(drop=True).to_csv() + "Totals,4000.5,4000.5\n")
    assert (found.values.tolist(), found.skipped) == (FIRST.to_numpy().tolist(), {"rows of totals": 1})


def test_comments_may_outnumber_the_rows(read):
    comments = "".join(f"# {at}. What this column means, in some detail\n" for at in range(40))
    assert read(comments + "# " + FIRST[:5].to_csv(sep=";")).times == TIMES[:5]


def test_an_elevation_is_a_sensor_if_it_varies_and_has_no_latitude_beside_it(read):
    assert read(FIRST.assign(elevation=FRAME["s2"]).to_csv()).nodes == ["s0", "s1", "elevation"]
    placed = FIRST.assign(**{"elevation": FRAME["s2"], "Latitude (y)": 43.5, "board": "2.0+LOG"})
    assert read(placed.to_csv()).nodes == ["s0", "s1"]


ROWS = json.loads(FIRST.reset_index().to_json(orient="records", date_format="iso"))
WRAPPED = {
    "rows": {"channel": {"id": 9, "height": 2.5}, "feeds": ROWS},
    "columns": {"took": 0.2, "hourly": {key: [row[key] for row in ROWS] for key in ROWS[0]}},
    "lists of rows": [ROWS[:50], ROWS[50:]],
}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("form", WRAPPED)
def test_the_table_inside_a_json_document_is_found(read, form, indent):
    found = read(json.dumps(WRAPPED[form], indent=indent))
    assert (found.times, found.values.tolist()) == (TIMES, FIRST.to_numpy().tolist())


def test_a_json_document_with_two_tables_or_none_is_refused(read):
    with pytest.raises(InputError, match=r"several tables, '\.hourly', '\.daily'"):
        read(json.dumps({"hourly": ROWS, "daily": ROWS}))
    with pytest.raises(InputError, match="no readings"):
        read(json.dumps({"name": "x", "series": [{"values": ROWS}]}))


@pytest.mark.parametrize(
    "pack",
    [
        [{"bt": 1.7e9, "bv": 1}, {"n": "a", "v": 2}, {"n": "b", "vs": "x"}, {"n": "c", "vd": "aGk"}],
        [{"bn": "a", "bt": 1.7e9 + 5, "n": "", "t": -5, "s": 2, "bs": 1, "of_the_maker": 7}],
    ],
    ids=["base fields alone", "a label of its own"],
)
def test_senml_is_known_by_its_base_fields(read, pack):
    assert read(json.dumps(pack)).rows == [(1.7e9, "a", 3)]


def test_json_with_short_names_is_not_senml(read):
    rows = [{"n": "a", "v": 2.5, "time": 1.7e9}]
    assert read(json.dumps(rows), layout=Layout(node="n", values=("v",))).rows == [(1.7e9, "a", 2.5)]


def test_each_file_passes_the_hour_that_comes_twice_by_itself(read):
    moments = pd.date_range("2026-10-24 23:00", periods=200, freq="67s", tz="UTC", name="time")
    local = FRAME.set_axis(moments.tz_convert("Europe/Paris").tz_localize(None))
    files = local[["s0"]].to_csv(), local[["s1"]].to_csv()
    rows = read(*files, layout=Layout(timezone="Europe/Paris"), interval=1).rows
    for name in "s0", "s1":
        assert [time for time, node, _ in rows if node == name] == [time.timestamp() for time in moments]


@pytest.mark.parametrize("zone", ["Europe/London", "America/New_York", "Australia/Lord_Howe"])
def test_a_year_of_local_times_comes_back_whole(read, zone):
    moments = pd.date_range("2026-01-01", "2026-12-01", freq="20min", tz="UTC", name="time")
    near = moments[moments.tz_convert(zone).day_of_week == 6]
    local = pd.DataFrame({"a": np.sin(np.arange(len(near)))}, near.tz_convert(zone).tz_localize(None))
    assert read(local.to_csv(), layout=Layout(timezone=zone)).times == [time.timestamp() for time in near]


@pytest.mark.parametrize("size", [1, 7, 600])
def test_a_broker_refuses_several_devices_however_their_messages_are_batched(size):
    rows = stacked([{"Baum": tree} for tree in ("ash", "elm", "oak")]).sort_index().reset_index()
    messages = rows.to_json(orient="records", lines=True, date_format="iso").encode().splitlines()
    decoder = Decoder(Layout())
    for start in range(0, len(messages), size):
        decoder.decode(messages[start : start + size])
    assert "--node Baum" in decoder.refusal
