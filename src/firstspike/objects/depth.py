"""Parting objects by the depth that a network predicts for each plane.

Depth is 255 * (distance to the object's own edge / its largest such distance) ** 0.7. So every object has a
seed of high depth, whatever its size, and a valley lies wherever two of them touch.
"""

import math
from collections.abc import Sequence

import numpy as np

from firstspike.neurons.jit import kernel
from firstspike.objects.watershed import Parting, connected, watershed

SEED_DEPTH = 127  # seeds are where depth is above this
_LEAST_DIP = 25  # between two seeds; with less, they are one ridge that wavers about SEED_DEPTH

# Along Z, two objects part where the cross-section's radius falls by this share, and by this many pixels.
_Z_NECK, _LEAST_Z_NECK = 0.15, 1.0
_Z_SMOOTHING = 2.2  # pixels; it outvotes a single plane that wrongly joins two objects
_STEPS = 64  # per pixel of radius
_LARGEST_RADIUS = 1000  # pixels, so that the steps fit in 16 bits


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
        parts = watershed(depth, pieces * clumps, Parting(0, _LEAST_DIP, SEED_DEPTH, SEED_DEPTH))
        np.add(parts, found.size, out=pieces, where=clumps)
    return pieces


def _radii(objects: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """In the seeds of a plane, the radius of a disc as large as their cross-section, and elsewhere 0."""
    sections = _split_plane(objects, depth)
    radii = np.sqrt(np.bincount(sections[objects], minlength=1) / np.pi).clip(max=_LARGEST_RADIUS)
    return np.asarray(radii.astype(np.float32).take(sections) * (depth > SEED_DEPTH))


def _smoothed_along_z(values: np.ndarray, objects: np.ndarray, sigma: float) -> np.ndarray:
    """Diffusion that stops at the background, so that no object is changed by one that it does not touch."""
    rounds = math.ceil(2 * sigma**2)
    rate = np.float32(sigma**2 / 2 / rounds)
    for _ in range(rounds):
        flow = rate * values
        values -= 2 * flow
        values[1:] += flow[:-1]
        values[:-1] += flow[1:]
        values *= objects
    return values


def split_by_depth(objects: np.ndarray, depth: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Labels for a plane or a volume, in no order and with gaps. A piece without a seed is one object.

    In a volume, depth parts objects only within a plane, because each cross-section has its own full depth.
    So each seed is raised to the radius of its cross-section. Objects then meet in a valley along Z too.
    """
    if objects.ndim == 2:
        return _split_plane(objects, depth)
    radii = np.stack([_radii(*plane) for plane in zip(objects, depth, strict=True)])
    pixel = math.sqrt(spacing[1] * spacing[2])
    radii = _smoothed_along_z(radii, objects, _Z_SMOOTHING * min(pixel / spacing[0], 2))
    # Depth adds under a pixel, which starts no object but leads the flood from the seeds to the edges.
    height = (radii * _STEPS).astype(np.uint16) + depth // (256 // _STEPS)
    return watershed(height, connected(objects), Parting(_Z_NECK, _LEAST_Z_NECK * _STEPS))
