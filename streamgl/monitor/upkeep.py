"""What is done between runs of samples: fitting again, and starting anew after a change."""

import numpy as np

from streamgl.arrays import Ints
from streamgl.inputs.pairs import NamePairs
from streamgl.inputs.tables import Nodes
from streamgl.learner import GraphLearner
from streamgl.model.screen import OpenPairs
from streamgl.monitor import records
from streamgl.monitor.constants import CLIP, FEW, FEWEST_ROWS, MEMORY, REFIT, ROWS, SOME, WARM_UP
from streamgl.monitor.evidence import alarm_levels
from streamgl.monitor.fitting import fit
from streamgl.monitor.records import COUNTER, PLAIN
from streamgl.monitor.watch import Watch
from streamgl.preprocess.rules import WILD

_SCREENED_NODES = 3000  # with more, comparing every pair takes too long, and the graph gives the neighbours
_MOST_RETIRED = 10_000  # names kept of the sensors that retired under an alarm


def refit(watch: Watch, learner: GraphLearner) -> None:
    """Fit the groups to the history, set the alarm levels, and say when to do so again."""
    _take_findings(watch, learner)
    sensors, network, history = watch.sensors, watch.network, watch.history
    now = network["n_samples"]
    elapsed = now - network["fitted_at"]
    is_outlasted = now - network["calm_at"] > CLIP * min(network["calm_at"], 2 * MEMORY)
    network["frozen"] = network["anomaly"] > 0 or (FEW * network["n_unusual"] > elapsed and not is_outlasted)
    if not network["frozen"]:
        watch.calm, network["calm_at"] = watch.groups, now
    elif watch.calm is watch.groups:
        watch.calm = records.copied(watch.groups)
    if is_outlasted and not network["anomaly"]:
        network["usual_score"][0] = np.log(network["score"] + 1e-3)

    if (sensors["n_fresh"] >= FEWEST_ROWS).any() or now >= network["screen_due"]:
        watch.neighbors, network["screen_due"] = None, now + min(network["age"] / 2, MEMORY)
    # Single sensors are judged by an incident's rows too while it lasts, or all would be accused.
    rows = _rows_of_anomaly(watch) if network["anomaly"] else history.normal_rows()
    if len(rows) >= FEWEST_ROWS:
        pairs = _open_pairs(watch, learner) if watch.neighbors is None else None
        watch.neighbors = fit(watch.groups, history, rows, sensors["fault"] > 0, watch.neighbors, pairs)

    watch.tallies *= np.exp(-elapsed / MEMORY)
    network["levels"] = alarm_levels(watch.tallies)
    weights = np.minimum(sensors["age"], WARM_UP) * (sensors["fault"] == 0)
    if weights.any():
        network["usual_evidence"] = weights @ sensors["usual_evidence"] / weights.sum()
    interval = min(max(REFIT * network["age"], FEWEST_ROWS), ROWS)
    network["fitted_at"], network["fit_due"] = now, now + interval
    network["fit_allowed"] = now + min(max(interval / FEW, FEWEST_ROWS), WARM_UP) - 1
    sensors["n_fresh"] = network["n_unusual"] = 0


def begin_anew(watch: Watch, keep: float) -> None:
    """Keep only so many samples' worth of what was normal."""
    sensors, network = watch.sensors, watch.network
    healthy = sensors["fault"] == 0
    watch.history.keep_latest(int(keep))
    watch.groups[healthy] = records.NEW_GROUP
    sensors["age"][healthy] = np.minimum(sensors["age"][healthy], keep)
    sensors["evidence"][healthy] = sensors["suspect"] = watch.trends[:] = 0
    network["age"] = min(network["age"], keep)
    network["screen_due"] = network["news"] = network["n_changes"] = 0
    accept_network(watch)


def accept_network(watch: Watch) -> None:
    """Take the network as it now is for normal."""
    if has_jumped(watch):
        watch.history.keep_latest(len(_rows_of_anomaly(watch)))
    watch.history.incident[:] = False
    for name in "anomaly", "streak", "n_unusual", "calm_age", "fit_due", "screen_due":
        watch.network[name] = 0


def has_jumped(watch: Watch) -> bool:
    """Whether an anomaly stands that took most sensors to another level."""
    return bool(watch.network["anomaly"]) and len(_rows_of_anomaly(watch)) < watch.history.n_rows


def retire(watch: Watch, learner: GraphLearner) -> Nodes:
    """Let go of the silent sensors that the learner has retired. Gives those whose alarms are dropped too."""
    learned, sensors = set(learner.nodes), watch.sensors
    is_idle = (sensors["silent"] > 0) | (np.isnan(sensors["reading"]) & (sensors["fault"] == 0))
    gone = {
        watch.nodes[i]: sensors["silent"][i] for i in np.flatnonzero(is_idle) if watch.nodes[i] not in learned
    }
    if not gone:
        return ()
    watch.arrange(tuple(node for node in watch.nodes if node not in gone))
    retired = [*watch.retired, *(node for node, is_silent in gone.items() if is_silent)]
    watch.retired = dict.fromkeys(retired[-_MOST_RETIRED:])
    return tuple(retired[:-_MOST_RETIRED])


def _rows_of_anomaly(watch: Watch) -> Ints:
    """The rows by which to judge the network as it is under the anomaly that stands."""
    return watch.history.rows_in_line_with(watch.network["n_samples"] - watch.network["anomaly"] - SOME)


def _take_findings(watch: Watch, learner: GraphLearner) -> None:
    """Read counters and markers as the learner does, and clear what they left while nothing could be judged.

    A marker that only a mature sensor begins to send is a fault, and stays a reading here.
    """
    position = {node: i for i, node in enumerate(learner.nodes)}
    places = np.array([position.get(node, -1) for node in watch.nodes], np.int64)
    sensors, history, is_young = watch.sensors, watch.history, watch.sensors["age"] < WARM_UP
    is_free = np.array([watch.kind_of(node) is None for node in watch.nodes], bool) & (places >= 0)
    is_counter = np.append(learner.is_counter, False)[places]
    changed = np.where(
        sensors["kind"] == COUNTER, ~is_counter, is_counter & (sensors["n_moves"] < 4 * WARM_UP)
    )
    for i in np.flatnonzero(changed & is_free).tolist():
        sensors["kind"][i] = COUNTER if is_counter[i] else PLAIN
        watch.relearn(i)
    young = {watch.nodes[i]: i for i in np.flatnonzero(is_young & (places >= 0)).tolist()}
    for node, marker in learner.markers_found if young else ():
        if node in young and marker not in (known := sensors["markers"][young[node]]) and np.isnan(known[-1]):
            watch.relearn(young[node])
            known[np.isnan(known).argmax()] = marker
    columns = np.array([i for i in young.values() if sensors["kind"][i] == PLAIN], np.int64)
    values = history.values[: history.n_rows, columns]
    is_wild = np.abs(values - learner.center[places[columns]]) > WILD * learner.scale[places[columns]]
    is_wild &= (values != 0) & (is_wild.sum(axis=0) < FEWEST_ROWS / 4)
    for column in np.flatnonzero(is_wild.any(axis=0)).tolist():
        history.erase(columns[column], np.flatnonzero(is_wild[:, column]))


def _open_pairs(watch: Watch, learner: GraphLearner) -> OpenPairs:
    allowed = learner.allowed
    if allowed is None and len(watch.nodes) > _SCREENED_NODES:
        allowed = NamePairs(learner.nodes, np.column_stack(learner.graph.edge_arrays[:2]))
    return OpenPairs.among(watch.nodes, allowed, learner.forbidden)
