"""Making Dask compute an array's chunks again for a later pass, where it would hold them all in between.

`dask.graph_manipulation.bind` is meant for this, but it leaves out the layers of rechunking and slicing.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import dask.array as da
from dask._task_spec import convert_legacy_graph
from dask.task_spec import Alias, DataNode, Task, TaskRef


def _again(node: Any, needs: Sequence[Hashable], *values: Any) -> Any:
    return node(dict(zip(needs, values, strict=False)))


def _nothing(*_: Any) -> None:
    """Stands between a pass and the next, so that waiting for a result does not ship it."""


class Rereader:
    def __init__(self, array: da.Array) -> None:
        nodes = convert_legacy_graph(dict(array.dask))
        work = {key: node for key, node in nodes.items() if not isinstance(node, DataNode)}
        # A shuffle between workers cannot run twice. Its chunks are held, on disk if need be.
        self._work = work if all(type(node) in (Task, Alias) for node in work.values()) else {}

    def copy(
        self, keys: Iterable[Any], after: Sequence[Any], name: tuple[Any, ...], tasks: dict[Any, Any]
    ) -> dict[Any, Any]:
        """Add to `tasks` a copy of all that `keys` need, which starts `after` others. Gives the new keys."""
        renamed: dict[Any, Any] = {}
        waiting = list(keys)
        while waiting:
            if (key := waiting.pop()) in self._work and key not in renamed:
                renamed[key] = (*name, len(renamed))
                waiting.extend(sorted(self._work[key].dependencies, key=str))
        gate = (f"{name[0]}-gate", *name[1:])
        tasks[gate] = Task(gate, _nothing, *map(TaskRef, after))
        for key, new in renamed.items():
            needs = list(self._work[key].dependencies)
            refs = [renamed.get(one, one) for one in needs] + [gate] * renamed.keys().isdisjoint(needs)
            tasks[new] = Task(new, partial(_again, self._work[key], needs), *map(TaskRef, refs))
        return renamed
