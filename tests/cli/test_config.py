from pathlib import Path

import click
import pytest

from streamgl.cli import main
from tests.support.blocks import assert_same_graph, direct, sensor_frame
from tests.support.commands import edges, invoke, track

FRAME = sensor_frame(200)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("site").mkdir()
    FRAME.to_csv("site/wide.csv")


def configured(text, flags="", status=0):
    Path("site/flags.toml").write_text(text, "utf-8-sig")
    return track(f"site/wide.csv --config site/flags.toml {flags}", status)


def test_a_file_gives_what_the_same_flags_give():
    text = 'degree = 3\nhalf_life = "90m"\nignore = ["s1", "s2"]\nmissing = -9\nno-standardize = true'
    typed = "--degree 3 --half-life 90m --ignore s1 --ignore s2 --missing -9 --no-standardize"
    expected = track(f"site/wide.csv {typed}").stdout  # first, since it may have to compile
    result = configured(f"{text}\nquiet = true")
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize(
    ("text", "flags", "options"),
    [
        ("degree = 5", "--degree 3", {}),
        ("degree = 5\n[track]\ndegree = 3\n[monitor]\ndegree = 2", "", {}),
        ('degree = 3\nsensitivity = "low"\nbootstrap-servers = "elsewhere"', "", {}),
        ("degree = 3\nwindow = 50", "--half-life 30", {"half_life": 30}),
        ("alpha = 1\nbeta = 2", "--degree 3", {}),
    ],
)
def test_what_is_typed_wins_and_then_the_commands_own_table(text, flags, options):
    assert_same_graph(edges(configured(text, flags)), direct(FRAME, **options))


def test_paths_start_from_the_files_own_folder():
    Path("site/flags.toml").write_text('files = ["*.csv"]\nstate = "plant.state"\ndegree = 3')
    assert_same_graph(edges(track("--config site/flags.toml")), direct(FRAME))
    assert Path("site/plant.state").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("degre = 3", "no command has a flag 'degre'; did you mean 'degree'?"),
        ('[track]\nsensitivity = "low"', "track has no flag 'sensitivity'"),
        ("[monitor]\nhalflife = 3", "monitor has no flag 'halflife'; did you mean 'half-life'?"),
        ("[trak]\ndegree = 3", "there is no command [trak]; did you mean 'track'?"),
        ("half-life = 6h", "is not TOML: Expected newline or end of document after a statement (at line 1"),
        ('degree = "many"', "'--degree' in the --config file"),
        ("degree = [3, 4]", "degree takes text or a number"),
        ('quiet = "no"', "quiet is true or false"),
    ],
)
def test_a_mistake_is_named(text, message):
    assert message in configured(text, status=2).stderr


@pytest.mark.parametrize("command", main.list_commands(click.Context(main)))
def test_every_command_takes_a_file(command):
    assert "--config" in invoke(command, "--help").stdout
