"""The programs in examples/ run as their first lines say, and give the right answers."""

import re
from importlib.util import find_spec

import pandas as pd
import pytest

from streamgl.simulations import Fault, Scenario, grid
from tests.support.examples import run_example

pytestmark = pytest.mark.slow


def numbers(printed):
    return [float(number) for number in re.findall(r"\d+\.\d+", printed)]


def test_the_operator_is_told_which_sensor_needs_a_technician(tmp_path):
    table = Scenario(grid(5, 5), faults=[Fault("bias", node=7, start=500, length=200, size=4)]).table(700)
    pd.DataFrame(table).add_prefix("room").to_csv(tmp_path / "readings.csv", index=False)
    raised, standing = run_example("watch_sensors", tmp_path / "readings.csv").splitlines()
    assert re.fullmatch(r"sample 5\d\d: sensor_fault room7", raised)
    assert standing == "alarm 1 still stands: room7"


def test_the_study_finds_that_a_longer_memory_is_better_and_slower():
    _, *rows = (line.split(",") for line in run_example("simulation_study").splitlines())
    (_, short_f1, short_recovery), *_, (_, long_f1, long_recovery) = (map(float, row) for row in rows)
    assert short_f1 < long_f1
    assert short_recovery < long_recovery


def test_pygsp_smooths_over_the_graph():
    before, after = numbers(run_example("to_pygsp"))
    assert after < 0.7 * before


def test_pytorch_geometric_predicts_sensors_from_their_neighbours():
    if not find_spec("torch_geometric"):
        pytest.skip("PyTorch Geometric is not installed: run `make .venv/has-torch`")
    (explained,) = numbers(run_example("to_pytorch_geometric"))
    assert explained > 0.4  # a graph of unrelated pairs explains nothing
