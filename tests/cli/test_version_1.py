import shutil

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
