"""The weights file: safetensors, which holds arrays and text and runs no code when it is opened."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from firstspike.errors import InputError
from firstspike.neurons import look, objects, referee
from firstspike.neurons.cells import GREY_INPUTS, PATCH_INPUTS
from firstspike.neurons.output import GAINS, PATCH_OUTPUTS
from firstspike.neurons.wiring import LARGEST_WEIGHT, Layer, walk

if TYPE_CHECKING:
    from firstspike.neurons.onnx_backend import OnnxNetwork

FORMAT_VERSION = 3
SHIPPED = {
    name: Path(__file__).with_name("shipped") / f"{name}.safetensors"
    for name in ("pages", "objects", "document", "look")
}
_KEY = "firstspike"
_PARTS = {"weights": np.int8, "bias": np.int32, "scale": np.float32}
_MOST_HALVINGS = 6  # a halo of a thousand pixels and more beyond this


class _Slot(NamedTuple):
    """What one of a file's networks must fit."""

    inputs: int
    outputs: int
    pooled: bool = False  # its outputs are averaged, so they may be on a coarser grid than its inputs
    fields: tuple[int, ...] = (1, 2, 3)


_SLOTS = {
    "surround": _Slot(PATCH_INPUTS, PATCH_OUTPUTS),
    "referee": _Slot(referee.INPUTS, 1, fields=(1,)),
    "objects": _Slot(objects.INPUTS, objects.OUTPUTS),
    "views": _Slot(look.VIEW_INPUTS, look.VIEW_OUTPUTS, pooled=True),
    "miniature": _Slot(look.MINIATURE_INPUTS, look.MINIATURE_OUTPUTS),
}
_ROLES = ({"surround"}, {"surround", "referee"}, {"objects"}, {"views", "miniature"})

# A file names everything that its input depends on, with a version. A change to one of these needs a new
# version, and the old one must stay for the files that name it.
PAGE_INPUT = {"range": 1, "cells": 1, "colour": 1, "maps": 1, "stroke_scale": 1}
OBJECTS_INPUT = {"range": 1, "object_cells": 1, "colour": 1, "maps": 1, "object_scale": 1}
LOOK_INPUT = {"glimpse": 1}
_GREY_INPUT = {"range": 1, "cells": 1}  # that of formats 1 and 2
_KNOWN_INPUT = (PAGE_INPUT | OBJECTS_INPUT | LOOK_INPUT).items()


@dataclass(frozen=True, eq=False)
class Weights:
    networks: Mapping[str, tuple[Layer, ...]]
    input: Mapping[str, int]
    version: str
    foreground: str = "auto"  # the side on which they were trained, if it was only one
    _sessions: dict[str, OnnxNetwork] = field(default_factory=dict, init=False, repr=False)

    @property
    def kind(self) -> str | None:
        """The kind of image that they are for. Those of formats 1 and 2 were for all kinds."""
        return "objects" if "objects" in self.networks else "page" if "maps" in self.input else None

    def network(self, name: str) -> OnnxNetwork:
        from firstspike.neurons.onnx_backend import OnnxNetwork  # the published model needs no ONNX Runtime

        if name not in self._sessions:
            self._sessions[name] = OnnxNetwork(self.networks[name])
        return self._sessions[name]

    def checksum(self) -> str:
        return _checksum(_tensors(self.networks))

    def to_bytes(self) -> bytes:
        header = {
            "format": FORMAT_VERSION,
            "version": self.version,
            "foreground": self.foreground,
            "input": dict(self.input),
            "joins": {name: [layer.joins for layer in layers] for name, layers in self.networks.items()},
            "sha256": self.checksum(),
        }
        return bytes(safetensors.numpy.save(_tensors(self.networks), {_KEY: json.dumps(header)}))


def _tensors(networks: Mapping[str, tuple[Layer, ...]]) -> dict[str, np.ndarray]:
    return {
        f"{name}.{index}.{part}": getattr(layer, part)
        for name, layers in networks.items()
        for index, layer in enumerate(layers)
        for part in _PARTS
    }


def _checksum(tensors: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(tensor.tobytes() for tensor in tensors.values())).hexdigest()


def _check_wiring(layers: tuple[Layer, ...], slot: _Slot) -> None:
    def check(layer: Layer, inputs: int) -> int:
        neurons = len(layer.weights)
        if (
            any(getattr(layer, part).dtype != dtype for part, dtype in _PARTS.items())
            or layer.weights.shape not in [(neurons, inputs, side, side) for side in slot.fields]
            or not layer.bias.shape == layer.scale.shape == (neurons,)
            or np.abs(layer.weights.astype(int)).max() > LARGEST_WEIGHT
        ):
            raise ValueError("its layers do not fit together")
        return neurons

    widths = list(walk(layers, slot.inputs, check, int.__add__))
    halvings, joins = sum(layer.halves for layer in layers), sum(layer.joins for layer in layers)
    if widths[-1:] != [slot.outputs] or halvings > _MOST_HALVINGS or (joins != halvings and not slot.pooled):
        raise ValueError("its last layer does not fit the output neurons")


def _with_silent_context(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """A surround of formats 1 and 2, with weights of 0 for the inputs and the synapse that it lacked."""
    first, *middle, last = layers
    more = [(0, 0), (0, PATCH_INPUTS - GREY_INPUTS), (0, 0), (0, 0)]
    used = np.arange(len(last.bias)) % (GAINS + 1) != GAINS
    return (
        replace(first, weights=np.pad(first.weights, more)),
        *middle,
        replace(last, weights=last.weights * used[:, None, None, None], bias=last.bias * used),
    )


def _parse(file: Any, header: dict[str, Any]) -> Weights:
    old = header["format"] < 3
    joins = (
        {"surround": header["joins"], "referee": [False] * header.get("referee", 0)}
        if old
        else header["joins"]
    )

    def layer(name: str, index: int, joins: bool) -> Layer:
        prefix = "" if old and name == "surround" else f"{name}."
        return Layer(
            **{part: file.get_tensor(f"{prefix}{index}.{part}") for part in _PARTS}, joins=bool(joins)
        )

    networks = {
        name: tuple(layer(name, *each) for each in enumerate(flags))
        for name, flags in dict(joins).items()
        if flags
    }
    # The old formats also hold the weights of a vote for the side, which the first look has replaced.
    if (
        _checksum(_tensors(networks) | ({"votes": file.get_tensor("votes")} if old else {}))
        != header["sha256"]
    ):
        raise ValueError("its checksum does not match")
    if old:
        networks["surround"] = _with_silent_context(networks["surround"])
    if header["foreground"] not in ("auto", "dark", "bright") or set(networks) not in _ROLES:
        raise ValueError("its foreground or its networks are unknown")
    for name, layers in networks.items():
        _check_wiring(layers, _SLOTS[name])
    return Weights(
        networks, _GREY_INPUT if old else dict(header["input"]), str(header["version"]), header["foreground"]
    )


@lru_cache(maxsize=12)
def _read(path: Path, _stamp: tuple[int, int]) -> Weights:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            if header["format"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {header['format']}, and this release reads up to {FORMAT_VERSION}: "
                    "upgrade firstspike"
                )
            weights = _parse(file, header)
        if unknown := dict(weights.input.items() - _KNOWN_INPUT):
            raise InputError(
                f"{path} needs an input that this release cannot make ({unknown}): upgrade firstspike"
            )
    except InputError:
        raise
    except (safetensors.SafetensorError, OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not a firstspike weights file ({error})") from error
    return weights


def load(source: str | PathLike[str]) -> Weights:
    """Shipped weights by name, or a file. A file that has changed is read again."""
    path = SHIPPED.get(source, Path(source)) if isinstance(source, str) else Path(source)
    if not path.is_file():
        raise InputError(
            f"unknown weights {str(source)!r}: use 'general', 'pages', 'objects', 'document' "
            "or the path of a weights file"
        )
    status = path.stat()
    return _read(path.absolute(), (status.st_mtime_ns, status.st_size))
