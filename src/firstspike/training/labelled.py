"""A user's images and masks, checked before any training starts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from firstspike.batch.masks import pair_up, rarer_is_white, white_in
from firstspike.batch.plan import find_inputs
from firstspike.batch.running import failure
from firstspike.errors import InputError
from firstspike.files.kinds import signature
from firstspike.files.reading import read_planes

LEAST_IMAGES = 3  # two to learn from, and one to be judged by
MOST_PIXELS = 1_000_000_000  # in all; they are held in memory, at about 10 bytes each
_MID_GREY = range(64, 193)


@dataclass(frozen=True, eq=False)
class Labelled:
    name: str
    plane: np.ndarray
    truth: np.ndarray  # True is foreground
    known: np.ndarray  # False where the mask says nothing

    @property
    def bright(self) -> bool | None:
        """Whether its foreground is the brighter side, or None if only one side is labelled."""
        ground = self.known & ~self.truth
        if not (self.truth.any() and ground.any()):
            return None
        return bool(self.plane[self.truth].mean(dtype=float) > self.plane[ground].mean(dtype=float))


def _opaque(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if signature(path) == "raster":
        with Image.open(path) as image:
            if image.has_transparency_data and image.size[::-1] == shape:
                return np.asarray(image.convert("RGBA").getchannel("A")) > 127
    return np.ones(shape, bool)


def _labels(path: Path, mask: np.ndarray, unlabelled: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Where a mask is white, and where it says anything: not where it is mid-grey or transparent."""
    known = _opaque(path, mask.shape)
    if unlabelled is None and mask.dtype == np.uint8:
        between = [value for value in np.unique(mask[known]).tolist() if value not in (0, 255)]
        unlabelled = between[0] if len(between) == 1 and between[0] in _MID_GREY else None
    known &= mask != unlabelled
    white = np.zeros(mask.shape, bool)
    if known.all():
        white = white_in(mask)
    elif known.any():
        white[known] = white_in(mask[known][None])[0]
    return white, known


def _read_pair(image: Path, mask: Path, channel: str | None, unlabelled: float | None) -> list[Labelled]:
    planes = [(name, read()) for name, read in read_planes(image, channel)]
    try:
        masks = [_labels(mask, read(), unlabelled) for _, read in read_planes(mask)]
    except Exception as error:
        raise InputError(f"its mask, {mask}: {failure(mask, error).error}") from error
    sizes = [plane.shape for _, plane in planes], [white.shape for white, _ in masks]
    if sizes[0] != sizes[1]:
        raise InputError(f"its size, {sizes[0]}, is not that of its mask {mask}, {sizes[1]}")
    return [
        Labelled(f"{image} {name}".strip(), plane, white, known & np.isfinite(plane))
        for (name, plane), (white, known) in zip(planes, masks, strict=True)
    ]


def read_labelled(
    images: Path, masks: Path, white: bool | None, channel: str | None = None, unlabelled: float | None = None
) -> tuple[list[Labelled], bool]:
    """The planes that have labels, and whether white is foreground. All faults are named at once."""
    ones, truths = find_inputs([images], []), find_inputs([masks])
    # Masks often lie in a folder inside that of the images.
    sources = [source for source in ones.sources if not truths.holds(source.path)]
    pairs, problems = (
        pair_up(sources, truths.sources)
        if masks.is_dir()
        else (list(zip(sources, truths.sources, strict=False)), {})
    )
    problems |= {path: failure(path, error).error for path, error in ones.unreadable + truths.unreadable}
    found: list[Labelled] = []
    for image, mask in pairs:
        try:
            found += _read_pair(image.path, mask.path, channel, unlabelled)
        except Exception as error:
            problems[image.path] = failure(image.path, error).error
        if sum(one.plane.size for one in found) > MOST_PIXELS:
            raise InputError(
                f"the images have more than {MOST_PIXELS:,} pixels in all. Train on fewer of them"
            )
    if problems:
        raise InputError("; ".join(f"{path}: {problem}" for path, problem in problems.items()))
    found = [one for one in found if one.known.any()]
    whites = sum(int((one.truth & one.known).sum()) for one in found)
    pixels = sum(int(one.known.sum()) for one in found)
    if whites in (0, pixels):
        raise InputError(f"the masks in {masks} are empty: they must mark both foreground and background")
    if len(found) < LEAST_IMAGES:
        raise InputError(f"training needs at least {LEAST_IMAGES} labelled images, and found {len(found)}")
    white = rarer_is_white(whites, pixels, masks, "--mask-foreground") if white is None else white
    return [
        Labelled(one.name, one.plane, (one.truth == white) & one.known, one.known) for one in found
    ], white
