"""Turn a grey image into a black and white mask with a time-to-first-spike neural network."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firstspike.api import Analysis, analyze, calibrate, segment, spike_times
    from firstspike.errors import InputError
    from firstspike.models.adaptive import Adaptive
    from firstspike.models.paper import Paper
    from firstspike.objects.measuring import label, measure
    from firstspike.scans.cleaning import clean

# ONNX Runtime sends telemetry unless this is set when it loads. Any module of ours, on a cluster's worker
# too, is imported after this one.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

__version__ = "0.3.0"
__all__ = [
    "Adaptive",
    "Analysis",
    "InputError",
    "Paper",
    "analyze",
    "calibrate",
    "clean",
    "label",
    "measure",
    "segment",
    "spike_times",
]

_HOMES = {
    "InputError": "errors",
    "clean": "scans.cleaning",
    "label": "objects.measuring",
    "measure": "objects.measuring",
}


def __getattr__(name: str) -> Any:
    """Import on first use, because Numba takes half a second that `--help` should not pay."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
