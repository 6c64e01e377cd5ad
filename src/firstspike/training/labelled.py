"""A user's images and masks, checked before any training starts."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from firstspike.batch.ground_truth import (
    NoMaskError,
    check_sizes,
    find_pairs,
    labels_in,
    opaque_in,
    palette_indices,
    rarer_is_white,
)
from firstspike.batch.running import failure
from firstspike.errors import InputError
from firstspike.files.reading import read_label_planes, read_planes

LEAST_IMAGES = 3  # two to learn from, and one to be judged by
MOST_PIXELS = 1_000_000_000  # in all; they are held in memory, at about 10 bytes each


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


def _labels(path: Path, unlabelled: float | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each plane's classes, of which the lowest is black, and where it says anything."""
    planes = [plane for _, plane in read_label_planes(path)]
    if unlabelled is not None:
        values = palette_indices(path) or planes
        return [(one, opaque_in(path, one.shape) & (one != unlabelled)) for one in values]
    try:
        return [labels_in(path, plane) for plane in planes]
    except NoMaskError as error:
        raise InputError(f"{error}. If one of its values means no label, name it with --unlabelled") from None


def _looks_inverted(labelled: list[Labelled]) -> bool:
    """Whether what is unlabelled, and so mostly background, looks like the supposed foreground."""
    votes = []
    for one in labelled:
        rest = one.plane[~one.known & np.isfinite(one.plane)]
        if one.bright is not None and rest.size > one.known.sum():
            ink, ground = (np.median(one.plane[part]) for part in (one.truth, one.known & ~one.truth))
            votes.append(abs(np.median(rest) - ink) < abs(np.median(rest) - ground))
    return sum(votes) > len(labelled) / 2


def _read_pair(image: Path, mask: Path, channel: str | None, unlabelled: float | None) -> list[Labelled]:
    planes = [(name, read()) for name, read in read_planes(image, channel)]
    try:
        masks = _labels(mask, unlabelled)
    except Exception as error:
        raise InputError(f"its mask, {mask}: {failure(mask, error).error}") from error
    check_sizes([plane.shape for _, plane in planes], [white.shape for white, _ in masks], f"its mask {mask}")
    return [
        Labelled(f"{image} {name}".strip(), plane, white, known & np.isfinite(plane))
        for (name, plane), (white, known) in zip(planes, masks, strict=True)
    ]


def read_labelled(
    images: Path, masks: Path, white: bool | None, channel: str | None = None, unlabelled: float | None = None
) -> tuple[list[Labelled], bool]:
    """The planes that have labels, and whether white is foreground. All faults are named at once."""
    pairs, problems = find_pairs(images, masks)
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
    black = min((one.truth[one.known].min() for one in found), default=0)  # one value for all the masks
    found = [replace(one, truth=one.truth > black) for one in found]
    whites = sum(int((one.truth & one.known).sum()) for one in found)
    pixels = sum(int(one.known.sum()) for one in found)
    if whites in (0, pixels):
        raise InputError(
            f"the masks in {masks} are empty: they must mark both foreground and background. "
            "What is transparent or mid-grey is neither"
        )
    if len(found) < LEAST_IMAGES:
        raise InputError(f"training needs at least {LEAST_IMAGES} labelled images, and found {len(found)}")
    is_white = rarer_is_white(whites, pixels, masks, "--mask-foreground") if white is None else white
    found = [replace(one, truth=(one.truth == is_white) & one.known) for one in found]
    if white is None and _looks_inverted(found):
        raise InputError(
            f"the rarer colour in {masks} seems to mark background. Add --mask-foreground black or white"
        )
    return found, is_white
