"""Parting objects by the depth that a network predicts.

Depth is 255 * (distance to the object's own edge / its largest such distance) ** 0.7. So every object has a
seed of high depth, whatever its size, and a valley lies wherever two of them touch.
"""

import numpy as np

from firstspike.neurons.jit import kernel
from firstspike.shapes.watershed import Parting, connected, watershed

SEED_DEPTH = 127  # seeds are where depth is above this
_LEAST_DIP = 55  # between two seeds; with less, they are one ridge that wavers about SEED_DEPTH
_PARTING = Parting(0, _LEAST_DIP, SEED_DEPTH, SEED_DEPTH)


@kernel
def _count_seeds(pieces: np.ndarray, seeds: np.ndarray, found: np.ndarray) -> None:
    """For each piece, the label of its only seed, 0 if it has none, or -1 if it has several."""
    for place in range(seeds.size):
        if seeds[place] and found[pieces[place]] != seeds[place]:
            found[pieces[place]] = -1 if found[pieces[place]] else seeds[place]


def _split_plane(objects: np.ndarray, depth: np.ndarray) -> np.ndarray:
    pieces = connected(objects)
    found = np.zeros(pieces.max() + 1, np.int32)
    _count_seeds(pieces.ravel(), connected((depth > SEED_DEPTH) & objects).ravel(), found)
    if found.min() < 0:
        clumps = (found < 0).take(pieces)
        parts = watershed(depth, pieces * clumps, _PARTING)
        np.add(parts, found.size, out=pieces, where=clumps)
    return pieces


def split_by_depth(objects: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Labels for a plane or a volume, in no order and with gaps. A piece without a seed is one object.

    A volume's depth is that of `side_views`, where 0 marks haze, which gets no label.
    """
    if objects.ndim == 2:
        return _split_plane(objects, depth)
    return watershed(depth, connected(objects & (depth > 0)), _PARTING)
