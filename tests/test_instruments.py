"""Microscopes' own formats. The CZI files are written by Zeiss's library, and the LIF files by hand."""

import struct
import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from pictures import field, planes

import firstspike as fs
from firstspike.files.picture import Scale
from firstspike.files.reading import open_document

STACK = np.arange(2 * 3 * 2 * 20 * 30, dtype=np.uint16).reshape(2, 3, 2, 20, 30)  # T, Z, C, Y, X


@pytest.fixture
def new_czi(here):
    pytest.importorskip("bioio_czi")
    return pytest.importorskip("pylibCZIrw.czi").create_czi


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


def test_czi_gives_axes_channels_and_pixel_size(new_czi):
    with new_czi("a.czi") as file:
        for at in np.ndindex(STACK.shape[:3]):
            file.write(STACK[at], plane=dict(zip("TZC", at, strict=True)))
        file.write_metadata(
            channel_names={0: "DAPI", 1: "GFP"}, scale_x=0.25e-6, scale_y=0.5e-6, scale_z=2e-6
        )
    with open_document(Path("a.czi")) as document:
        check_stack(*document.pictures, ("DAPI", "GFP"))


def test_czi_colour_is_not_swapped(new_czi):
    rgb = np.full((20, 30, 3), (200, 100, 10), np.uint8)
    with new_czi("a.czi") as file:
        file.write(np.ascontiguousarray(rgb[..., ::-1]))  # the library takes blue first
    assert np.array_equal(planes("a.czi", colour=True), [rgb])
    with open_document(Path("a.czi")) as document:
        (picture,) = document.pictures
        assert (picture.read((), picture.pick("red"))[0, 0], picture.scale) == (200, Scale())


def test_the_tiles_of_a_czi_are_put_together(new_czi):
    with new_czi("a.czi") as file:
        for left in 0, 56:
            file.write(np.ascontiguousarray(field()[:, left : left + 72]), location=(left, 0))
    assert np.array_equal(planes("a.czi"), [field()])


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


def test_a_folder_of_them_is_counted_and_gives_ome_masks(command, new_czi):
    Path("in").mkdir()
    save_lif("in/a.lif", [field()[None, None, None]])
    with new_czi("in/b.czi") as file:
        file.write(field())
        file.write_metadata(scale_x=0.25e-6, scale_y=0.5e-6)
    assert "6 objects" in command("count", "in", "-o", "a.csv")[1]
    assert "area_um2" in Path("a.csv").read_text()
    assert command("segment", "in", "-o", "out")[0] == 0
    for name in "ab":
        with tifffile.TiffFile(f"out/{name}.ome.tif") as file:
            assert 'PhysicalSizeY="0.5"' in file.ome_metadata
            assert np.array_equal(file.asarray() > 0, fs.segment(field()))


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
        ("a.czi", 'reading CZI needs the "czi" extra'),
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
    pytest.importorskip(f"bioio_{name[2:]}")
    Path(name).write_bytes(bytes(999))
    status, _, complaint = command("segment", name, "-o", "out")
    assert (status, "damaged" in complaint) == (1, True), complaint


def test_a_czi_from_a_microscope_without_a_calibration(public):
    pytest.importorskip("bioio_czi")
    with open_document(public / "data" / "wild" / "objects" / "zeiss.czi") as document:
        (picture,) = document.pictures
        assert (picture.read((), None).shape, picture.scale) == ((513, 639, 3), Scale())
