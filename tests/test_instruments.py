"""Microscopes' own formats. The CZI files were written by Zeiss's library, and the LIF files by hand."""

import shutil
import struct
import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from pictures import discs, field, planes

import firstspike as fs
from firstspike.files.picture import Scale
from firstspike.files.reading import open_document

STACK = np.arange(2 * 3 * 2 * 20 * 30, dtype=np.uint16).reshape(2, 3, 2, 20, 30)  # T, Z, C, Y, X
TILED = np.uint16(320 + 1920 * discs((128, 128), [(30, 30), (30, 90), (90, 60)], 12) + np.arange(128) % 7)


@pytest.fixture
def czi():
    """Files that pylibCZIrw 6.1 wrote from the arrays above."""
    pytest.importorskip("czifile")
    return Path(__file__).parent / "data" / "czi"


def save_lif(path, scenes):
    """Each scene has the axes T, Z, C, Y, X, with pixels of 0.25 by 0.5 by 2 micrometres."""
    pytest.importorskip("bioio_lif")
    elements = blocks = b""
    for number, stack in enumerate(scenes):
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" LUTName="{name}" '
            f'Min="0" Max="65535" Unit="" BytesInc="{at * stack.strides[2]}" BitInc="0" '
            'NameOfMeasuredQuantity="" IsLUTInverted="0"/>'
            for at, name in enumerate(["Blue", "Green"][: stack.shape[2]])
        )
        steps = [(1, 4, 0.25e-6, "m"), (2, 3, 0.5e-6, "m"), (3, 1, 2e-6, "m"), (4, 0, 30, "s")]
        axes = "".join(
            f'<DimensionDescription DimID="{code}" NumberOfElements="{stack.shape[axis]}" Origin="0" '
            f'Length="{step * (stack.shape[axis] - 1)}" Unit="{unit}" '
            f'BytesInc="{stack.strides[axis]}" BitInc="0"/>'
            for code, axis, step, unit in steps
            if stack.shape[axis] > 1
        )
        elements += (
            f'<Element Name="Series{number}" UniqueID="{number}"><Data><Image><ImageDescription>'
            f"<Channels>{channels}</Channels><Dimensions>{axes}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{stack.nbytes}" MemoryBlockID="M{number}"/><Children/></Element>'
        ).encode()
        blocks += struct.pack("<IIBQBI", 0x70, 18, 0x2A, stack.nbytes, 0x2A, 2)
        blocks += f"M{number}".encode("utf-16-le") + stack.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data><Experiment/></Data>'
        f"<Children>{elements.decode()}</Children></Element></LMSDataContainerHeader>"
    ).encode("utf-16-le")
    Path(path).write_bytes(struct.pack("<IIBI", 0x70, len(xml) + 5, 0x2A, len(xml) // 2) + xml + blocks)


def check_stack(picture, channels):
    assert (picture.axes, picture.channels) == ("TZ", channels)
    assert (picture.scale.x, picture.scale.y, picture.scale.z) == pytest.approx((0.25, 0.5, 2))
    read = [[picture.read(at, picture.pick(channels[1])) for at in volume] for volume in picture.volumes()]
    assert np.array_equal(read, STACK[:, :, 1])


def test_czi_gives_axes_channels_and_pixel_size(czi):
    with open_document(czi / "stack.czi") as document:
        check_stack(*document.pictures, ("DAPI", "GFP"))


def test_czi_colour_is_not_swapped(czi):
    assert np.array_equal(planes(czi / "colour.czi", colour=True), [np.full((20, 30, 3), (200, 100, 10))])
    with open_document(czi / "colour.czi") as document:
        (picture,) = document.pictures
        assert (picture.read((), picture.pick("red"))[0, 0], picture.scale) == (200, Scale())


def test_the_tiles_of_a_czi_are_put_together(czi):
    assert np.array_equal(planes(czi / "tiles.czi"), [TILED])


def test_czi_gives_every_scene_although_its_planes_are_numbered_from_4(czi):
    assert np.array_equal(planes(czi / "scenes.czi"), STACK[:, :, 0].reshape(6, 20, 30))


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.9])
def test_a_czi_that_is_cut_short_is_a_failure(command, czi, share):
    whole = (czi / "stack.czi").read_bytes()
    Path("a.czi").write_bytes(whole[: int(share * len(whole))])
    status, _, complaint = command("segment", "a.czi", "-o", "out", "--channel", "GFP")
    assert (status, "damaged" in complaint) == (1, True), complaint


def test_lif_gives_every_series_in_any_order(here):
    save_lif("a.lif", [STACK, field()[None, None, None]])
    with open_document(Path("a.lif")) as document:
        first, second = document.pictures
        check_stack(first, ("Blue", "Green"))
        assert (second.name, second.channels) == ("series 2", ())
        assert np.array_equal(second.read((), None), field())
    with (
        open_document(Path("a.lif"), most_pixels=1000) as document,
        pytest.raises(fs.InputError, match="whole"),
    ):
        next(document.pictures)


def test_a_folder_of_them_is_counted_and_gives_ome_masks(command, czi):
    Path("in").mkdir()
    save_lif("in/a.lif", [TILED[None, None, None]])
    shutil.copy(czi / "tiles.czi", "in/b.czi")
    assert "6 objects" in command("count", "in", "-o", "a.csv")[1]
    assert "area_um2" in Path("a.csv").read_text()
    assert command("segment", "in", "-o", "out")[0] == 0
    for name in "ab":
        with tifffile.TiffFile(f"out/{name}.ome.tif") as file:
            assert 'PhysicalSizeY="0.5"' in file.ome_metadata
            assert np.array_equal(file.asarray() > 0, fs.segment(TILED))


def test_any_reader_that_is_installed_for_bioio_works(here, monkeypatch):
    plugins, xarray = pytest.importorskip("bioio.plugins"), pytest.importorskip("xarray")
    from bioio_base.reader import Reader

    class Views(Reader):
        scenes = ("only",)

        def __init__(self, path, **_):
            self.path = path

        @staticmethod
        def _is_supported_image(*_, **__):
            return True

        def _read_immediate(self):
            return xarray.DataArray(np.load(self.path), dims=list("VZCXY"), coords={"C": ["a", "b"]})

        def _read_delayed(self):
            return self._read_immediate().chunk()

    entry = plugins.PluginEntry(EntryPoint("views", "", ""), SimpleNamespace(get_reader=lambda: Views))
    monkeypatch.setattr(plugins, "plugins_by_ext_cache", {".npy": [entry]})
    np.save("a.npy", STACK)
    with open_document(Path("a.npy")) as document:
        first, second = document.pictures
        assert (first.name, second.plane_name((2,))) == ("V1", "V2 Z3")
        assert np.array_equal(second.read((2,), second.pick("b")), STACK[1, 2, 1].T)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("a.czi", 'reading CZI needs the "instruments" extra'),
        ("a.ND2", '".[instruments]"'),
        ("a.oir", "reader for OIR"),
    ],
)
def test_without_the_extra_the_format_and_the_command_are_named(here, monkeypatch, name, advice):
    monkeypatch.setitem(sys.modules, "bioio", None)
    Path(name).write_bytes(bytes(99))
    with pytest.raises(fs.InputError) as refusal:
        planes(name)
    assert advice in str(refusal.value)


@pytest.mark.parametrize("name", ["a.czi", "a.lif", "a.nd2"])
def test_a_damaged_file_is_a_failure(command, name):
    pytest.importorskip("bioio")
    Path(name).write_bytes(bytes(999))
    status, _, complaint = command("segment", name, "-o", "out")
    assert (status, "damaged" in complaint) == (1, True), complaint


def test_a_czi_from_a_microscope_without_a_calibration(public):
    pytest.importorskip("czifile")
    with open_document(public / "data" / "wild" / "objects" / "zeiss.czi") as document:
        (picture,) = document.pictures
        assert (picture.read((), None).shape, picture.scale) == ((513, 639, 3), Scale())
