"""The inputs of a run, which no output may overwrite."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    below: Path  # its path below the folder that was named


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)
    unreadable: list[tuple[Path, OSError]] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)  # files in folders that are no images
    results: int = 0  # files in folders that firstspike wrote
    identities: set[tuple[int, int]] = field(default_factory=set)
    stores: bool = False  # whether any of the sources is a folder

    def holds(self, path: Path) -> bool:
        """Whether `path` is an input, under this or any other name."""
        return path.exists() and identity(path) in self.identities

    def overlaps(self, path: Path) -> bool:
        """Whether `path` is an input, lies in a store that is one, or is a folder that holds one."""
        if self.holds(path) or (self.stores and any(map(self.holds, Path(os.path.realpath(path)).parents))):
            return True
        return path.is_dir() and any(
            one.path.resolve().is_relative_to(path.resolve()) for one in self.sources
        )


def identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino or hash(path.resolve())
