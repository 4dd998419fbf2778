"""The cluster's nodes: which are alive, what they are called, and which may be used."""

from collections import Counter
from collections.abc import Callable
from concurrent import futures
from contextlib import ExitStack
from pathlib import Path

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...errors import InputError, one_line
from .demand import Demand, Resources
from .needs import Needs, unmet

# A node that takes longer is still checked before it trains.
CHECK_SECONDS = 60


def cannot_run(error: BaseException) -> str:
    last_line = str(error).strip().rpartition("\n")[2]
    return f"cannot run evolve ({one_line(last_line)}). Give all nodes the same packages."


class Nodes:
    """All are known by Ray's ids. `left_out` says what is wrong with each that may not be used."""

    def __init__(self) -> None:
        self.alive: dict[str, Resources] = {}
        self.names: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        self._hosts: Counter[str] = Counter()
        self.refresh()

    def refresh(self) -> None:
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        self.alive = {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}
        for node in nodes:
            if node["Alive"] and node["NodeID"] not in self.names:
                self._hosts[host := node["NodeManagerHostname"]] += 1
                number = self._hosts[host]
                self.names[node["NodeID"]] = f"{host}#{number}" if number > 1 else host

    def name(self, node: str) -> str:
        if node not in self.names:
            self.refresh()
        return self.names.get(node, node[:8])

    def usable(self, demand: Demand) -> dict[str, Resources]:
        return {
            node: resources
            for node, resources in self.alive.items()
            if node not in self.left_out and demand.room_on(resources)
        }

    def selector(self) -> dict[str, str]:
        """Ray's labels for any node but those that are left out."""
        return {"ray.io/node-id": f"!in({','.join(self.left_out)})"} if self.left_out else {}

    def check(self, demand: Demand, needs: Needs, new_probe: Callable[[], Path]) -> None:
        """Refuse to start if a node that could train lacks anything."""
        task = ray.remote(num_cpus=0, max_retries=0)(unmet)
        with ExitStack() as stack:
            answers = {}
            for node in self.usable(demand):
                stack.callback((probe := new_probe()).unlink, missing_ok=True)
                there = NodeAffinitySchedulingStrategy(node, soft=False)
                answers[node] = (
                    task.options(scheduling_strategy=there).remote(needs, probe).future()
                )
            done = futures.wait(answers.values(), CHECK_SECONDS).done
        for node, answer in answers.items():
            try:
                problem = answer.result() if answer in done else None
            except RayTaskError as error:
                problem = cannot_run(error)
            except RayError:  # it has just died
                continue
            if problem:
                raise InputError(f"The node {self.name(node)} {problem}")
