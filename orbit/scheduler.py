"""Which task is next: of the ready ones the riskiest, so that a doomed build fails early and cheaply."""

from collections.abc import Collection

import networkx as nx

from orbit.planner.plan import Plan


class Scheduler:
    def __init__(self, plan: Plan) -> None:
        self._graph = plan.graph
        ranked = sorted(plan.tasks.values(), key=lambda task: -task.risk.score)  # ties keep the spec's order
        self._rank = {task.path: rank for rank, task in enumerate(ranked)}

    def ready(self, wanted: Collection[str], unfinished: Collection[str]) -> list[str]:
        """Those of `wanted` that wait for nothing in `unfinished`, the riskiest first."""
        free = (path for path in wanted if not any(need in unfinished for need in self._graph.pred[path]))
        return sorted(free, key=self._rank.__getitem__)

    def order(self) -> list[str]:
        """The order of a build in which nothing fails."""
        return list(nx.lexicographical_topological_sort(self._graph, key=self._rank.__getitem__))
