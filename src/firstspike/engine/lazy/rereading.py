"""Making Dask compute an array's chunks again for a later pass, where it would hold them all in between.

`dask.graph_manipulation.bind` is meant for this, but it leaves out the layers of rechunking and slicing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import dask.array as da
from dask._task_spec import convert_legacy_graph
from dask.task_spec import Alias, DataNode, Task, TaskRef

Key = Any
_MOST_COPIES = 4  # of a task: four groups meet at a corner


def _again(node: Any, needs: Sequence[Key], *values: Any) -> Any:
    return node(dict(zip(needs, values, strict=False)))


def _nothing(*_: Any) -> None:
    """Stands between a pass and the next, so that waiting for a result does not ship it."""


def reread(
    array: da.Array, wanted: Mapping[Key, Iterable[Key]], after: Mapping[Key, Iterable[Key]], name: str
) -> tuple[dict[Key, Task], dict[Key, dict[Key, Key]]]:
    """Give each group its own copy of the tasks behind the chunks that it wants, to start `after` others.

    Returns the new tasks, and each group's new keys. What many groups need is not copied, and so is held.
    """
    work = {
        key: node
        for key, node in convert_legacy_graph(dict(array.dask)).items()
        if not isinstance(node, DataNode)
    }
    if any(type(node) not in (Task, Alias) for node in work.values()):
        work = {}  # a shuffle between workers cannot run twice
    users, renamed = defaultdict(set), {group: dict[Key, Key]() for group in wanted}
    for group, keys in wanted.items():
        for key in keys:
            users[key].add(group)
    order = TopologicalSorter(
        {key: sorted(node.dependencies, key=str) for key, node in work.items()}
    ).static_order()
    for key in reversed(list(order)):
        if key in work and len(users[key]) <= _MOST_COPIES:
            for group in users[key]:
                renamed[group][key] = (name, *group, len(renamed[group]))
            for needed in work[key].dependencies:
                users[needed] |= users[key]
    tasks = {}
    for group, fresh in renamed.items():
        gate = (f"{name}-gate", *group)
        tasks[gate] = Task(gate, _nothing, *map(TaskRef, after[group]))
        for key, new in fresh.items():
            needs = list(work[key].dependencies)
            refs = [fresh.get(one, one) for one in needs] + [gate] * fresh.keys().isdisjoint(needs)
            tasks[new] = Task(new, partial(_again, work[key], needs), *map(TaskRef, refs))
    return tasks, renamed
