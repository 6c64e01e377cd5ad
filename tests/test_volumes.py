"""Volumes as a microscope records them, from the image to the labels."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import assert_same_objects, balls, discs
from scipy import ndimage

import firstspike as fs


def recorded(light, step=1, blur=1.5, haze=0.0, seed=0):
    """Blurred most along Z, with a share of the light spread far, and with the noise of counted photons."""
    light = light.astype(np.float32)
    sharp, wide = (
        ndimage.gaussian_filter(light, sigmas, mode="constant")
        for sigmas in ((blur / step, 0.7, 0.7), (5 * blur / step, 3, 3))
    )
    return np.random.default_rng(seed).poisson(20 + 300 * ((1 - haze) * sharp + haze * wide)).astype("u2")


def labelled(volume, step=1, **options):
    return fs.label(fs.analyze(volume), pixel_size=(step, 1, 1), **options)


@pytest.mark.parametrize("step", [1, 2.5])
@pytest.mark.parametrize(
    ("offset", "share"),
    [
        ((19, 0, 0), 0.9),
        ((14, 13, 0), 0.9),
        ((0, 0, 14), 0.9),
        ((7, 10, 10), 0.9),
        ((0, 0, 19), 0.7),
        ((7, 12, 12), 0.7),
    ],
    ids=["above", "aslant", "deep-beside", "deep-aslant", "beside", "diagonal"],
)
def test_touching_nuclei_part_in_any_direction(offset, share, step):
    truth = balls((int(60 / step), 70, 70), [(20, 25, 25), np.add(offset, (20, 25, 25))], 11, (step, 1, 1))
    assert ndimage.label(truth)[1] == 1
    assert_same_objects(labelled(recorded(truth > 0, step), step), truth, share)


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_bead_is_not_cut_along_z(seed, step):
    """Optics draw it out along Z, and spread the same light wider away from focus."""
    heights = np.linspace(-1, 1, 27 // step)
    bead = [discs((48, 48), [(24, 24)], radius) * (4 / radius) ** 2 for radius in 4 + 2 * heights**2]
    light = np.pad(bead, ((4, 4), (0, 0), (0, 0)))
    assert labelled(recorded(light, step, seed=seed), step).max() == 1


@pytest.mark.parametrize("dimmer", [1, 5])
def test_nuclei_in_one_column_of_haze_part_and_end_where_they_should(dimmer):
    truth = balls((50, 60, 60), [(30, 30, 30), (66, 30, 30)], 11, (2, 1, 1))
    volume = recorded(np.array([0, 1, 1 / dimmer])[truth], 2, blur=2.5, haze=0.3)
    assert_same_objects(labelled(volume, 2), truth, 0.6)


def test_the_labels_do_not_need_the_true_z_step():
    truth = balls((16, 70, 70), [(20, 25, 25), (40, 27, 25), (30, 45, 45)], 11, (4, 1, 1))
    assert_same_objects(labelled(recorded(truth > 0, 4)), truth, 0.7)


@pytest.mark.parametrize(
    ("place", "brightness"),
    [
        (np.s_[10:13, 70:74, 70:74], 1),
        (np.s_[10:18, 60:80, 60:80], 0.1),
        (np.s_[12, 60:80, 60:80], 1),
        (np.s_[:, 70:76, 70:76], 1),
        (np.s_[10:13, 70:74, :], 1),
    ],
    ids=["speck", "dim", "one-plane", "pillar", "fibre"],
)
def test_the_side_views_erase_no_clear_object(place, brightness):
    light = 1.0 * (balls((24, 100, 100), [(22, 20, 20), (26, 25, 70), (20, 40, 45)], 11, (2, 1, 1)) > 0)
    light[place] = brightness
    found = labelled(recorded(light, 2, blur=1), 2, min_area=5)
    assert found.max() == 4
    assert np.mean(found[place] > 0) > 0.7


@pytest.mark.usefixtures("small_blocks")
def test_a_large_volume_gives_the_table_and_labels_of_memory(command, monkeypatch):
    pytest.importorskip("zarr")
    monkeypatch.setattr("firstspike.objects.side_views._BRICK", 24)
    centres = [(12 + 21 * (index % 2), 20 + 5 * (index % 4), 16 + 14 * index) for index in range(20)]
    truth = balls((24, 56, 300), centres, 9, (2, 1, 1))
    tifffile.imwrite(
        "a.tif", recorded(truth > 0, 2, haze=0.2), tile=(64, 64), metadata={"axes": "ZYX"}, ome=True
    )
    for name, extra in ("blocks", []), ("whole", ["--overlay", "drawn"]):  # an overlay holds the image whole
        words = ["-o", f"{name}.csv", "--labels", name, "--pixel-size", "2x1x1", *extra]
        assert command("count", "a.tif", *words)[0] == 0
    assert Path("blocks.csv").read_text() == Path("whole.csv").read_text()
    with tifffile.TiffFile("blocks/a.labels.ome.tif") as file:
        assert file.pages.first.is_tiled
        assert np.array_equal(file.asarray(), tifffile.imread("whole/a.labels.ome.tif"))
        assert_same_objects(file.asarray(), truth, 0.6)
