"""How wide labelled objects are."""

import cv2
import numpy as np


def edges_of(labels: np.ndarray) -> np.ndarray:
    """The pixels that have a neighbour with another label."""
    edges = np.zeros(labels.shape, bool)
    down, across = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    edges[1:] |= down
    edges[:-1] |= down
    edges[:, 1:] |= across
    edges[:, :-1] |= across
    return edges


def distances(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each pixel is from its own object's edge, and the largest such distance per label."""
    inner = ((labels > 0) & ~edges_of(labels)).view(np.uint8)
    distance = np.minimum(cv2.distanceTransform(inner, cv2.DIST_L2, 5), max(labels.shape)) + np.float32(0.5)
    largest = np.full(int(labels.max()) + 1, 0.5, np.float32)
    np.maximum.at(largest, labels.ravel(), distance.ravel())
    return distance, largest


def diameters(labels: np.ndarray) -> np.ndarray:
    """That of each object, in rising order.

    A long object counts as 1.5 times its width at most, because its width decides the scale that parts it.
    """
    areas = np.bincount(labels.ravel())[1:]
    return np.sort(np.minimum(np.sqrt(areas * 4 / np.pi), 3 * distances(labels)[1][1:])[areas > 0])


def usual(diameters: np.ndarray) -> float:
    """The median when each object weighs as its diameter, so that specks have little say."""
    return float(diameters[np.searchsorted(np.cumsum(diameters), diameters.sum() / 2)])
