"""Nodes, their declared exits, and the checks that a graph must pass before it runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Final

from wfkit._errors import listing, suggestion
from wfkit.engine.runtime._signals import UndeclaredExit

END: Final = "__end__"
"""The exit that ends a run, or one of its parallel branches."""

Arrived = tuple[tuple[str, str], ...]
"""Each node that waits for others, with one of them that has finished."""


@dataclass(frozen=True, slots=True)
class Node:
    """A function of the workflow, with all that `flow.node` declared about it."""

    name: str
    fn: Callable[[Any], object]
    exits: tuple[str, ...]
    writes: frozenset[str] | None
    after: tuple[str, ...] | None = None
    optional: bool = False
    on_error: str | None = None
    retries: int = 0
    timeout: float | None = None

    def undeclared(self, returned: object) -> UndeclaredExit:
        exits = listing("wk.END" if name == END else name for name in self.exits)
        hint = " To change the state, write to ctx.state." if isinstance(returned, Mapping) else ""
        return UndeclaredExit(
            f"It returned {returned!r:.80}, which is not among its exits: {exits}.{hint}"
        )


class Graph:
    """Which nodes run first, and which after which."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self.nodes, self.names = dict(nodes), tuple(nodes)
        self.start = tuple(n for i, n in enumerate(nodes) if i == 0 or nodes[n].after == ())
        self.followers: dict[str, tuple[str, ...]] = dict.fromkeys(nodes, ())
        for node in nodes.values():
            for earlier in node.after or ():
                self.followers[earlier] = (*self.followers.get(earlier, ()), node.name)

    def targets(self, name: str, *exits: str) -> tuple[str, ...]:
        """Where a node leads when it takes these exits. It is no end if others come after it."""
        if followers := self.followers[name]:
            return tuple(dict.fromkeys([*(x for x in exits if x != END), *followers]))
        return exits

    def targets_after(self, name: str, returned: object) -> tuple[str, ...]:
        """Where a node leads after it has returned this. With one exit, it may return None."""
        try:
            return self._targets[name][returned]
        except (KeyError, TypeError):
            raise self.nodes[name].undeclared(returned) from None

    @cached_property
    def _targets(self) -> dict[str, dict[object, tuple[str, ...]]]:
        table: dict[str, dict[object, tuple[str, ...]]] = {}
        for name, node in self.nodes.items():
            table[name] = {exit_: self.targets(name, exit_) for exit_ in node.exits}
            if len(node.exits) == 1:
                table[name][None] = table[name][node.exits[0]]
        return table

    def links(self) -> dict[str, tuple[str, ...]]:
        """Every edge of any kind, by the node that it leaves."""
        return {
            name: tuple(dict.fromkeys([*self.targets(name, *n.exits), *filter(None, [n.on_error])]))
            for name, n in self.nodes.items()
        }

    def next_step(
        self, taken: Mapping[str, tuple[str, ...]], arrived: Arrived
    ) -> tuple[tuple[str, ...], Arrived]:
        """The nodes that are ready once each node of `taken` has led to its targets."""
        ready: list[str] = []
        for source, targets in taken.items():
            for target in targets:
                if target == END:
                    continue
                needed = self.nodes[target].after
                if needed and source in needed:
                    arrived += ((target, source),)
                    if any((target, name) not in arrived for name in needed):
                        continue
                    arrived = tuple(pair for pair in arrived if pair[0] != target)
                ready.append(target)
        if len(ready) > 1:
            ready = sorted(set(ready), key=self.names.index)
        return tuple(ready), arrived

    def problems(self) -> list[tuple[str, str]]:
        """Each fault, after the name of the node that has it."""
        if not self.nodes:
            return [("", "It has no nodes. Add one with @flow.node().")]
        found = [
            (n.name, f'Node "{n.name}" {f}') for n in self.nodes.values() for f in self._faults(n)
        ]
        try:
            TopologicalSorter({n.name: n.after or () for n in self.nodes.values()}).prepare()
        except CycleError as error:
            cycle = " → ".join(f'"{name}"' for name in error.args[1])
            return [*found, (error.args[1][0], f"Nodes wait for each other in a cycle: {cycle}.")]
        links, entrances = self.links(), dict[str, list[str]]()
        for name, targets in links.items():
            for target in targets:
                # An unknown target counts as an end, so that one typo is not reported many times.
                entrances.setdefault(target if target in links else END, []).append(name)
        misspelt = (name for name in self.followers if name not in links)
        reached = _reach([*self.start, *misspelt], {**self.followers, **links})
        ending = _reach([END], entrances)
        for name in self.nodes:
            if name not in reached:
                hint = " To start it as well, give it after=[]." if self.followers[name] else ""
                start = f'the start, "{self.start[0]}".{hint}'
                found.append((name, f'Node "{name}" is unreachable from {start}'))
            if name not in ending:
                found.append((name, f'Node "{name}" has no way to the end.'))
        return found

    def _faults(self, node: Node) -> Iterator[str]:
        for target in filter(None, (*node.exits, node.on_error)):
            if target != END and target not in self.nodes:
                how = "exits" if target in node.exits else "falls back"
                yield f'{how} to unknown node "{target}". {suggestion(target, self.nodes)}'
        for earlier in node.after or ():
            if earlier not in self.nodes:
                yield f'comes after unknown node "{earlier}". {suggestion(earlier, self.nodes)}'
            elif len(self.nodes[earlier].exits) > 1:
                yield f'comes after "{earlier}", which picks among exits. Make it one of those.'
        if node.after and node.name == self.start[0]:
            yield "is the start, so it cannot come after another. Declare that one first."
        if node.optional and (node.on_error or len(node.exits) > 1):
            yield "is optional, so it needs exactly one way on. Use on_error alone instead."


def _reach(starts: Iterable[str], links: Mapping[str, Iterable[str]]) -> set[str]:
    pending = list(starts)
    seen = set(pending)
    while pending:
        fresh = set(links.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return seen
