import gzip
import subprocess
import sys
import tarfile
import warnings
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from streamgl import GraphLearner, checkpoint
from streamgl.cli import terminal
from streamgl.connectors.pipeline import Pipeline
from streamgl.errors import ConvergenceWarning, TooLargeError
from streamgl.stream.intake import Intake
from tests.support.blocks import assert_same_graph, direct, sensor_frame
from tests.support.commands import edges, messages, track

FRAME = sensor_frame(200)
WIDE = FRAME.to_csv()
LONG = FRAME.stack().rename_axis(["time", "node"]).rename("value").to_csv()
LONG_FLAGS = "--node node --value value --interval 1m"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wide.csv").write_text(WIDE)
    (tmp_path / "long.csv").write_text(LONG)
    return tmp_path


def test_the_final_graph_is_printed_and_what_was_understood_is_said():
    result = track("wide.csv --degree 3")
    assert_same_graph(edges(result), direct(FRAME))
    assert "8 columns of readings" in result.stderr
    assert "time in 'time'" in result.stderr
    assert "200 samples, 8 nodes" in result.stderr
    assert track("wide.csv --quiet").stderr == ""


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--degree 3 --half-life 30", {"half_life": 30}),
        ("--degree 3 --half-life 1h30m", {"half_life": timedelta(minutes=90)}),
        ("--degree 3 --half-life inf", {"half_life": np.inf}),
        ("--degree 3 --window 50", {"window": 50}),
        (
            "--alpha 2 --beta 0.5 --no-standardize --tol 1e-5",
            {"degree": 6, "alpha": 2, "beta": 0.5, "standardize": False},
        ),
    ],
)
@pytest.mark.slow
def test_every_learner_option_is_a_flag(flags, options):
    assert_same_graph(edges(track(f"wide.csv {flags}")), direct(FRAME, **options))


@pytest.mark.parametrize("arguments", [f"long.csv {LONG_FLAGS}", "wide.csv", "wide.csv --interval 60"])
def test_every_prints_json_lines(arguments):
    found = messages(track(f"{arguments} --degree 3 --every 60"))
    assert [(message["type"], message["n_samples"]) for message in found] == [
        ("graph", n) for n in (60, 120, 180)
    ]
    assert found[0]["time"] == FRAME.index[59].timestamp()
    assert 0 <= found[0]["error_bound"] <= 1e-3
    assert_same_graph(found[1]["edges"], direct(FRAME[:120]))


def test_a_run_too_short_for_every_says_so():
    assert "--every 1000 gives the next at 1,000 samples" in track("wide.csv --every 1000 --quiet").stderr
    assert track("wide.csv --every 200 --quiet").stderr == ""


def test_sensors_that_never_share_an_interval_get_advice():
    text = "time,node,value\n" + "".join(f"{60 * row},s{row % 3},{row % 7}\n" for row in range(90))
    assert "give a longer --interval" in track(f"- {LONG_FLAGS}", stdin=text).stderr


def test_a_graph_for_every_sample():
    assert [message["n_samples"] for message in messages(track("wide.csv --every 1"))] == list(range(1, 201))


@pytest.mark.parametrize(
    "content", [WIDE.encode(), gzip.compress(WIDE.encode()), FRAME.to_parquet()], ids=range(3)
)
def test_standard_input(content):
    assert_same_graph(edges(track("- --degree 3", stdin=content)), direct(FRAME))


def test_late_and_absurd_readings_in_a_pipe_are_counted():
    lines = LONG.splitlines(keepends=True)
    lines[800:800] = ["2096-01-01T00:00:00Z,s1,5\n", "2026-03-01T00:05:00Z,s1,5\n"]
    result = track(f"- {LONG_FLAGS} --degree 3 --every 200", stdin="".join(lines))
    assert_same_graph(messages(result)[0]["edges"], direct(FRAME))
    assert "too late (see --lateness): 1; readings with an absurd time: 1" in result.stderr


def test_a_repeated_node_flag_joins_the_names(folder):
    (folder / "split.csv").write_text(LONG.replace(",s", ",s,").replace("node", "node,metric"))
    found = edges(track(f"split.csv {LONG_FLAGS} --node metric --degree 3"))
    assert_same_graph(found, direct(FRAME.rename(columns=lambda name: f"s.{name[1:]}")))


def test_names_stay_text_in_a_spreadsheet(folder):
    names = ["=1+1", "@cmd", "+x", "-x", 'a,"b"', "-5", "007", "é"]
    FRAME.set_axis(names, axis=1).to_csv(folder / "names.csv")
    found = {name for edge in edges(track("names.csv")) for name in edge[:2]}
    assert found == {"'=1+1", "'@cmd", "'+x", "'-x", 'a,"b"', "-5", "007", "é"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.csv", 2, "does not exist"),
        ("wide.csv --half-life soon", 2, "a duration such as"),
        ("wide.csv --every 0", 1, "every must be above zero"),
        ("wide.csv --degree -1", 1, "degree"),
        ("wide.csv --separator ab", 2, "one character"),
        ("wide.csv --encoding nonsense", 2, "not the name of a text encoding"),
        ("wide.csv --lateness 5m", 1, "--lateness needs --interval"),
        ("wide.csv --ignore time --half-life 6h", 1, "--time"),
        ("wide.csv --report wide.csv", 2, "would overwrite"),
        ("wide.csv --positions long.csv", 2, "needs --report"),
        ("wide.csv --state absent/state", 1, "does not exist"),
        ("long.csv", 1, "looks like long format"),
        ("long.csv --node value --value value --interval 1m", 1, "--node 'value' is also"),
        ("wide.csv --time time --time s0", 1, "is not a time"),
        ("-", 1, "holds no readings"),
    ],
)
def test_mistakes_get_one_clear_line(arguments, status, message):
    result = track(arguments, status)
    assert result.stdout == ""
    assert message in result.stderr.splitlines()[-1]


def split(folder, text, n_rows):
    header, *rows = text.splitlines(keepends=True)
    (folder / "first.csv").write_text("".join([header, *rows[:n_rows]]))
    (folder / "second.csv").write_text("".join([header, *rows[n_rows:]]))


@pytest.mark.parametrize(
    ("text", "flags", "n_rows"),
    [(WIDE, "", 77), (LONG, LONG_FLAGS, 77 * 8 + 3), (LONG, "--node node --hold 30s", 77 * 8)],
    ids=range(3),
)
def test_a_resumed_run_equals_an_uninterrupted_one(folder, text, flags, n_rows):
    split(folder, text, n_rows)
    track(f"first.csv {flags} --degree 3 --state state")
    result = track(f"second.csv {flags} --state state")
    assert_same_graph(edges(result), direct(FRAME))
    assert "200 samples" in result.stderr
    assert "Skipped" not in result.stderr


@pytest.mark.parametrize(("name", "flags"), [("wide.csv", ""), ("long.csv", LONG_FLAGS)])
def test_a_file_that_has_grown_is_not_learned_twice(folder, name, flags):
    split(folder, (folder / name).read_text(), 101)
    for file in "first.csv", name, name:
        result = track(f"{file} {flags} --degree 3 --state state")
    assert_same_graph(edges(result), direct(FRAME))
    assert "200 samples" in result.stderr
    assert "Skipped" not in result.stderr


def test_a_file_without_times_that_only_starts_alike_gives_the_rest(folder):
    track("wide.csv --ignore time --state state")
    other = FRAME.copy()
    other.iloc[50:] += 1
    other.to_csv(folder / "wide.csv")
    assert (
        "50 rows that had been read before\n350 samples"
        in track("wide.csv --ignore time --state state").stderr
    )


def test_what_was_learned_before_an_error_is_kept(folder):
    split(folder, WIDE, 77)
    good = (folder / "second.csv").read_bytes()
    (folder / "second.csv").write_bytes(gzip.compress(good)[:20])
    assert "damaged gzip" in track("first.csv second.csv --degree 3 --state state", 1).stderr
    assert GraphLearner.load("state").n_samples == 77
    (folder / "second.csv").write_bytes(good)
    assert_same_graph(edges(track("first.csv second.csv --state state")), direct(FRAME))


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (lambda data: data, "--degree 4", "--degree 4 conflicts"),
        (lambda data: data[:-9], "", "damaged"),
        (lambda data: WIDE.encode(), "", "not a streamgl checkpoint"),
        (lambda data: checkpoint.dumps({"kind": "other"}), "", "neither a learner nor a monitor"),
    ],
)
def test_a_checkpoint_that_cannot_be_resumed_is_left_alone(folder, spoil, flags, message):
    track("wide.csv --degree 3 --state state")
    (folder / "state").write_bytes(data := spoil((folder / "state").read_bytes()))
    assert message in track(f"wide.csv --state state {flags}", 1).stderr
    assert (folder / "state").read_bytes() == data


def test_a_run_clears_away_the_drafts_of_its_own_checkpoint(folder):
    for name in ".a[1].x7k2.partial", ".a[1].old.x7k2.partial", ".a1.x7k2.partial":
        (folder / name).touch()
    track("wide.csv --state a[1]")
    assert {path.name for path in folder.glob(".*.partial")} == {".a[1].old.x7k2.partial", ".a1.x7k2.partial"}


def test_another_measurement_is_not_mixed_into_a_checkpoint(folder):
    track(f"long.csv {LONG_FLAGS} --state state")
    (folder / "other.csv").write_text(LONG.replace("value", "humidity"))
    assert (
        "--value humidity conflicts"
        in track("other.csv --node node --value humidity --state state", 1).stderr
    )


def test_a_report_is_written_beside_the_same_graph(folder):
    (folder / "places.csv").write_text("node,x,y\n" + "".join(f"s{i},{i},0\n" for i in range(8)))
    result = track("wide.csv --degree 3 --report out.html --positions places.csv")
    assert_same_graph(edges(result), direct(FRAME))
    assert "out.html" in result.stderr
    assert "s7" in (folder / "out.html").read_text(encoding="utf-8")


def test_solves_that_fall_short_are_reported_once_and_counted(monkeypatch):
    def flush(_):
        for _ in range(3):
            warnings.warn("stopped short", ConvergenceWarning, stacklevel=1)
        return []

    monkeypatch.setattr(Pipeline, "flush", flush)
    said = track("wide.csv --quiet").stderr.splitlines()
    assert said[0] == "Warning: stopped short"
    assert [line[:24] for line in said[1:]] == ["Warning: 3 solves in all"]


def test_too_many_columns_are_refused_at_the_header(monkeypatch):
    def refuse(_learner, _n_nodes):
        raise TooLargeError("no room")

    monkeypatch.setattr(GraphLearner, "check_room", refuse)
    said = track("wide.csv", 1).stderr
    assert "no room" in said
    assert "columns of readings" not in said


def test_a_reader_may_ask_for_room_without_touching_the_learner(monkeypatch):
    """It asks from a thread of its own, so taking in the waiting samples there would lose some."""
    learner = GraphLearner()
    learner.learn_many(FRAME[:7])
    with monkeypatch.context() as patch:
        patch.setattr(Intake, "settled", lambda *_: pytest.fail("the waiting samples were touched"))
        learner.check_room(100)
    assert learner.n_samples == 7


def test_running_out_of_memory_is_one_line(monkeypatch):
    monkeypatch.setattr(Pipeline, "flush", lambda _: np.empty(1 << 58))
    assert track("wide.csv --quiet", 1).stderr.startswith("Error: out of memory. With many sensors give")


def test_compiling_is_announced_once(capsys):
    import numba

    with terminal.announcing_compilation():
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("Compiling kernels") == 1


def test_a_long_run_shows_progress(monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    assert "200 samples so far, 100% done" in track("wide.csv").stderr


@pytest.mark.parametrize("arguments", [["--help"], ["track", "--help"]])
@pytest.mark.slow
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "streamgl", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Learn the graph" in result.stdout
    assert {line.split()[-1] for line in result.stderr.splitlines()}.isdisjoint({"numpy", "numba", "pyarrow"})


def test_the_molene_station_files(public_data, folder):
    with tarfile.open(public_data / "molene/RADOMEH.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    files = sorted(folder.glob("RADOMEH*"))
    flags = ["--node", "numer_sta", "--time", "date", "--value", "t", "--interval", "1h", "--degree", 5]
    result = track([*files, *flags])
    assert (len(files), "744 samples" in result.stderr, "late" in result.stderr) == (55, True, False)

    complete = pd.read_csv(public_data / "molene/temperature.csv", nrows=0).columns[1:]
    found = track([*(path for path in files if path.stem[-8:] in complete), *flags])
    assert_same_graph(edges(found), edges(track([public_data / "molene/temperature.csv", "--degree", 5])))


def test_the_ulb_packet_logs(public_data):
    files = sorted((public_data / "ulb_library").glob("R*.txt"))
    result = track([*files, "--time", 0, "--node", 1, "--value", 6, "--interval", "1m", "--degree", 4])
    log = pd.concat(pd.read_csv(f, sep=" ", decimal=",", header=None, encoding="latin-1") for f in files)
    frame = log.pivot_table(6, pd.to_datetime(log[0] // 60_000, unit="m", utc=True), log[1].astype(str))
    assert frame.shape[1] == 19
    assert_same_graph(edges(result), direct(frame, degree=4))


@pytest.mark.parametrize("run", ["d00", "d01", "d14"])
def test_tennessee_eastman(public_data, run):
    path = public_data / f"tennessee_eastman/{run}_te.dat"
    learner = GraphLearner()
    learner.learn_many(np.loadtxt(path), nodes=tuple(map(str, range(52))))
    assert_same_graph(edges(track([path])), learner.graph)
