"""The closed forms of the learned networks give what their plain simulations give."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pictures import case, coloured, field, predictor_of
from scipy import ndimage

import firstspike as fs
from firstspike import tiling
from firstspike.calibration.first_look import FirstLook, Maps
from firstspike.calibration.summary import Summary
from firstspike.models import weights
from firstspike.models.inference import piece_of
from firstspike.neurons import objects, objects_reference, pages_reference, ramp_reference
from firstspike.neurons.cells import GREY_INPUTS
from firstspike.neurons.output import GAINS
from firstspike.neurons.ramp_reference import SpikingNetwork


def whole(image):
    return piece_of(Summary(image), tiling.tile_at(image.shape[:2], (0, 0), 0, max(image.shape)))


def fired(specialist, piece, name):
    bands = [values.copy() for _, _, values in specialist.fire(piece, [name])]
    return np.concatenate(bands)[: len(piece.pixels), : piece.pixels.shape[1]]


def page_leads(pages, inputs):
    networks = {name: SpikingNetwork(layers) for name, layers in pages.weights.networks.items()}
    output = pages_reference.simulate(inputs, networks["surround"], pages.stride)
    if "referee" in networks:
        output = pages_reference.refereed(inputs, output, networks["referee"])
    return output.leads()


def test_a_ramp_neuron_computes_a_rectified_weighted_sum():
    # Spikes at 7 and 9 in a window that ends at 10 carry 3 and 1.
    potentials = ramp_reference.integrate(np.array([[9, 7]]), np.array([[4, 2], [1, -1]]), 10)
    assert potentials.tolist() == [10, -2]
    assert ramp_reference.fire(potentials, 50).tolist() == [40, 50]


@pytest.mark.parametrize(
    ("name", "shipped"),
    [("noisy-page", "pages"), ("heaps", "pages"), ("fine-print", "pages"), ("noisy-page", "document")],
)
def test_a_grey_page(name, shipped):
    crop = case(name)[0][128:245, 192:333].astype(np.uint16)
    model = fs.Adaptive(shipped, "bright" if name == "heaps" else "dark", size=3)
    pages, found = predictor_of(crop, model).specialist, fs.analyze(crop, model).objects
    leads = pages.with_maps(whole(crop), 0, page_leads(pages, pages.inputs(whole(crop))) + pages.shift)
    # Float32 rounding may move one of the referee's input spikes by a tick, and so its own.
    refereed = "referee" in pages.weights.networks
    decided = np.abs(leads) > (0.1 if refereed else 1e-3)
    assert decided.mean() > (0.99 if refereed else 0.999)
    assert found.mean() > 0.05
    assert np.array_equal(found[decided], leads[decided] > 0)


def test_a_page_with_wide_strokes():
    crop = case("noisy-page")[0][128:188, 192:262].repeat(2, 0).repeat(2, 1)
    pages, piece = predictor_of(crop, fs.Adaptive("pages", "dark", size=12)).specialist, whole(crop)
    full, shrunk = (page_leads(pages, pages.inputs(piece, scale)) for scale in (1, 2))
    delays = ndimage.zoom(np.maximum(shrunk, -2), 2, order=1, mode="nearest", grid_mode=True)
    leads = pages.with_maps(piece, 0, full + delays + pages.shift)
    assert np.allclose(leads, fired(pages, piece, "lead"), atol=0.01)


def with_random_context(shipped):
    """Random weights for colour and maps, so that they matter whatever the shipped ones have learnt."""
    (first, *middle, last), rng = shipped.networks["surround"], np.random.default_rng(0)
    hears, says = first.weights.copy(), last.weights.copy()
    for part in hears[:, GREY_INPUTS:], says[GAINS :: GAINS + 1]:
        part[:] = rng.integers(-40, 41, part.shape)
    scale = np.where(np.arange(len(says)) % (GAINS + 1) == GAINS, np.median(last.scale), last.scale)
    layers = replace(first, weights=hears), *middle, replace(last, weights=says, scale=scale)
    return replace(shipped, networks={"surround": layers})


@pytest.mark.parametrize(("colour", "maps"), [(True, False), (False, True), (True, True)])
def test_a_page_with_colour_and_maps(colour, maps):
    grey = case("two-inks")[0][40:101, 60:181]
    chances = np.random.default_rng(0).uniform(0, 0.7 * maps, (4, 4, 3)).astype(np.float32)
    pages = replace(
        predictor_of(grey, fs.Adaptive("pages", "dark", size=3)).specialist,
        weights=with_random_context(weights.load("pages")),
        maps=Maps(chances, grey.shape),
    )
    piece = whole(coloured(grey) if colour else grey)
    inputs, leads = pages.inputs(piece), fired(pages, piece, "lead")
    assert np.allclose(page_leads(pages, inputs), leads, atol=0.01)
    plain = fired(replace(pages, maps=Maps(0 * chances, grey.shape)), piece._replace(rgb=None), "lead")
    assert np.abs(leads - plain).max() > 0.5


@pytest.mark.parametrize(("scale", "colour"), [(0.5, False), (1, False), (2, False), (1, True)])
def test_objects(scale, colour):
    side = int(64 * scale)
    image = field(np.array([(18, 18), (20, 37), (48, 40)]) * scale, 10 * scale, (side - 3, side - 1)) // 16
    image = coloured(image) if colour else image
    model = fs.Adaptive("objects", "bright", size=objects.WORKING_SIZE * scale)
    specialist, piece, analysis = (
        predictor_of(image, model).specialist,
        whole(image),
        fs.analyze(image, model),
    )
    assert specialist.scale == scale
    coded = piece.pixels, specialist.level, specialist.span
    tone = objects.fire_input(*coded)
    assert np.array_equal(objects_reference.fire_input(*coded), tone)

    network = partial(objects.both_ways, SpikingNetwork(specialist.weights.networks["objects"]))
    response = objects.respond(specialist.stimulus(piece, tone), network)
    leads = objects_reference.simulate(*coded, response, scale, piece.region).leads() + specialist.shift
    assert np.allclose(leads, fired(specialist, piece, "lead"), atol=0.01)
    decided = np.abs(leads) > 0.01
    assert (decided.mean() > 0.99, analysis.objects.mean() > 0.1) == (True, True)
    assert np.array_equal(analysis.objects[decided], leads[decided] > 0)
    if scale == 1:
        assert np.array_equal(analysis.depth, response.depth[: side - 3, : side - 1])


def test_objects_upside_down_get_the_same_response():
    tone = objects.fire_input(field(shape=(64, 96)), 320, 2000)
    network = partial(objects.both_ways, weights.load("objects").network("objects"))
    upright, turned = (
        objects.respond(objects.stimulus(one, None, None), network) for one in (tone, tone[::-1, ::-1].copy())
    )
    assert np.ptp(upright.depth) > 200
    assert np.mean(upright.depth == turned.depth[::-1, ::-1]) > 0.99
    assert np.mean(upright.deadline == turned.deadline[::-1, ::-1]) > 0.99


def test_the_first_look():
    shipped, planes = weights.load("look"), [Summary(coloured(case("gutter")[0][100:160, 200:264]))]
    names = "views", "miniature"
    fast = FirstLook(planes, *map(shipped.network, names))
    plain = FirstLook(planes, *(SpikingNetwork(shipped.networks[name]) for name in names))
    assert np.array_equal(plain.fired, fast.fired)
    assert np.ptp(fast.fired) > 1
    assert plain.impression() == fast.impression()
