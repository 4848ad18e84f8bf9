import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from streamgl import Graph
from streamgl.edge_set import EdgeSet
from streamgl.errors import InputError, StreamglError
from streamgl.report import read_positions
from streamgl.simulations import grid


def points_of(figure):
    return np.column_stack([figure.data[-1].x, figure.data[-1].y])


@pytest.mark.parametrize("side", [6, 36])
@pytest.mark.slow
def test_the_layout_unfolds_a_mesh_the_same_way_every_time(side):
    graph = grid(side, side).graph
    points = points_of(graph.plot())
    truth = np.column_stack(np.divmod(np.arange(side * side), side))
    assert np.corrcoef(pdist(points), pdist(truth))[0, 1] > 0.99
    np.testing.assert_array_equal(points, points_of(graph.plot()))


@pytest.mark.parametrize(
    "edges", [[], [(0, 1, 1.0)], [(0, 1, 1e-9), (2, 3, 1e9)], [(0, leaf, 1.0) for leaf in range(1, 6)]]
)
def test_no_two_nodes_share_a_point(edges):
    points = points_of(Graph.from_edges(edges, nodes=range(6)).plot())
    assert pdist(points).min() > 0.03 * pdist(points).max()


def test_a_graph_with_no_nodes_plots():
    assert len(points_of(Graph.from_edges([]).plot())) == 0


def test_given_positions_are_kept_and_other_nodes_go_below():
    figure = Graph.from_edges([(7, "b", 1.0), ("b", "c", 2.0)]).plot({"7": (0, 5), "b": (3, 9)})
    points = points_of(figure)
    assert points[:2].tolist() == [[0, 5], [3, 9]]
    assert points[2, 1] < 5
    assert sum(np.isnan(line.x).sum() for line in figure.data[:-1]) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffnode,x,y\n007,1,2\n\n", {"007": (1, 2)}),
        ("name;x;y\nroof;0,5;-1,25\n;;\n", {"roof": (0.5, -1.25)}),
        ("name\tx\ty\nroof, east\t0.5\t2\n", {"roof, east": (0.5, 2)}),
        ("index,id,name,Latitude,Longitude\n0,a,Oslo,60,10\n", {"a": (5 * 111.2, 60 * 111.2)}),
        ("node,x,y\na,1,2\nb,,3\n", {"a": (1, 2)}),
    ],
)
def test_positions_are_read_from_csv(tmp_path, text, expected):
    (tmp_path / "at.csv").write_text(text, "utf-8")
    found = read_positions(tmp_path / "at.csv")
    assert found == {node: pytest.approx(point) for node, point in expected.items()}


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "needs a header"), ("a,1,2\n", "needs a header"), ("node,x,y\na,1,2\nb,east,3\n", "'b'.*east")],
)
def test_a_bad_positions_file_is_named(tmp_path, text, message):
    (tmp_path / "at.csv").write_text(text)
    with pytest.raises(InputError, match=rf"at\.csv.*{message}"):
        read_positions(tmp_path / "at.csv")


def test_negative_links_pull_their_ends_together_and_are_drawn_apart():
    ends = np.array([[0, 1, 2], [1, 2, 3]], np.uint32)
    figure = EdgeSet(tuple("abcd"), *ends, np.array([0.2, -0.9, 0.5])).plot()
    points = points_of(figure)
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).argmin() == 1
    assert [line.line.dash for line in sorted(figure.data[:-1], key=lambda line: line.line.width)] == [
        None,
        None,
        "dash",
    ]


def test_a_figure_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(StreamglError, match=r"need Plotly.*\[plot\]"):
        Graph.from_edges([]).plot()
