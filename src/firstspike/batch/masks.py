"""Masks that users bring: what is white, what is foreground, and which files belong together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from firstspike.batch.plan import Source
from firstspike.errors import InputError
from firstspike.files.reading import read_planes

_MOST_FOREGROUND = 0.4  # above this, the rarer value is a guess
_SOFT_WHITE, _SOFT_BLACK = 0.75, 0.125  # of white: where JPEG and anti-aliasing leave a mask's two values
_MOSTLY = 0.6
_TRUTH_ENDING = re.compile(r"[_\-. ]?(est)?gt$|[_\-. ](mask|truth|labels?)$")


def white_in(plane: np.ndarray) -> np.ndarray:
    low, high = plane.min(), plane.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError("it is no mask: some of its pixels are not numbers")
    if ((plane == low) | (plane == high)).all():
        return np.asarray(plane > (low if high > low else 0))
    near_white, not_black = (np.count_nonzero(plane > share * high) for share in (_SOFT_WHITE, _SOFT_BLACK))
    if (
        plane.dtype == np.uint8
        and low < _SOFT_BLACK * 255 < _SOFT_WHITE * 255 < high
        and near_white > _MOSTLY * not_black
    ):
        return np.asarray(plane > 127)
    if low == 0 and np.mean(plane[:, 1:] == plane[:, :-1]) > _MOSTLY:  # numbered objects
        return np.asarray(plane > 0)
    raise InputError("it is no mask: it has neither two grey levels nor numbered objects")


def read_masks(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each plane's name, and where it is white."""
    return ((name, white_in(plane())) for name, plane in read_planes(path))


def rarer_is_white(white: int, pixels: int, place: Path, option: str) -> bool:
    share = white / pixels
    if min(share, 1 - share) > _MOST_FOREGROUND:
        raise InputError(
            f"{place} is {share:.0%} white, so either colour could be foreground. Add {option} black or white"
        )
    return share < 0.5


def _key(source: Source) -> str:
    name = source.below.with_suffix("")
    # A mask of a.jpg may be named a.jpg.png.
    name = (
        name.with_suffix("")
        if re.fullmatch(r"\.(jpe?g|png|bmp|tiff?|webp|jp2)", name.suffix.lower())
        else name
    )
    return name.as_posix().casefold()


def pair_up(
    ones: Sequence[Source], truths: Sequence[Source]
) -> tuple[list[tuple[Source, Source]], dict[Path, str]]:
    """Pairs by path and stem, where a truth may end in `_gt` or `_mask`, and why others have none."""
    exact, loose = defaultdict(list), defaultdict(list)
    for truth in truths:
        exact[_key(truth)].append(truth)
        loose[_TRUTH_ENDING.sub("", _key(truth))].append(truth)
    pairs, problems = [], {}
    for one in ones:
        found = exact.get(_key(one)) or loose.get(_key(one), [])
        if len(found) == 1:
            pairs.append((one, found[0]))
        else:
            problems[one.path] = (
                "several files have its name: " + ", ".join(str(t.path) for t in found)
                if found
                else "nothing in the other folder has its name"
            )
    used = {truth.path for _, truth in pairs}
    return pairs, problems | {
        truth.path: "nothing in the other folder has its name" for truth in truths if truth.path not in used
    }
