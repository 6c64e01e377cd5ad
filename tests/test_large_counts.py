"""Counting block by block gives the table and the labels of counting in one piece."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pictures import CASES, discs, grainy, load, names_here
from scipy import ndimage

import firstspike as fs
from firstspike.objects.blockwise import Counter, cores
from firstspike.objects.selection import SPECK_PIXELS, Limits

zarr = pytest.importorskip("zarr")
pytestmark = pytest.mark.usefixtures("small_blocks")


def check_blockwise(objects, split):
    image = np.random.default_rng(0).random(objects.shape)
    spacing = (2, 0.5, 0.5)[-objects.ndim :]
    counter = Counter(objects * np.uint8(2), {"": image}, objects.shape, spacing, split, 10**7, None)
    parts = [part for one in enumerate(cores(objects.shape)) if (part := counter(*one))]
    table, expected = (
        counter.combine(parts, Limits(SPECK_PIXELS))[0],
        fs.measure(objects, image, pixel_size=spacing, split=split),
    )
    assert list(table) == list(expected)
    for name, column in expected.items():
        assert np.array_equal(table[name], column), name
    return table


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 999),
    st.sampled_from([(300, 400), (20, 90, 100)]),
    st.floats(0.7, 6),
    st.floats(0.3, 0.98),
    st.booleans(),
)
def test_blobs_of_any_size(seed, shape, size, ground, split):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), size)
    check_blockwise(noise > np.quantile(noise, ground), split)


@pytest.mark.parametrize("hole", [8, 40, 90])
def test_an_island_far_inside_a_ring(hole):
    def disc(radius):
        return discs((400, 420), [(200, 230)], radius)

    assert check_blockwise(disc(150) & ~disc(hole) | disc(3), True)["label"].size == (1 if hole < 50 else 2)


@pytest.mark.parametrize("value", [False, True])
def test_nothing_and_everything(value):
    assert check_blockwise(np.full((200, 300), value), True)["label"].size == value


def both_ways(command, source, *options):
    """An overlay makes the command hold the image whole."""
    for name, extra in ("blocks", []), ("whole", ["--overlay", "drawn"]):
        assert command("count", source, "-o", f"{name}.csv", "--labels", name, *options, *extra)[0] == 0
    for ending in ".csv", ".summary.csv":
        assert Path(f"blocks{ending}").read_text() == Path(f"whole{ending}").read_text()
    with tifffile.TiffFile(next(Path("blocks").glob("*.tif"))) as file:
        assert file.pages.first.is_tiled
        assert np.array_equal(file.asarray(), tifffile.imread(next(Path("whole").glob("*.tif"))))
    assert not [name for name in names_here() if "work" in name]
    return len(Path("blocks.csv").read_text().splitlines()) - 1


@pytest.mark.parametrize(
    "options", [[], ["--crop", "top=3,left=5", "--pixel-size", "0.5", "--min-area", "9"]]
)
def test_touching_discs_across_block_borders(command, options):
    zarr.create_array("a.zarr", data=np.tile(load(CASES / "touching-discs.png"), (2, 2)), chunks=(99, 99))
    assert both_ways(command, "a.zarr", *options) == 400


def test_a_volume_with_two_channels(command):
    centres = [(z, y, x) for z in (7, 17) for y in (30, 64, 100) for x in (48, 59, 120)]
    volume = grainy(20 + 120.0 * discs((26, 130, 150), centres, 4.5))
    tifffile.imwrite("a.tif", np.stack([volume, volume // 2], 1), imagej=True, metadata={"axes": "ZCYX"})
    assert both_ways(command, "a.tif", "--channel", "1") == 18


def test_an_object_beyond_the_limit_is_named(command):
    zarr.create_array("a.zarr", data=np.indices((900, 900)).sum(0) % 200 < 9, chunks=(99, 99))
    status, _, complaint = command("count", "a.zarr", "-o", "a.csv", "--max-pixels", 300_000)
    assert (status, "one connected object" in complaint) == (1, True)
