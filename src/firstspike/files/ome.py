"""What OME-XML adds to a TIFF: scales, channel names, and data sets that span several files."""

from pathlib import Path
from xml.etree import ElementTree

import tifffile

from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.files.picture import Scale
from firstspike.files.units import micrometres, seconds

_PIXELS = "{*}Image/{*}Pixels"


def companion(file: tifffile.TiffFile) -> Path | None:
    """The file beside this one that holds its OME description, if it has none of its own."""
    link = ElementTree.fromstring(file.ome_metadata or "<none/>").find("{*}BinaryOnly")
    if link is None:
        return None
    return Path(file.filehandle.path).with_name(Path(link.get("MetadataFile", "")).name)


def description_in(path: Path) -> str:
    """The OME-XML of a companion. Without it, channels would pass for pages, so there is no going on."""
    problem = f"its channels and scale are described in {path.name}, which"
    if not path.is_file():
        raise InputError(f"{problem} is not beside it")
    try:
        text = tifffile.tiffcomment(path) if kinds.signature(path) == "tiff" else path.read_text("utf-8-sig")
        describes_images = ElementTree.fromstring(text or "").find(_PIXELS) is not None
    except ElementTree.ParseError, ValueError:
        describes_images = False
    if not describes_images:
        raise InputError(f"{problem} is empty or damaged")
    return str(text)


def scales_and_channels(file: tifffile.TiffFile) -> list[tuple[Scale, list[str]]]:
    """For each series."""
    described = []
    for pixels in ElementTree.fromstring(file.ome_metadata or "").iterfind(_PIXELS):
        sizes = (f"PhysicalSize{axis}" for axis in "XYZ")
        x, y, z = (micrometres(pixels.get(key), pixels.get(key + "Unit", "µm")) for key in sizes)
        interval = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
        described.append((Scale(x, y, z, interval), names))
    return described


def parts(file: tifffile.TiffFile) -> tuple[Path, ...]:
    """The files of a data set, if it has more than one."""
    paths = {
        page.parent.filehandle.path
        for series in file.series
        if series.is_multifile
        for page in series
        if page
    }
    if file.is_ome:
        paths |= {series.keyframe.parent.filehandle.path for series in file.series}
    return tuple(sorted(Path(path).resolve() for path in paths)) if len(paths) > 1 else ()
