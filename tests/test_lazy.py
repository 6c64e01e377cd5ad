"""Large planes and Dask arrays. Most tests shrink the blocks, so that small pictures have many."""

import weakref

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pictures import grainy, mosaic, page

import firstspike as fs
from firstspike.calibration.first_look import FirstLook

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
MODELS = ["adaptive", "document", "paper", fs.Paper(field=7, t_threshold="otsu")]


def check_lazy(function, image, chunks, *arguments, **options):
    lazy = da.from_array(image, chunks)
    result = function(lazy, *arguments, **options)
    expected = function(image, *arguments, **options)
    assert (result.dtype, result.chunks) == (expected.dtype, lazy.chunks[: expected.ndim])
    assert np.array_equal(result.compute(), expected)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("function", [fs.segment, fs.spike_times])
def test_ordinary_planes_equal_the_result_in_memory(function, model):
    check_lazy(function, np.stack([page()[0], ~page(seed=1)[0]]), (1, 17, 50), model)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("function", [fs.segment, fs.spike_times])
def test_large_planes_equal_the_result_in_memory(function, model):
    check_lazy(function, mosaic() * np.uint16(13), (100, 333), model)


@pytest.mark.usefixtures("small_blocks")
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(["adaptive", "paper"]))
def test_any_chunking(data, model):
    image = mosaic()[: data.draw(st.integers(513, 600)), : data.draw(st.integers(769, 900))]
    edges = [sorted({0, n, *data.draw(st.lists(st.integers(1, n), max_size=6))}) for n in image.shape]
    check_lazy(fs.segment, image, tuple(tuple(np.diff(axis).tolist()) for axis in edges), model)


@pytest.mark.usefixtures("small_blocks")
def test_a_chunk_of_no_rows():
    check_lazy(fs.segment, mosaic(), ((300, 0, 471), (1030,)))


def _with_holes():
    image = mosaic() / 255
    image[:300, :520], image[700, 700] = np.nan, np.inf
    return image


def _see_through():
    colour = np.dstack([mosaic()] * 4) * np.uint16(257)
    colour[:256, :256] //= 32  # on its own, this block would pass for 12 bits
    return colour


KINDS = {
    "not a number": _with_holes,
    "masked": lambda: np.ma.masked_greater(mosaic(), 240),
    "colour": lambda: np.dstack([mosaic(), mosaic() // 2, mosaic()]),
    "deep alpha": _see_through,
    "signed stack": lambda: np.stack([mosaic().astype(">i2") - 99, 4 * ~mosaic().astype(">i2")])[None],
    "two levels": lambda: mosaic() > 128,
}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("model", ["adaptive", "paper"])
@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_input(kind, model):
    image = KINDS[kind]()
    chunks = [300 if length > 9 else 2 for length in image.shape]
    check_lazy(fs.segment, image, chunks, model)
    assert fs.calibrate(da.from_array(image, chunks), model) == fs.calibrate(image, model)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("side", [500, 50_000])
def test_nothing_is_read_until_it_is_computed(model, side):
    def refuse(chunk):
        raise RuntimeError("read")

    mask = fs.segment(da.zeros((side, side), chunks=side // 5).map_blocks(refuse, meta=np.empty(0)), model)
    with pytest.raises(RuntimeError, match="read"):
        mask[:1, :1].compute()


@pytest.mark.usefixtures("small_blocks")
def test_chunks_are_read_again_and_not_held_between_passes():
    tile, alive, most = grainy(np.full((256, 256), 200)), [], []

    def read(_):
        alive.append(weakref.ref(chunk := tile.copy()))
        most.append(sum(one() is not None for one in alive))
        return chunk

    image = da.zeros((256 * 40, 256 * 3), chunks=256).map_blocks(read, meta=tile[:0])[:-5, :-3]
    assert fs.segment(image).all().compute(scheduler="synchronous")
    assert (240 <= len(alive) < 290, max(most) < 30) == (True, True), (len(alive), max(most))


@pytest.mark.usefixtures("small_blocks")
def test_what_all_chunks_come_from_is_computed_once():
    loads = []

    @dask.delayed
    def load():
        loads.append(1)
        return np.tile(mosaic(), (3, 3))

    image = da.from_delayed(load(), (3 * 771, 3 * 1030), np.uint8).rechunk(128)
    fs.segment(image - image.min()).compute()
    assert loads == [1]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (lambda: da.zeros((9, 9), dtype=complex), "complex"),
        (lambda: da.zeros(9), "two axes"),
        (lambda: da.zeros((9, 9))[da.zeros(9) == 0], "compute_chunk_sizes"),
        (lambda: da.zeros((10**7, 10**7), chunks=10**6), "the limit is"),
    ],
)
def test_bad_arrays_are_refused_at_once(image, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.segment(image())


def test_analyze_does_not_try_to_load_a_huge_array():
    with pytest.raises(fs.InputError, match="Use segment"):
        fs.analyze(da.zeros((10**5, 10**5), chunks=10**4))


@pytest.mark.parametrize("model", ["adaptive", "document", "paper"])
def test_blocks_leave_no_seams(model, request, monkeypatch):
    fixed = fs.calibrate(mosaic(), model)
    # Each block gives the first look its probes, so another grid would shift every deadline by a hair.
    votes, impression = [], FirstLook.impression
    monkeypatch.setattr(FirstLook, "impression", lambda look: votes.append(impression(look)) or votes[0])
    request.getfixturevalue("small_blocks")
    with pytest.MonkeyPatch.context() as patch:  # one block, but large, so that the first look sees the same
        patch.setattr("firstspike.engine.blocks.SIDE", 2048)
        whole = fs.segment(mosaic(), fixed)
    assert np.array_equal(fs.segment(da.from_array(mosaic(), 200), fixed).compute(), whole)
