"""Compiles the kernels once, which each process of a test run would otherwise do for itself."""

from itertools import pairwise

from streamgl import GraphLearner, Monitor, fill_with_errors, learn_graph, learn_links
from tests.support.signals import smooth, with_gaps

if __name__ == "__main__":
    table = with_gaps(smooth(20, 300))
    for parameters in ({}, {"window": 50}, {"allowed": list(pairwise(range(20)))}):
        list(GraphLearner(**parameters).track(table))
    Monitor().learn_many(table)
    for whole in (learn_graph, learn_links, fill_with_errors):
        whole(table)
