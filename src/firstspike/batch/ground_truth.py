"""Masks that users bring: what is white, what is foreground, and which files belong together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageSequence, UnidentifiedImageError

from firstspike.batch.inputs import Inputs, Source
from firstspike.batch.running import failure
from firstspike.batch.search import find_inputs
from firstspike.errors import InputError
from firstspike.files.kinds import is_folder, signature
from firstspike.files.raster import open_image
from firstspike.files.reading import read_label_planes
from firstspike.pixels import full_scale

_MOST_FOREGROUND = 0.4  # above this, the rarer value is a guess
_NEAR = 0.125  # of white: how far JPEG and anti-aliasing move most of a mask's pixels
_MOSTLY = 0.8
_MID_GREY = 0.08  # of white, each way from half; pure red and pure green lie outside it
_ALONE = "nothing in the other folder has its name"
_TRUTH_ENDING = re.compile(r"[_\-. ]?(est)?gt$|[_\-. ](mask|truth|labels?)$")


class NoMaskError(InputError):
    """Its values fall into no two classes."""


def _is_black_or_white(values: np.ndarray, white: float) -> bool:
    return bool(np.mean((values < _NEAR * white) | (values > (1 - _NEAR) * white)) > _MOSTLY)


def _is_numbered(plane: np.ndarray) -> bool:
    """An object's number starts at its very edge, where a soft mask only begins to rise."""
    edges = (plane[:, :-2] == 0) & (plane[:, 1:-1] > 0) & (plane[:, 2:] > 0)
    level = np.count_nonzero(edges & (plane[:, 1:-1] == plane[:, 2:]))
    return bool(level >= _MOSTLY * np.count_nonzero(edges) > 0 and (plane % 1 == 0).all())


def white_in(plane: np.ndarray) -> np.ndarray:
    low, high = plane.min(), plane.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError("it is no mask: some of its pixels are not numbers")
    if ((plane == low) | (plane == high)).all():
        return np.asarray(plane > (low if high > low else 0))
    if low == 0 and _is_numbered(plane):
        return np.asarray(plane > 0)
    if _is_black_or_white(plane, high) and np.mean(plane[plane < high / 2] < _NEAR * high) > 0.5:
        return np.asarray(plane > high / 2)
    raise NoMaskError("it is no mask: it is neither black and white nor numbered objects")


def regions_in(pixels: np.ndarray) -> np.ndarray | None:
    """A plane or volume as a bool mask or as labels. None if it is an image of something, and neither."""
    pixels = np.nan_to_num(pixels) if pixels.dtype.kind == "f" else pixels  # no data
    low, high = pixels.min(), pixels.max()
    if ((pixels == low) | (pixels == high)).all() and low == 0 and high in (0, 1, 255, 65535):
        return np.asarray(pixels > 0)
    rows = pixels.reshape(-1, pixels.shape[-1])
    if low == high:
        return np.ones(pixels.shape, bool)
    # Labels change only at the edge of an object. The pixels of an image change nearly everywhere.
    pairs = (rows[:, 1:] != 0) & (rows[:, :-1] != 0)
    level = np.count_nonzero(pairs & (rows[:, 1:] == rows[:, :-1])) >= _MOSTLY * np.count_nonzero(pairs)
    if level and (_is_numbered(rows) or rows.all()) and (pixels % 1 == 0).all():
        return pixels.astype(np.int64) if pixels.dtype.kind == "f" else pixels
    white = full_scale(rows)[1]  # a mask with soft edges, or one that was saved as JPEG
    soft = np.mean(rows > (1 - _NEAR) * white) > np.mean(
        (rows > _NEAR * white) & (rows < (1 - _NEAR) * white)
    )
    return np.asarray(pixels > white / 2) if soft and np.median(rows[rows < white / 2]) == 0 else None


def opaque_in(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if signature(path) == "raster":
        with open_image(path) as image:
            if image.has_transparency_data and image.size[::-1] == shape:
                return np.asarray(image.convert("RGBA").getchannel("A")) > 127
    return np.ones(shape, bool)


def _broad(plane: np.ndarray, low: float, high: float) -> np.ndarray:
    """Areas between two greys. The soft edge of a stroke passes through every grey, but in a thin line."""
    area = (plane > np.float32(low)) & (plane < np.float32(high))
    return np.asarray(cv2.morphologyEx(area.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0)


def labels_in(path: Path, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a mask is white, and where it says anything: it is neither transparent nor mid-grey."""
    known, top = opaque_in(path, plane.shape), full_scale(plane)[1]
    grey = _broad(plane, (0.5 - _MID_GREY) * top, (0.5 + _MID_GREY) * top)
    # Numbered objects reach mid-grey too, but only by way of all the darker greys.
    if grey.any() and not _broad(plane, _NEAR * top, (0.5 - 2 * _MID_GREY) * top).any():
        known &= ~grey
    return white_in(plane) if known.all() else plane > top / 2, known


def palette_indices(path: Path) -> list[np.ndarray]:
    """The numbers that a palette shows as colours, page by page. Other files have none."""
    with suppress(UnidentifiedImageError, IsADirectoryError), open_image(path) as image:
        if image.mode == "P" and np.ptp(np.asarray(image.convert("RGB")), axis=2).any():
            return [np.asarray(frame) for frame in ImageSequence.Iterator(image)]
    return []


def read_masks(path: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each plane's name, where it is white, and where it is labelled.

    One colour alone on grey or on nothing is a whole mask, of objects on their background.
    """
    for name, plane in read_label_planes(path):
        white, known = labels_in(path, plane)
        if not known.all() and np.count_nonzero(white & known) in (0, np.count_nonzero(known)):
            white, known = white_in(plane), np.ones_like(known)
        # White objects on nothing would vanish on white paper.
        yield name, opaque_in(path, white.shape) if white.all() else white, known


def _sizes(shapes: Iterable[tuple[int, ...]]) -> str:
    return " and ".join(f"{columns} x {rows}" for rows, columns in dict.fromkeys(shapes))


def check_sizes(own: list[tuple[int, ...]], other: list[tuple[int, ...]], other_name: object) -> None:
    if len(own) != len(other) or not own:
        raise InputError(f"its size is {len(own)} planes, and that of {other_name} is {len(other)}")
    if own != other:
        raise InputError(f"its size, {_sizes(own)}, is not that of {other_name}, {_sizes(other)}")


def rarer_is_white(white: int, pixels: int, place: Path, option: str) -> bool:
    share = white / pixels
    if min(share, 1 - share) > _MOST_FOREGROUND:
        raise InputError(
            f"{place} is {share:.0%} white, so either colour could be foreground. Add {option} black or white"
        )
    return share < 0.5


def _key(source: Source) -> str:
    name = source.below.with_name(source.below.name.replace(".ome.", ".")).with_suffix("")
    # A mask of a.jpg may be named a.jpg.png.
    name = (
        name.with_suffix("")
        if re.fullmatch(r"\.(jpe?g|png|bmp|tiff?|webp|jp2)", name.suffix.lower())
        else name
    )
    return name.as_posix().casefold()


def pair_up(ours: Inputs, theirs: Inputs) -> tuple[list[tuple[Source, Source]], dict[Path, str]]:
    """Pairs by path and stem, where a truth may end in `_gt` or `_mask`, and why others have none.

    Truths may lie beside the other files, or in a folder among them.
    """
    problems = {path: failure(path, error).error for path, error in ours.unreadable + theirs.unreadable}
    named = {_TRUTH_ENDING.sub("", _key(one)) for one in theirs.sources if _TRUTH_ENDING.search(_key(one))}
    truths = [one for one in theirs.sources if _key(one) not in named]
    by_key, places = defaultdict(list), {one.path.resolve() for one in truths}
    for truth in truths:
        for key in {_key(truth), _TRUTH_ENDING.sub("", _key(truth))}:
            by_key[key].append(truth)
    pairs = []
    for one in (one for one in ours.sources if one.path.resolve() not in places):
        found = by_key.get(_key(one), [])
        if len(found) == 1:
            pairs.append((one, found[0]))
        else:
            several = "several files have its name: " + ", ".join(str(truth.path) for truth in found)
            problems[one.path] = several if found else _ALONE
    used = {truth.path for _, truth in pairs}
    return pairs, problems | {truth.path: _ALONE for truth in truths if truth.path not in used}


def find_pairs(ours: Path, truths: Path) -> tuple[list[tuple[Source, Source]], dict[Path, str]]:
    """From two files, or two folders."""
    if is_folder(ours) != is_folder(truths):
        raise InputError("give two files or two folders")
    if is_folder(truths):
        return pair_up(find_inputs([ours], []), find_inputs([truths]))
    return [(Source(ours, Path(ours.name)), Source(truths, Path(truths.name)))], {}
