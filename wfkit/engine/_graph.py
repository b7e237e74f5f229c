"""Nodes, their declared exits, and the checks that a graph must pass before it runs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, NamedTuple

from wfkit._errors import InputError, listing, suggestion

END: Final = "__end__"
"""The exit that ends a run."""


class Node(NamedTuple):
    name: str
    fn: Callable[[Any], object]
    exits: tuple[str, ...]
    writes: frozenset[str] | None

    def exit_for(self, returned: object) -> str:
        """The declared exit that the node's return value names."""
        if returned is None and len(self.exits) == 1:
            return self.exits[0]
        if isinstance(returned, str) and returned in self.exits:
            return returned
        exits = listing("wk.END" if name == END else name for name in self.exits)
        raise InputError(f"It returned {returned!r:.80}, which is not among its exits: {exits}.")


def problems(nodes: Mapping[str, Node]) -> list[str]:
    """Unknown targets, unreachable nodes and nodes with no way to the end, each by name."""
    if not nodes:
        return ["It has no nodes. Add one with @flow.node()."]
    found: list[str] = []
    entrances: dict[str, list[str]] = {}
    for node in nodes.values():
        for target in node.exits:
            known = target == END or target in nodes
            # An unknown target counts as an end, so that one typo is not reported many times.
            entrances.setdefault(target if known else END, []).append(node.name)
            if not known:
                hint = suggestion(target, nodes)
                found.append(f'Node "{node.name}" exits to unknown node "{target}". {hint}')
    start = next(iter(nodes))
    reached = _reach(start, {node.name: node.exits for node in nodes.values()})
    ending = _reach(END, entrances)
    for name in nodes:
        if name not in reached:
            found.append(f'Node "{name}" is unreachable from the start, "{start}".')
        if name not in ending:
            found.append(f'Node "{name}" has no way to the end.')
    return found


def _reach(start: str, links: Mapping[str, Iterable[str]]) -> set[str]:
    seen, pending = {start}, [start]
    while pending:
        fresh = set(links.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return seen
