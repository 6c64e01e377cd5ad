"""Rules that pick a deadline from a histogram of spike times.

Each takes the counts of the neurons that fired, over at least two occupied bins, and the number that
stayed silent. It returns the last bin that comes out black.
"""

import numpy as np


def _classes(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each cut after an occupied bin but the last: the bin, the early share, and both mean bins."""
    bins = np.flatnonzero(counts)
    shares = counts[bins] / counts.sum()
    early, moment = np.cumsum(shares)[:-1], np.cumsum(shares * bins)
    return bins[:-1], early, moment[:-1] / early, (moment[-1] - moment[:-1]) / (1 - early)


def entropy(counts: np.ndarray, silent: int) -> int:
    """The mask's Shannon entropy is highest when it is nearest to half black."""
    return int(np.argmin(np.abs(2 * np.cumsum(counts) - (counts.sum() + silent))))


def otsu(counts: np.ndarray, silent: int) -> int:
    """The greatest variance between early and late spikes."""
    bins, early, early_mean, late_mean = _classes(counts)
    return int(bins[np.argmax(early * (1 - early) * (late_mean - early_mean) ** 2)])


def li(counts: np.ndarray, silent: int) -> int:
    """Li and Tam's iteration towards the least cross-entropy, from the mean, timed from the first spike."""
    bins, _, early_mean, late_mean = _classes(counts)
    first = bins[0]
    cut, seen = float(np.average(np.arange(counts.size), weights=counts)), set()
    while (index := int(np.searchsorted(bins, cut, "right")) - 1) not in seen:
        seen.add(index)
        early, late = early_mean[index] - first, late_mean[index] - first
        if index > 0:
            cut = first + (late - early) / np.log(late / early)
    return int(cut)


RULES = {"entropy": entropy, "otsu": otsu, "li": li}
BINS = 255 * 16  # every 8-bit grey value ends a bin, and deeper images get 16 times finer steps


def pick(rule: str, counts: np.ndarray, silent: int) -> float:
    """The deadline, as a share of the time that the bins cover."""
    if np.count_nonzero(counts) < 2:
        return 0.25  # with nothing to separate, an image is white if it is above a quarter of full scale
    return RULES[rule](counts, silent) / BINS
