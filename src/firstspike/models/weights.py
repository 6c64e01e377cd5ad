"""The weights file: safetensors, which holds arrays and text and runs no code when it is opened."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors
import safetensors.numpy

from firstspike.calibration.polarity import SKEWS
from firstspike.errors import InputError
from firstspike.neurons import referee
from firstspike.neurons.cells import PATCH_INPUTS
from firstspike.neurons.output import PATCH_OUTPUTS
from firstspike.neurons.wiring import LARGEST_WEIGHT, Layer

if TYPE_CHECKING:
    from firstspike.neurons.ramps import Ramps

FORMAT_VERSION = 2  # format 1 has no referee, and is otherwise the same
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.safetensors"))}
_KEY, _REFEREE = "firstspike", "referee."
_PARTS = {"weights": np.int8, "bias": np.int32, "scale": np.float32}
_MOST_HALVINGS = 6  # a halo of a thousand pixels and more beyond this


def _ramps(layers: tuple[Layer, ...]) -> "Ramps":
    from firstspike.neurons.ramps import Ramps  # the published model needs no ONNX Runtime

    return Ramps(layers)


@dataclass(frozen=True, eq=False)
class Weights:
    layers: tuple[Layer, ...]
    votes: np.ndarray  # float32: log odds of a bright foreground per unit of each skew
    version: str
    foreground: str = "auto"  # the side on which they were trained, if it was only one
    referee_layers: tuple[Layer, ...] = ()

    @cached_property
    def surround(self) -> "Ramps":
        return _ramps(self.layers)

    @cached_property
    def referee(self) -> "Ramps | None":
        return _ramps(self.referee_layers) if self.referee_layers else None

    def _tensors(self) -> dict[str, np.ndarray]:
        parts = {
            f"{prefix}{index}.{part}": getattr(layer, part)
            for prefix, layers in (("", self.layers), (_REFEREE, self.referee_layers))
            for index, layer in enumerate(layers)
            for part in _PARTS
        }
        return parts | {"votes": self.votes}

    def checksum(self) -> str:
        return hashlib.sha256(b"".join(tensor.tobytes() for tensor in self._tensors().values())).hexdigest()

    def to_bytes(self) -> bytes:
        header = {
            "format": FORMAT_VERSION,
            "version": self.version,
            "foreground": self.foreground,
            "joins": [layer.joins for layer in self.layers],
            "referee": len(self.referee_layers),
            "sha256": self.checksum(),
        }
        return bytes(safetensors.numpy.save(self._tensors(), {_KEY: json.dumps(header)}))


def _check_wiring(layers: tuple[Layer, ...], width: int, outputs: int, fields: tuple[int, ...]) -> None:
    waiting = []
    for layer in layers:
        if layer.halves:
            waiting.append(width)
        neurons, inputs = len(layer.weights), width + (waiting.pop() if layer.joins else 0)
        if (
            any(getattr(layer, part).dtype != dtype for part, dtype in _PARTS.items())
            or layer.weights.shape not in [(neurons, inputs, field, field) for field in fields]
            or not layer.bias.shape == layer.scale.shape == (neurons,)
            or np.abs(layer.weights.astype(int)).max() > LARGEST_WEIGHT
            or len(waiting) > _MOST_HALVINGS
        ):
            raise ValueError("its layers do not fit together")
        width = neurons
    if waiting or width != outputs or not layers:
        raise ValueError("its last layer does not fit the output neurons")


@lru_cache(maxsize=8)
def _read(path: Path, _stamp: tuple[int, int]) -> Weights:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            if header["format"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {header['format']}, and this release reads up to {FORMAT_VERSION}: "
                    "upgrade firstspike"
                )

            def layer(name: str, joins: bool = False) -> Layer:
                return Layer(**{part: file.get_tensor(f"{name}.{part}") for part in _PARTS}, joins=joins)

            weights = Weights(
                tuple(layer(str(index), bool(joins)) for index, joins in enumerate(header["joins"])),
                file.get_tensor("votes").reshape(SKEWS),
                str(header["version"]),
                header["foreground"],
                tuple(layer(f"{_REFEREE}{index}") for index in range(header.get("referee", 0))),
            )
        if weights.checksum() != header["sha256"]:
            raise ValueError("its checksum does not match")
        if weights.foreground not in ("auto", "dark", "bright"):
            raise ValueError("its foreground is unknown")
        _check_wiring(weights.layers, PATCH_INPUTS, PATCH_OUTPUTS, (1, 2, 3))
        if weights.referee_layers:
            _check_wiring(weights.referee_layers, referee.INPUTS, 1, (1,))
    except InputError:
        raise
    except (safetensors.SafetensorError, OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not a firstspike weights file ({error})") from error
    return weights


def load(source: str | PathLike[str]) -> Weights:
    """Shipped weights by name, or a file. A file that has changed is read again."""
    path = SHIPPED.get(source, Path(source)) if isinstance(source, str) else Path(source)
    if not path.is_file():
        known = ", ".join(map(repr, SHIPPED))
        raise InputError(f"unknown weights {str(source)!r}: use {known} or the path of a weights file")
    status = path.stat()
    return _read(path.absolute(), (status.st_mtime_ns, status.st_size))
