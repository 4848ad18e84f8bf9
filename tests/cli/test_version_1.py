import shutil
from pathlib import Path

import pytest

from streamgl import Graph
from tests.support.commands import edges, track
from tests.support.reference import assert_same_graph
from tests.support.released import FIXTURES, fixture_table


def fixture_csv(path, n_rows):
    rows = (f"{60 * row}," + ",".join(f"{x:.4f}" for x in xs) for row, xs in enumerate(fixture_table()))
    path.write_text("\n".join(["time,a,b,c,d,e,f,g,h,i", *list(rows)[:n_rows], ""]))
    return str(path)


def test_a_version_1_state_of_the_command_line_still_knows_its_rows(tmp_path):
    """It has read the first 150 rows."""
    state, path = shutil.copy(FIXTURES / "v1-track.checkpoint", tmp_path), fixture_csv(tmp_path / "log", 300)
    resumed = track([path, "--state", state])
    assert "Passed over 150 rows" in resumed.stderr
    assert_same_graph(*(Graph.from_edges(edges(run)) for run in (resumed, track([path, "--degree", 3]))))


def write_days(folder, form):
    """Three files of 600 rows, in whole numbers so that they are the same everywhere."""
    header = {"dated": "time,a,b,c", "undated": "a,b,c", "long": "time,node,value"}[form]
    for day in range(3):
        lines = [header]
        for row in range(600 * day, 600 * day + 600):
            time, a, b, c = 1_772_323_200 + 60 * row, row * row % 1009, row**3 % 1013, row * 77 % 1019
            forms = {
                "dated": f"{time},{a},{b},{c}",
                "undated": f"{a},{b},{c}",
                "long": f"{time},a,{a}\n{time},b,{b}",
            }
            lines.append(forms[form])
        (folder / f"{day}.csv").write_text("\n".join([*lines, ""]))
    flags = ["--node", "node", "--value", "value", "--interval", "1m"] if form == "long" else []
    return [*sorted(folder.glob("?.csv")), *flags]


@pytest.mark.parametrize("form", ["dated", "undated", "long"])
def test_and_so_does_one_with_more_rows_than_it_kept(tmp_path, form):
    """It has read the first two files."""
    state = shutil.copy(Path(__file__).with_name("fixtures") / f"v1-{form}.checkpoint", tmp_path)
    result = track([*write_days(tmp_path, form), "--state", state])
    assert "1,800 samples" in result.stderr
    assert "Skipped" not in result.stderr
