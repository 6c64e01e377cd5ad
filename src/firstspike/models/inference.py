"""Running a specialist over the tiles of a block."""

from collections.abc import Collection

import numpy as np

from firstspike import tiling
from firstspike.calibration.summary import Summary
from firstspike.engine import executors
from firstspike.engine.blocks import Block
from firstspike.models.specialists import Piece, Specialist
from firstspike.neurons import output
from firstspike.pixels import frozen
from firstspike.tiling import Tile

# What a lost pixel gives.
_SILENT: dict[str, np.generic] = {
    "lead": np.uint8(0),
    "times": np.float32(np.inf),
    "depth": np.uint8(0),
    "tone": np.float16(0),
}


def piece_of(plane: Summary, tile: Tile, corner: tuple[int, ...] = (0, 0)) -> Piece:
    """`corner` is where `plane` starts in the whole image."""
    rgb = None if plane.rgb is None else plane.rgb[tile.window]
    return Piece(frozen(plane.pixels[tile.window]), rgb, tiling.moved(tile.window, corner), tile.inner[0])


def fire(
    specialist: Specialist, plane: Summary, block: Block, names: Collection[str]
) -> dict[str, np.ndarray]:
    """The named planes of a block's core. "lead" is kept as its grades, at a byte per pixel."""
    inner, corner = block.tile.inner, tuple(part.start for part in block.tile.window)
    planes: dict[str, np.ndarray] = {}

    def run(tile: Tile) -> None:
        core, (rows, columns) = tiling.moved(tile.core, [-part.start for part in inner]), tile.inner
        for name, top, values in specialist.fire(piece_of(plane, tile, corner), names):
            values = values[max(rows.start - top, 0) : rows.stop - top, columns]
            if name == "lead":
                lead, values = np.ascontiguousarray(values), np.empty(values.shape, np.uint8)
                output.grade(lead, values)
            if name not in planes:  # another thread may be first
                planes.setdefault(name, np.empty(tiling.shape_of(inner), _SILENT[name].dtype))
            planes[name][core][max(top - rows.start, 0) :][: len(values)] = values

    executors.run(run, specialist.tiles(plane.pixels.shape, inner, block.workers), block.workers)
    if plane.lost is not None:
        for name, values in planes.items():
            values[plane.lost[inner]] = _SILENT[name]
    return planes
