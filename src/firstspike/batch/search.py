"""From the paths that a user named to a list of inputs."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from firstspike.batch.inputs import Inputs, Source, identity
from firstspike.batch.results import Results
from firstspike.errors import InputError
from firstspike.files import kinds


def _walk(folder: Path, inputs: Inputs, outputs: set[Path] | None) -> Iterator[Path]:
    """Files in order, through links too. Hidden ones are system files such as `._scan.tif`."""

    def note(error: OSError) -> None:
        inputs.unreadable.append((Path(error.filename), error))

    seen, results = set(), Results()
    for place, folders, names in os.walk(folder, onerror=note, followlinks=True):
        parent = Path(place)
        seen.add(parent.resolve())
        if outputs is not None:
            results.enter(parent, named=parent == folder, is_output=parent.resolve() in outputs)
        stores = {name for name in folders if not kinds.is_folder(parent / name)}
        folders[:] = sorted(
            name for name in set(folders) - stores if name[0] != "." and (parent / name).resolve() not in seen
        )
        for path in (parent / name for name in sorted([*names, *stores]) if name[0] != "."):
            if path in results:
                inputs.results += 1
            else:
                yield path


def _own_name(path: Path) -> Path:
    """An image within a store keeps its place there, because all those of a plate are named 0."""
    place = path.resolve() if path.is_dir() else path
    stores = list(takewhile(kinds.is_store, place.parents)) if path.is_dir() else []
    return Path(stores[-1].stem, place.relative_to(stores[-1])) if stores else Path(path.name or place.name)


def in_natural_order(sources: Sequence[Source]) -> list[Source]:
    """The order of a book: 2 comes before 10, and case counts only between names that are otherwise equal."""
    from natsort import natsorted, ns  # its patterns are slow to compile, and most runs need none

    return natsorted(
        sorted(sources, key=lambda one: one.path), lambda one: one.path, alg=ns.PATH | ns.IGNORECASE
    )


def find_inputs(named: Sequence[Path], outputs: Sequence[Path] | None = None) -> Inputs:
    """Each image once. With `outputs`, results there, in subfolders or beside sources are left out."""
    inputs, seen = Inputs(), set()
    output_folders = None if outputs is None else {path.resolve() for path in outputs}
    # Several folders keep their own names, or plate1/A1.tif would collide with plate2/A1.tif.
    several = sum(map(kinds.is_folder, named)) > 1
    for top in named:
        in_folder, prefix = (
            kinds.is_folder(top),
            Path(top.resolve().name if several and kinds.is_folder(top) else ""),
        )
        for path in _walk(top, inputs, output_folders) if in_folder else [top]:
            try:
                found = identity(path)
                regular = path.is_file() or path.is_dir()
                if not in_folder and not regular:
                    raise OSError(0, "it is not a regular file")
                if in_folder and not (regular and kinds.is_image(path)):
                    inputs.ignored.append(path)
                elif (place := path.parent.resolve() / path.name) not in seen:
                    seen.add(place)
                    inputs.identities.add(found)
                    inputs.stores |= path.is_dir()
                    below = prefix / path.relative_to(top) if in_folder else _own_name(path)
                    inputs.sources.append(Source(path, below))
            except OSError as error:
                inputs.unreadable.append((path, error))
    if not inputs.sources and not inputs.unreadable:
        raise InputError(f"found no images in {', '.join(map(str, named))}")
    return inputs
