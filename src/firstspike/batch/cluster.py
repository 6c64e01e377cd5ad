"""Joining an existing Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from importlib.util import find_spec

from firstspike.engine.executors import Executor
from firstspike.errors import InputError, missing_extra

_PATIENCE = 10  # seconds to reach the scheduler
_LEAST_THREADS = 4  # a cluster that grows on demand must see some demand


@contextmanager
def connected(address: str, tell: Callable[[str], None]) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise missing_extra("dask", "--scheduler")
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters becomes an error here
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False, name="firstspike")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r} ({error})") from None
    with client:
        ours = metadata.version("firstspike")
        for worker, theirs in client.run(metadata.version, "firstspike", on_error="return").items():
            if theirs != ours and not isinstance(theirs, OSError):  # the scheduler copes with a lost worker
                found = f"firstspike {theirs}" if isinstance(theirs, str) else "no firstspike"
                raise InputError(
                    f"the worker {worker} has {found}. Install firstspike {ours} on every worker"
                )
        if not (threads := sum(client.nthreads().values())):
            tell(f"Waiting for workers to join {address}.")
        yield Executor(max(threads, _LEAST_THREADS), client.get_executor(pure=False))
