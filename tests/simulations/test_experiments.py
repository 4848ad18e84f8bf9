import math

import pytest
from click.testing import CliRunner

from streamgl import simulations as sim
from streamgl.simulations.experiments import common, convergence, data, real_networks, tracking, warm_start
from streamgl.simulations.experiments.__main__ import main


@pytest.mark.parametrize("best", [1 / 32, 16])
def test_tuning_walks_either_way_to_the_best_value(best):
    assert common.tune(math.log2, lambda result: abs(result - math.log2(best)), 1)[0] == best


def test_tuned_baselines_all_converge():
    e = convergence.problem(sim.block_model([10, 10], 0.6, 0.1), 200)
    traces = convergence.baselines(e, sim.optimum(e), cap=5000)
    assert len(traces) == 5
    assert all(trace.errors[-1] <= convergence.TOL for trace in traces.values())


@pytest.mark.parametrize("title", common.online_scenarios())
@pytest.mark.slow
def test_we_stay_within_tolerance_and_far_closer_than_any_online_baseline(title):
    courses = tracking.compare(common.online_scenarios(400, seed=1)[title])
    ours = courses.pop(common.OURS)
    assert ours.errors.max() <= 1e-3
    assert min(course.mean_error for course in courses.values()) >= 25 * ours.mean_error


def test_a_warm_start_saves_iterations():
    warm, cold = warm_start.count_iterations(sim.Scenario(sim.geometric(50), n_samples=400), "fast")
    assert sum(warm) / len(warm) < sum(cold) / len(cold) / 2


def test_molene_stations_are_joined_to_their_neighbours_on_the_map(public_data):
    _, shares = real_networks.compare(data.molene(public_data), (5,))
    assert shares[common.OURS][0] >= 0.8 > shares["strongest correlations"][0] > 0.7


@pytest.mark.slow
def test_the_command_draws_a_figure(tmp_path, monkeypatch):
    scenario = sim.Scenario(sim.geometric(15), n_samples=220)
    monkeypatch.setattr(common, "online_scenarios", lambda: {"one": scenario, "other": scenario})
    result = CliRunner().invoke(main, ["warm-start", "--figures", str(tmp_path)], catch_exceptions=False)
    assert "| other | streamgl |" in result.stdout
    assert (tmp_path / "warm-start.png").read_bytes().startswith(b"\x89PNG")


def test_missing_data_is_explained(tmp_path):
    result = CliRunner().invoke(main, ["real-networks", "--data", str(tmp_path)])
    assert "needs molene/temperature.csv" in result.stderr
