"""Parting objects by the depth that a network predicts for each plane.

Depth is 255 * (distance to the object's own edge / its largest such distance) ** 0.7. So every object has a
seed of high depth, whatever its size, and a valley lies wherever two of them touch.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from firstspike.neurons.jit import kernel
from firstspike.objects.watershed import Parting, connected, watershed

SEED_DEPTH = 127  # seeds are where depth is above this
_LEAST_DIP = 55  # between two seeds; with less, they are one ridge that wavers about SEED_DEPTH

_Z_NECK = 0.17  # two objects part where their cross-section's strength falls by this share
_Z_SMOOTHING = 2.5  # pixels; it outvotes a single plane that wrongly joins two objects
_ROUGHNESS = 1.0  # pixels that are added to a radius, so that a ragged outline is no neck
_HAZE = 0.1  # of a piece's brightest cross-section. It is added to each, so that noise in haze is no neck.
_RIM = 0.1  # the height outside the cores, where that of a core is 1
_STEPS = 1000  # of the watershed, per factor of e in height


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


def _cores(sections: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The seeds of a plane, joined by their ridge where one cross-section has several."""
    labels, seeds = sections.astype(np.float32), (depth > SEED_DEPTH) & (sections > 0)
    # No ridge may touch another section's ridge or seed.
    around = np.ones((3, 3), np.uint8)
    apart = cv2.dilate(labels, around) == labels
    apart &= cv2.erode(np.where(seeds, labels, np.float32(np.inf)), around) >= labels
    ridges = connected((depth > SEED_DEPTH - _LEAST_DIP) & (sections > 0) & apart)
    found = np.zeros(ridges.max() + 1, np.int32)
    _count_seeds(ridges.ravel(), connected(seeds).ravel(), found)
    found[0] = 0
    return np.asarray(seeds | (found < 0)[ridges])


def _heights(
    objects: np.ndarray, depth: np.ndarray, tone: np.ndarray | None, pieces: np.ndarray
) -> np.ndarray:
    """A cross-section's core gets its strength: its radius, times its brightness relative to its piece."""
    heights, tones = np.zeros(objects.shape, np.float32), np.ones(objects.shape, np.float32)
    for z, inside in enumerate(objects):
        labels = _split_plane(inside, depth[z])
        # Outside the cores, depth leads the flood to the edges. It varies too little to start an object.
        relief = _cores(labels, depth[z])[inside] + _RIM * (1 + _Z_NECK / 2 / 255 * depth[z][inside])
        sections = labels[inside]
        areas = np.bincount(sections)[sections]
        heights[z][inside] = relief * (np.sqrt(areas / np.pi) + _ROUGHNESS)
        if tone is not None:
            tones[z][inside] = np.bincount(sections, tone[z][inside])[sections] / areas
    if tone is not None:
        owners, own = pieces[objects], tones[objects].clip(1e-6)
        brightest = np.zeros(pieces.max() + 1, np.float32)
        np.maximum.at(brightest, owners, own)
        heights[objects] *= own / brightest[owners] + np.float32(_HAZE)
    return heights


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


def split_by_depth(
    objects: np.ndarray, depth: np.ndarray, spacing: Sequence[float], tone: np.ndarray | None = None
) -> np.ndarray:
    """Labels for a plane or a volume, in no order and with gaps. A piece without a seed is one object.

    In a volume, depth parts objects only within a plane, because each cross-section has its own full depth.
    So each seed is raised to the strength of its cross-section, and objects meet in a valley along Z too.
    The strength includes `tone`, the height above the background, because blur along Z can hide a neck.
    """
    if objects.ndim == 2:
        return _split_plane(objects, depth)
    pieces = connected(objects)
    height = _heights(objects, depth, tone, pieces)
    pixel = math.sqrt(spacing[1] * spacing[2])
    height = _smoothed_along_z(height, objects, _Z_SMOOTHING * min(pixel / spacing[0], 2))
    steps = np.zeros(objects.shape, np.uint16)  # on a log scale, so that dim objects part like bright ones
    steps[objects] = _STEPS * np.log1p(height[objects] * np.float32(1e6))
    return watershed(steps, pieces, Parting(0, -_STEPS * math.log1p(-_Z_NECK)))
