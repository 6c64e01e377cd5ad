"""Objects that have the tone of their ground, and show only by their edges."""

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import any_of, blur, clouds, maybe, spread, step, warped, waves
from firstspike.training.scenes.layouts import blobs, crowd, lattice, scatter
from firstspike.training.scenes.lighting import exposed, per_object, profile
from firstspike.training.scenes.scene import Scene


def bubbles(rng: Generator) -> Scene:
    """Droplets or unstained cells in transmitted light: a dark wall, a clear middle, and often a halo."""
    radius = spread(rng, 7, 30)
    labels = scatter(rng, blobs(rng), radius, any_of(rng, [0.0, 0.05, 0.15]), spread(rng, 0.05, 0.5))
    distance, depth = profile(labels)
    wall = (
        step(rng.uniform(0.15, 0.6) - depth, 0.07)
        if maybe(rng, 0.6)
        else step(spread(rng, 2, 5) - distance, 0.7)
    )
    middle = rng.uniform(-0.4, 0.2) + spread(rng, 0.01, 0.2) * clouds(rng, radius / 2)
    light = per_object(rng, labels, 0.7) * (wall + (1 - wall) * middle)
    halo = blur((labels > 0).astype(np.float32), spread(rng, 1.5, 4)) * (labels == 0)
    light -= rng.uniform(0.3, 2) * maybe(rng, 0.5) * halo
    return exposed(rng, blur(light, spread(rng, 0.5, 1.5)), labels, 0.6, radius, 0.1)


def reliefs(rng: Generator) -> Scene:
    """Cells in interference contrast, or bumps in a low light: bright on one side and dark on the other."""
    radius = spread(rng, 7, 30)
    labels = scatter(rng, blobs(rng), radius, any_of(rng, [0.0, 0.1]), spread(rng, 0.05, 0.3))
    height = per_object(rng, labels, 0.6) * (1 - np.exp(-profile(labels)[1] * spread(rng, 1.5, 8)))
    height *= 1 + spread(rng, 0.01, 0.12) * clouds(rng, radius / 2)
    angle, (down, across) = rng.uniform(0, 7), np.gradient(blur(height, spread(rng, 0.8, 2)))
    slope = down * np.sin(angle) + across * np.cos(angle)
    return exposed(rng, slope / (np.abs(slope).max() + 1e-6), labels, 0.4, radius, 0.5)


def grains(rng: Generator) -> Scene:
    """An etched metal or stained membranes: even grains that fill the field, with lines between them."""
    radius = spread(rng, 9, 40)
    labels = crowd(lattice(rng, radius, 1, 0, rng.uniform(0.15, 0.5), islands=0), 9 * radius)
    labels = warped(rng, labels, spread(rng, 0.5, radius), 4 * radius, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    width = spread(rng, 0.8, 1.5 + radius / 7)
    lines = np.exp(-np.square((profile(labels)[0] - 0.5) / width))
    etched = np.exp(rng.uniform(0, 0.45) * waves(rng, radius)) * rng.uniform(0.5, 1)
    light = per_object(rng, labels, rng.uniform(0.6, 0.97)) ** rng.uniform(0.1, 1) - lines * etched
    light += spread(rng, 0.005, 0.08) * clouds(rng, spread(rng, 2, 20))
    return exposed(
        rng, blur(light, spread(rng, 0.4, 0.8 + width / 2)), labels * (lines < 0.4), 0.3, radius, 0.7
    )
