"""The model protocol, with a model so simple that every front end can be checked by hand."""

import json
import logging
import pickle
import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
import tifffile
from pictures import case, mosaic, page

import firstspike as fs
from firstspike.api import tuned
from firstspike.calibration import summary
from firstspike.engine import pipeline
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.engine.protocol import Decision, Prediction
from firstspike.neurons import network
from firstspike.pixels import Planes


def _reddest(window, block):
    return int(window[..., 0].max())


@dataclass(frozen=True)
class Red:
    """Foreground is what has over half of the image's greatest red. It is its own predictor."""

    level: int | None = None
    halo = 256

    @property
    def model(self):
        return self

    def calibrate(self, image):
        if self.level is not None:
            return image.then(lambda: self)
        return image.then(lambda top: Red(top // 2), image.fold(_reddest, max, 0))

    def predict(self, window, block, names):
        assert [part.start % 256 for part in block.tile.window] == [0, 0]
        assert (window.shape[2], window.flags.writeable) == (3, False)
        red = window[block.tile.inner][..., 0]
        planes = {"mask": red > self.level, "depth": red.astype(np.uint8)}
        return Prediction({name: planes[name] for name in planes.keys() & names}, "bright", [int(red.max())])

    def decide(self, tallies, shape):
        top = max(tally[0] for tally in tallies)
        doubt = f"it reaches {top}"
        return Decision(
            self,
            "bright",
            top <= self.level,
            (doubt,),
            "objects",
            9.0,
            top / 255,
            places={doubt: (0, 0, *shape)},
            field=np.ones((2, 2)),
        )


def colours(shape=(600, 700)):
    return np.random.default_rng(0).integers(0, 201, (*shape, 3), np.uint8)


@pytest.fixture(params=["one block", "many blocks"])
def _either_size(request):
    if request.param == "many blocks":
        request.getfixturevalue("small_blocks")


@pytest.mark.usefixtures("_either_size")
class TestAnyModel:
    @pytest.mark.parametrize("workers", [1, 3])
    def test_its_planes_and_its_decision_reach_the_analysis(self, workers):
        image = colours()
        result = fs.analyze(image, Red(), workers=workers)
        assert np.array_equal(result.mask, image[..., 0] > 100)
        assert np.array_equal(result.depth, image[..., 0])
        assert (result.model, result.kind, result.size, result.risk) == (Red(100), "objects", 9, 200 / 255)
        assert (result.places, result.field.shape) == ({"it reaches 200": (0, 0, 600, 700)}, (2, 2))

    def test_segment_calibrates_each_plane_and_analyze_the_stack(self):
        stack = np.stack([colours() // 4, colours()])
        assert np.array_equal(fs.segment(stack, Red())[0], stack[0, ..., 0] > 25)
        result = fs.analyze(stack, Red())
        assert np.array_equal(result.mask, stack[..., 0] > 100)
        assert (result.blank, result.risk, len(result.doubts), result.field) == (False, 200 / 255, 2, None)

    def test_it_sees_colour_on_white_in_memory_and_under_dask(self):
        da = pytest.importorskip("dask.array")
        image = np.dstack([colours(), np.full((600, 700), 255, np.uint8)])
        image[:50, :, 3] = 0
        expected = (image[..., 0] > 127) | (image[..., 3] == 0)
        assert np.array_equal(fs.segment(image, Red()), expected)
        assert np.array_equal(fs.segment(da.from_array(image, 170), Red()).compute(), expected)
        assert fs.calibrate(da.from_array(image, 170), Red()) == Red(127)

    def test_a_run_resumes_from_stored_states(self):
        image, kept = Stack.of(Planes(np.stack([colours(), colours() // 2])), Executor(2)), []

        def run(done):
            return list(pipeline.run(Red(), image, ["mask"], lambda plane, *_: kept.append(plane), done=done))

        first = run({})
        kept.clear()
        again = run(json.loads(json.dumps({step.name: step.state for step in first[:-1]})))
        assert kept == [1]
        decided = [[step.decision.to_json() for step in steps if step.decision] for steps in (first, again)]
        assert decided[0] == decided[1]
        assert len(decided[0]) == 2


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("model", [fs.Adaptive(), fs.Paper()], ids=["adaptive", "paper"])
def test_a_predictor_survives_pickling(model):
    image = Stack.of(Planes(mosaic()), Executor(1))
    predictor, mask = pickle.loads(pickle.dumps(model.calibrate(image))), fs.segment(mosaic(), model)
    for block, call in image.calls(lambda *given: predictor.predict(*given, ["mask"]), model.halo, 1):
        assert np.array_equal(call().planes["mask"], mask[block.tile.core])


def test_a_small_plane_is_surveyed_once_and_fires_once(monkeypatch):
    calls = []
    for owner, name in (summary, "survey"), (network, "respond"):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, f=original: calls.append(f.__name__) or f(*given))
    fs.analyze(page()[0])
    assert calls == ["survey", "respond"]


@pytest.mark.parametrize("name", ["blank-page", "empty-field"])
def test_spike_times_take_the_side_that_the_mask_takes(name):
    for image in case(name)[0], ~case(name)[0]:
        side = fs.Adaptive(foreground=fs.analyze(image).foreground)
        assert np.array_equal(fs.spike_times(image), fs.spike_times(image, side))


def test_tuned_passes_on_size_and_kinds():
    expected = replace(fs.Adaptive(), size=12.0, kinds=("page",))
    assert tuned("adaptive", size=12, kinds=["page"]) == expected
    assert tuned("paper", kinds=("page",)) == fs.Paper()
    for model, settings, cause in [
        ("paper", {"size": 3}, "no size"),
        ("adaptive", {"size": 0}, "above 0"),
        ("adaptive", {"kind": "cells"}, "unknown kind 'cells'"),
        ("adaptive", {"kinds": ()}, "one or more"),
    ]:
        with pytest.raises(fs.InputError, match=cause):
            tuned(model, **settings)


def test_decisions_are_logged(caplog):
    with caplog.at_level(logging.INFO, "firstspike"):
        fs.segment(colours((9, 9)), Red())
    assert "objects, bright foreground, size 9 px, risk 0." in caplog.text


def test_verbose_names_each_page_and_is_off_by_default(command):
    tifffile.imwrite(
        "two.tif", np.stack([page()[0], page()[0] * 0 + 250]), photometric="minisblack", metadata=None
    )
    _, _, said = command("segment", "two.tif", "-o", "a.tif", "-v")
    assert re.search(
        r"two.tif, page 1: page, dark foreground, size [\d.]+ px, risk [\d.]+\. Calibration took", said
    )
    assert re.search(r"two.tif, page 2: page, dark foreground, .*blank", said)
    assert command("segment", "two.tif", "-o", "b.tif")[2] == ""
