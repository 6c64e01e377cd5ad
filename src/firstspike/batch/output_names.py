"""A name for each input's output that no other output has."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from firstspike.batch.inputs import Source
from firstspike.files import kinds


def _spelling(name: Path) -> str:
    """Names that differ only in case or in Unicode form are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def output_names(sources: Sequence[Source], suffix_of: Callable[[Path], str]) -> list[Path]:
    """Each input's stem and path. Inputs that would collide keep their extension, and then their folders."""
    suffixes = [suffix_of(source.path) for source in sources]

    def name(index: int, level: int) -> Path:
        """Level 0 is the stem, 1 keeps the extension, and each further level keeps one more folder."""
        source, suffix = sources[index], suffixes[index]
        if level == 0 and (kinds.named_like_an_image(source.below) or not source.below.suffix):
            return source.below.with_name(source.below.stem + suffix)
        folders = source.path.absolute().parent.resolve().parts[1:]
        above = folders[: len(folders) - len(source.below.parent.parts)]
        kept = source.below if source.below.suffix == suffix else Path(f"{source.below}{suffix}")
        if level > len(above) + 1:  # they differ in case alone
            return kept.with_stem(f"{kept.stem}-{index + 1}")
        return Path(*above[len(above) - max(level - 1, 0) :], kept)

    levels = [0] * len(sources)
    while True:
        names = [name(index, level) for index, level in enumerate(levels)]
        counts = Counter(map(_spelling, names))
        clashing = [index for index, one in enumerate(names) if counts[_spelling(one)] > 1]
        if not clashing:
            return names
        for index in clashing:
            levels[index] += 1
