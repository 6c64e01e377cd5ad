"""CCITT fax coding, decoded by Pillow's libtiff. tifffile can do that only in its latest releases."""

import io
from collections.abc import Sequence

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin

from firstspike.files.raster import no_size_guard

COMPRESSIONS = _RUN_LENGTHS, _GROUP_3, _GROUP_4 = 2, 3, 4


def decode(strips: Sequence[bytes], shape: tuple[int, int], key: tifffile.TiffPage) -> np.ndarray:
    """The stored bits of the strips of `key`, or of one of its tiles.

    They are wrapped in a TIFF of their own, or Pillow would walk through all earlier pages to reach them.
    """
    lengths = [len(strip) for strip in strips]
    wrapper, tags = io.BytesIO(), TiffImagePlugin.ImageFileDirectory_v2()
    tags[TiffImagePlugin.IMAGELENGTH], tags[TiffImagePlugin.IMAGEWIDTH] = shape
    tags[TiffImagePlugin.COMPRESSION], tags[TiffImagePlugin.FILLORDER] = (
        int(key.compression),
        int(key.fillorder),
    )
    tags[TiffImagePlugin.PHOTOMETRIC_INTERPRETATION] = 1  # so that Pillow leaves the bits as they are
    tags[TiffImagePlugin.ROWSPERSTRIP] = shape[0] if key.is_tiled else key.rowsperstrip
    tags[TiffImagePlugin.STRIPOFFSETS] = np.cumsum([0, *lengths[:-1]]).tolist()  # from the end of the tags
    tags[TiffImagePlugin.STRIPBYTECOUNTS] = lengths
    if key.compression == _GROUP_3:
        tags[292] = int(key.tags.valueof(292, 0))  # T4Options
    tags.save(wrapper)
    wrapper.writelines(strips)
    with no_size_guard():
        image = Image.open(wrapper, formats=["TIFF"])
        image.load_prepare()
    return np.asarray(image).view(np.uint8) > 0  # Pillow's True is the byte 255
