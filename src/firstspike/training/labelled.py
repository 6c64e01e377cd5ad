"""A user's images and masks, checked before any training starts."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from skimage.measure import label

from firstspike.batch.ground_truth import (
    NoMaskError,
    check_sizes,
    find_pairs,
    labels_in,
    opaque_in,
    palette_indices,
    rarer_is_white,
    regions_in,
)
from firstspike.batch.running import failure
from firstspike.errors import InputError
from firstspike.files.reading import read_label_planes, read_planes
from firstspike.pixels import to_grey

LEAST_IMAGES = 3  # two to learn from, and one to be judged by
MOST_PIXELS = 1_000_000_000  # in all; they are held in memory, at about 10 bytes each, or 25 in colour
MOST_OBJECTS = 65535  # in one plane


@dataclass(frozen=True, eq=False)
class Labelled:
    name: str
    plane: np.ndarray  # grey or RGB
    truth: np.ndarray  # True is foreground
    known: np.ndarray  # False where the mask says nothing
    objects: np.ndarray | None = None  # the truth's objects, numbered from 1, if the user told them apart

    @cached_property
    def grey(self) -> np.ndarray:
        return to_grey(self.plane)

    @cached_property
    def bright(self) -> bool | None:
        """Whether its foreground is the brighter side, or None if only one side is labelled."""
        ground = self.known & ~self.truth
        if not (self.truth.any() and ground.any()):
            return None
        return bool(self.grey[self.truth].mean(dtype=float) > self.grey[ground].mean(dtype=float))


def _numbers(path: Path, plane: np.ndarray, unlabelled: float | None) -> tuple[np.ndarray, np.ndarray]:
    """A label image, in which mid-grey is a number like any other, and what is transparent is background."""
    known = np.ones(plane.shape, bool) if unlabelled is None else plane != unlabelled
    numbers = regions_in(np.where(known & opaque_in(path, plane.shape), plane, 0))
    if numbers is None:
        raise InputError("it is no label image: each object must have one whole number, and the background 0")
    return numbers, known


def _labels(path: Path, unlabelled: float | None, objects: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each plane's classes, of which the lowest is black, and where it says anything."""
    planes = [plane for _, plane in read_label_planes(path)]
    if objects:
        return [_numbers(path, plane, unlabelled) for plane in palette_indices(path) or planes]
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
        rest = one.grey[~one.known & np.isfinite(one.grey)]
        if one.bright is not None and rest.size > one.known.sum():
            ink, ground = (np.median(one.grey[part]) for part in (one.truth, one.known & ~one.truth))
            votes.append(abs(np.median(rest) - ink) < abs(np.median(rest) - ground))
    return sum(votes) > len(labelled) / 2


def _read_pair(
    image: Path, mask: Path, channel: str | None, unlabelled: float | None, objects: bool
) -> list[Labelled]:
    planes = [(name, read()) for name, read in read_planes(image, channel, colour=True)]
    try:
        masks = _labels(mask, unlabelled, objects)
    except Exception as error:
        raise InputError(f"its mask, {mask}: {failure(mask, error).error}") from error
    check_sizes(
        [plane.shape[:2] for _, plane in planes], [white.shape for white, _ in masks], f"its mask {mask}"
    )
    return [
        Labelled(f"{image} {name}".strip(), plane, white, known & np.isfinite(to_grey(plane)))
        for (name, plane), (white, known) in zip(planes, masks, strict=True)
    ]


def _with_objects(one: Labelled, numbers: np.ndarray) -> Labelled:
    """Each connected area of one number is an object, so a number may be used more than once."""
    objects, count = label(np.where(one.truth, numbers.astype(np.int64) + 1, 0), return_num=True)
    if count > MOST_OBJECTS:
        raise InputError(f"{one.name} has {count:,} objects, and training takes {MOST_OBJECTS:,}. Crop it")
    return replace(one, objects=objects.astype(np.uint16))


def read_labelled(
    images: Path,
    masks: Path,
    white: bool | None,
    channel: str | None = None,
    unlabelled: float | None = None,
    objects: bool = False,
) -> tuple[list[Labelled], bool]:
    """The planes that have labels, and whether white is foreground. All faults are named at once.

    With `objects`, the masks are label images, in which each object has its own number.
    """
    pairs, problems = find_pairs(images, masks)
    found: list[Labelled] = []
    for image, mask in pairs:
        try:
            found += _read_pair(image.path, mask.path, channel, unlabelled, objects)
        except Exception as error:
            problems[image.path] = failure(image.path, error).error
        if sum(one.known.size for one in found) > MOST_PIXELS:
            raise InputError(
                f"the images have more than {MOST_PIXELS:,} pixels in all. Train on fewer of them"
            )
    if problems:
        raise InputError("; ".join(f"{path}: {problem}" for path, problem in problems.items()))
    found = [one for one in found if one.known.any()]
    black = min((one.truth[one.known].min() for one in found), default=0)  # one value for all the masks
    numbers = [one.truth for one in found]
    if white is None and objects and any(np.unique(one.truth[one.known]).size > 2 for one in found):
        white = True  # however much of the images they cover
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
    return [*map(_with_objects, found, numbers, strict=False)] if objects else found, is_white
