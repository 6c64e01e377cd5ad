"""Convex hulls of all labelled objects in a plane: their areas and Feret diameters.

As in scikit-image, a pixel reaches to the midpoints of its four sides, and a hull holds the pixels whose
centres lie in it or on it. Coordinates are doubled, so that all of this is exact in integers. Only the left
side of a hull is ever traced: the right side is the left side of the mirror image.
"""

import numpy as np

from firstspike.neurons.jit import kernel

_NO_PIXEL = 1 << 40  # in a row that a disconnected object skips


@kernel
def _find_row_ends(labels: np.ndarray, row_zero: np.ndarray, ends: np.ndarray) -> None:
    """The first column of each row of each object, and minus the last."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                row = row_zero[labels[y, x]] + y
                ends[0, row] = min(ends[0, row], x)
                ends[1, row] = -x


@kernel
def _trace_left(starts: np.ndarray, corners: np.ndarray) -> int:
    """Andrew's monotone chain, from the top down. Gives the number of corners."""
    count = 0
    for y in range(-1, 2 * starts.size):
        if y % 2:  # between two rows
            x = 2 * min(starts[max(y // 2, 0)], starts[min(y // 2 + 1, starts.size - 1)])
        else:
            x = 2 * starts[y // 2] - 1
        if x >= _NO_PIXEL:
            continue
        while count > 1:
            y0, x0 = corners[count - 2, 0], corners[count - 2, 1]
            if (corners[count - 1, 1] - x0) * (y - y0) < (x - x0) * (corners[count - 1, 0] - y0):
                break
            count -= 1
        corners[count, 0], corners[count, 1] = y, x
        count += 1
    return count


@kernel
def _fill_left(corners: np.ndarray, starts: np.ndarray) -> None:
    """Move the start of each row out to the first pixel of the hull."""
    edge = 0
    for row in range(starts.size):
        while corners[edge + 1, 0] < 2 * row:
            edge += 1
        y0, x0 = corners[edge, 0], corners[edge, 1]
        down, across = corners[edge + 1, 0] - y0, corners[edge + 1, 1] - x0
        starts[row] = -(-(x0 * down + across * (2 * row - y0)) // (2 * down))


@kernel
def _calipers(corners: np.ndarray, height: float, width: float) -> tuple[float, float]:
    """The greatest and least width of a convex polygon. The least lies across one of its sides."""
    longest, narrowest = 0.0, np.inf
    for one in range(len(corners)):
        side_y = (corners[one - 1, 0] - corners[one, 0]) * height
        side_x = (corners[one - 1, 1] - corners[one, 1]) * width
        across = 0.0
        for other in range(len(corners)):
            y, x = (
                (corners[other, 0] - corners[one, 0]) * height,
                (corners[other, 1] - corners[one, 1]) * width,
            )
            longest, across = max(longest, y * y + x * x), max(across, abs(y * side_x - x * side_y))
        if side_y or side_x:
            narrowest = min(narrowest, across / np.hypot(side_y, side_x))
    return np.sqrt(longest), narrowest


@kernel
def _outline(left: np.ndarray, right: np.ndarray, side: np.ndarray, corners: np.ndarray) -> np.ndarray:
    down, up = _trace_left(left, corners), _trace_left(right, side)
    for at in range(up):
        corners[down + at, 0], corners[down + at, 1] = side[up - 1 - at, 0], -side[up - 1 - at, 1]
    return corners[: down + up]


@kernel
def _measure(
    ends: np.ndarray,
    bounds: np.ndarray,
    scratch: np.ndarray,
    spacings: np.ndarray,
    areas: np.ndarray,
    ferets: np.ndarray,
) -> None:
    side, corners = scratch[0], scratch[1]
    for one in range(areas.size):
        left, right = ends[0, bounds[one] : bounds[one + 1]], ends[1, bounds[one] : bounds[one + 1]]
        outline = _outline(left, right, side, corners)
        for unit in range(len(spacings)):
            ferets[unit, 1, one] = _calipers(outline, spacings[unit, 0] / 2, spacings[unit, 1] / 2)[1]
        for starts in left, right:
            _trace_left(starts, side)
            _fill_left(side, starts)
        for row in range(left.size):
            areas[one] += max(1 - left[row] - right[row], 0)
            if left[row] > -right[row]:  # a thin hull can pass between the centres of a row
                left[row] = right[row] = _NO_PIXEL
        outline = _outline(left, right, side, corners)  # scikit-image measures the hull's pixels
        for unit in range(len(spacings)):
            ferets[unit, 0, one] = _calipers(outline, spacings[unit, 0] / 2, spacings[unit, 1] / 2)[0]


def hulls(
    labels: np.ndarray, numbers: np.ndarray, tops: np.ndarray, bottoms: np.ndarray, spacings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels in each hull, and for each of `spacings` the largest and the smallest Feret diameters.

    `numbers` are all the labels that occur, and `tops` and `bottoms` their first and last rows.
    """
    areas, ferets = np.zeros(numbers.size, np.int64), np.empty((len(spacings), 2, numbers.size))
    if numbers.size:
        bounds = np.append(0, np.cumsum(bottoms - tops + 1))
        row_zero, ends = np.zeros(numbers[-1] + 1, np.int64), np.full((2, bounds[-1]), _NO_PIXEL)
        row_zero[numbers] = bounds[:-1] - tops
        _find_row_ends(labels, row_zero, ends)
        scratch = np.empty((2, 4 * np.diff(bounds).max() + 2, 2), np.int64)
        _measure(ends, bounds, scratch, spacings, areas, ferets)
    return areas, ferets
