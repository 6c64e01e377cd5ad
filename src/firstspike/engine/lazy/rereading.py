"""Making Dask compute an array's chunks again for a later pass, where it would hold them all in between.

`dask.graph_manipulation.bind` is meant for this, but it leaves out the layers of rechunking and slicing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import dask.array as da
from dask.core import get, get_dependencies, istask
from dask.task_spec import Alias, DataNode, GraphNode, Task, TaskRef

Key = Any
_MOST_COPIES = 4  # of a task: four groups meet at a corner


def _again(key: Key, node: Any, needs: Sequence[Key], *values: Any) -> Any:
    """Run one node, which may also be a tuple in Dask's older form, on the values of the keys it needs."""
    given = {need: DataNode(need, value) for need, value in zip(needs, values, strict=False)}
    return get(given | {key: node}, [key])[0]


def _nothing(*_: Any) -> None:
    """Stands between a pass and the next, so that waiting for a result does not ship it."""


def reread(
    array: da.Array, wanted: Mapping[Key, Iterable[Key]], after: Mapping[Key, Iterable[Key]], name: str
) -> tuple[dict[Key, Task], dict[Key, dict[Key, Key]]]:
    """Give each group its own copy of the tasks behind the chunks that it wants, to start `after` others.

    Returns the new tasks, and each group's new keys. What many groups need is not copied, and so is held.
    """
    graph = dict(array.dask)
    work: dict[Key, list[Key]] = {}  # what each task needs; stored chunks are no work
    for key, node in graph.items():
        needed = node.dependencies if isinstance(node, GraphNode) else get_dependencies(graph, key)
        if (needed or istask(node)) and key not in needed:  # a persisted chunk refers to itself
            work[key] = sorted(needed, key=str)
    if any(isinstance(graph[key], GraphNode) and type(graph[key]) not in (Task, Alias) for key in work):
        work = {}  # a shuffle between workers cannot run twice
    users, renamed = defaultdict(set), {group: dict[Key, Key]() for group in wanted}
    for group, keys in wanted.items():
        for key in keys:
            users[key].add(group)
    for key in reversed(list(TopologicalSorter(work).static_order())):
        if key in work and len(users[key]) <= _MOST_COPIES:
            for group in users[key]:
                renamed[group][key] = (name, *group, len(renamed[group]))
            for need in work[key]:
                users[need] |= users[key]
    tasks = {}
    for group, fresh in renamed.items():
        gate = (f"{name}-gate", *group)
        tasks[gate] = Task(gate, _nothing, *map(TaskRef, after[group]))
        for key, new in fresh.items():
            needs = work[key]
            refs: list[Key] = [fresh.get(one, one) for one in needs] + [gate] * fresh.keys().isdisjoint(needs)
            tasks[new] = Task(new, partial(_again, key, graph[key], needs), *map(TaskRef, refs))
    return tasks, renamed
