"""The regions of `count --within`: from a mask, a label image, or another image or channel to segment."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import tifffile

from firstspike.api import Model
from firstspike.batch.ground_truth import pair_up, palette_indices, regions_in
from firstspike.batch.inputs import Inputs, identity
from firstspike.batch.planes import Settings
from firstspike.batch.running import failure
from firstspike.batch.search import find_inputs
from firstspike.engine.blocks import is_large
from firstspike.engine.executors import Executor
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.files.picture import COLOURS, Index, Picture, check_size
from firstspike.files.reading import open_document
from firstspike.objects.counting import label_image
from firstspike.objects.regions import Regions
from firstspike.objects.selection import Limits
from firstspike.pixels import to_grey


@dataclass(frozen=True)
class Within:
    """Where one input's regions are: in a `file`, or in a `channel` of its own."""

    model: Model  # for regions that have yet to be segmented
    file: Path | None = None
    channel: str | None = None
    problem: str = ""  # why it has none


def assign(wanted: str, model: Model, inputs: Inputs, named: Sequence[Path]) -> list[Within]:
    """The regions of each input. Files of regions that a search took for `inputs` are removed from them."""
    path = Path(wanted)
    if not path.exists():
        if kinds.named_like_an_image(path) or wanted.endswith(("/", "\\")):
            raise InputError(f"--within takes a file, a folder or a channel, and there is no {wanted}")
        return [Within(model, channel=wanted)] * len(inputs.sources)
    files, theirs = {one.path: path for one in inputs.sources}, {path}
    problems: dict[Path, str] = {}
    if kinds.is_folder(path):
        there = find_inputs([path])
        pairs, problems = pair_up(inputs, there)
        files = {source.path: regions.path for source, regions in pairs}
        shared = any(kinds.is_folder(one) and one.samefile(path) for one in named)
        theirs = set(files.values()) if shared else {one.path for one in there.sources} - set(files)
    found = set(map(identity, theirs))
    inputs.identities |= found  # no output may replace them
    inputs.sources = [one for one in inputs.sources if one.path in named or identity(one.path) not in found]
    if not inputs.sources and not inputs.unreadable:
        raise InputError(f"found no images but the regions in {wanted}")
    return [
        Within(model, files[one.path].absolute())
        if one.path in files
        else Within(
            model, problem=f"it has no regions in {wanted}: {problems.get(one.path, 'it is one of them')}"
        )
        for one in inputs.sources
    ]


def _shows_true_as_black(path: Path) -> bool:
    """tifffile saves a bool array that way, and whoever saved it meant True as inside."""
    if kinds.signature(path) != "tiff":
        return False
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        return (
            file.is_shaped and page.bitspersample == 1 and page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        )


def _doubts_of(drawn: np.ndarray) -> tuple[str, ...]:
    if not drawn.any():
        return ("its file of regions is empty",)
    if drawn.dtype == bool and drawn[..., [0, -1], :].all() and drawn[..., [0, -1]].all() and not drawn.all():
        return ("the mask of --within may be inverted: white is inside, and it is white all around",)
    return ()


@dataclass
class RegionReader:
    """The regions of each plane or volume of one input."""

    within: Within
    settings: Settings
    executor: Executor
    planes: list[tuple[Picture, Index]]  # of the file of regions
    _last: dict[range, tuple[Regions, bool]] = field(default_factory=dict)

    def _segmented(self, picture: Picture, indices: Sequence[Index], channel: str | None) -> Regions:
        settings = replace(self.settings, channel=channel)
        check_size((len(indices), *picture.shape[-2:]), settings.most_pixels, "the image of its regions")
        sizes = [picture.scale.z, picture.scale.y, picture.scale.x]
        spacing = [size for size in sizes if size] if all(sizes) else None
        image = settings.read(picture, indices, self.executor)[1]
        labels, found = label_image(self.within.model, image, spacing, True, Limits())
        return replace(
            Regions.of(labels), doubts=tuple(f"in its regions, {one}" for one in found.decision.doubts)
        )

    def _read(self, numbers: range) -> tuple[Regions, bool]:
        """Planes of the file as regions, and whether they are cropped as the input is."""
        assert self.within.file is not None
        planes, first = [self.planes[number] for number in numbers], self.planes[numbers[0]][0]
        if first.channels not in ((), COLOURS):
            raise InputError("it has several channels, and must have one")
        check_size((len(planes), *first.shape[-2:]), self.settings.most_pixels)
        indices = palette_indices(self.within.file)
        pixels = [
            indices[number]
            if indices
            else to_grey(picture.read(index, None if picture.channels else picture.intensity_channel))
            for number, (picture, index) in zip(numbers, planes, strict=True)
        ]
        drawn = regions_in(np.stack(pixels) if len(pixels) > 1 else pixels[0])
        if drawn is not None:
            drawn = ~drawn if _shows_true_as_black(self.within.file) else drawn
            return replace(Regions.of(drawn), doubts=_doubts_of(drawn)), False
        held = replace(first, read=lambda at, _: pixels[at[0]], window=None)
        return self._segmented(held, [(at,) for at in range(len(pixels))], None), True

    def regions(self, picture: Picture, indices: Sequence[Index], first: int) -> Regions:
        """For the planes of `picture` that are, in the whole input, those from number `first` on."""
        if self.within.channel is not None:
            if not picture.channels:
                raise InputError(f"--within {self.within.channel} is no file, and it has no channels")
            try:
                picture.pick(self.within.channel)
            except InputError as error:
                raise InputError(str(error).replace("--channel", "--within")) from None
            return self._segmented(picture, indices, self.within.channel)
        count, size = len(self.planes), picture.shape[-2:]
        numbers = range(count) if count in (1, len(indices)) else range(first, first + len(indices))
        with _naming(self.within.file):
            if numbers.stop > count:
                raise InputError(f"it has only {count} planes")
            if numbers not in self._last:
                self._last = {numbers: self._read(numbers)}
            (regions, cropped), own = self._last[numbers], self.planes[numbers[0]][0].shape[-2:]
            smaller_copy = (
                is_large(size) and own[1] < size[1] and abs(own[1] * size[0] / size[1] - own[0]) <= 1
            )
            if own != size and (cropped or not smaller_copy):
                raise InputError(
                    f"it has {own[1]} x {own[0]} pixels, and the image has {size[1]} x {size[0]}"
                )
        depth = (len(indices),) * (len(indices) > 1)
        if cropped:
            return regions.over((*depth, *self.settings.cropped_size(picture)))
        return regions.over((*depth, *size), self.settings.origin)

    def check_all_used(self, planes: int) -> None:
        if len(self.planes) > planes:
            with _naming(self.within.file):
                raise InputError(f"it has {len(self.planes)} planes, and the image has {planes}")


@contextmanager
def _naming(file: Path | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(
            f"the file of its regions, {file}: {failure(file or Path(), error).error}"
        ) from error


@contextmanager
def open_regions(
    within: Within | None, settings: Settings, executor: Executor
) -> Iterator[RegionReader | None]:
    if within is not None and within.problem:
        raise InputError(within.problem)
    with ExitStack() as stack:
        planes = []
        if within is not None and within.file is not None:
            with _naming(within.file):
                pictures = stack.enter_context(open_document(within.file, settings.most_pixels)).pictures
                planes = [(one, index) for one in pictures for volume in one.volumes() for index in volume]
        yield RegionReader(within, settings, executor, planes) if within else None
