"""The trainer: its gradients, its rounding, and its command."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from firstspike.training.mixture import Mixture
from firstspike.training.recipes import GENERAL
from firstspike.training.samples import draw_sample, prepare
from pictures import COMMAND, grainy, hear_ctrl_c, load, page, print_on
from PIL import Image

import firstspike as fs
from firstspike.models import weights
from firstspike.neurons.network import respond
from firstspike.scores import f_measure
from firstspike.training.collections import pairs
from firstspike.training.labelled import read_labelled

torch = pytest.importorskip("torch")
from firstspike.training.descent import Descent, loss_of  # noqa: E402

from firstspike.training import network  # noqa: E402


def crops(count, seed=0):
    mixture = Mixture([], [], seed)
    return [draw_sample(mixture.rng, mixture.pick()[0], 64, 1) for _ in range(count)]


def test_the_test_part_is_never_trained_on(public):
    training, test = ({pair.path for pair in pairs(public / "data", test=part)} for part in (False, True))
    assert (len(training), len(test), training & test) == (249, 144, set())
    assert not any("dibco2013" in path.parts or "dibco2014" in path.parts for path in training)


def test_the_backward_pass_is_the_transpose_of_the_forward_pass():
    samples, generator = crops(2), torch.Generator().manual_seed(0)
    gains = (0.5 + torch.rand(2, 16, 7, 16, generator=generator)).requires_grad_()
    error = torch.rand(2, 64, 64, generator=generator)
    weighed = (network.OutputNeurons.apply(gains, samples) * error).sum()
    weighed.backward()
    assert (gains.grad * gains).sum().item() == pytest.approx(weighed.item(), rel=1e-3)


def test_descent_learns_and_rounding_keeps_the_mask():
    image, ink = page((128, 192))
    samples = [prepare(image, ink, np.ones_like(ink), 220.0, -170.0)]
    torch.manual_seed(0)
    descent = Descent(network.new_surround(GENERAL.plan))
    losses = [descent.down(loss_of(descent.leads(samples), samples), 0.005) for _ in range(40)]
    assert losses[-1] < losses[0] / 3
    exact = descent.leads(samples)[0].detach().numpy() > 0
    layers = network.to_spiking(descent.network, [network.stimulus(samples)])
    spiking = weights.Weights(layers, np.zeros(1), "test")
    (strip,) = respond(image, 220.0, -170.0, spiking.surround, 64).strips(slice(0, 128), 0.0)
    assert np.mean((strip.lead() > 0) != exact) < 0.002


def test_the_command_is_seeded(tmp_path):
    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    words = [
        sys.executable,
        "-m",
        "firstspike.training.shipped",
        "document",
        "--steps",
        "3",
        "--pictures",
        "5",
    ]
    runs = [subprocess.Popen([*words, "--data", tmp_path, "--fonts", tmp_path, "-o", file]) for file in files]
    assert [run.wait() for run in runs] == [0, 0]
    assert weights.load(files[0]).checksum() == weights.load(files[1]).checksum()


def test_weights_come_back_from_their_file_as_the_same_network():
    layers, samples = weights.load("general").layers, crops(6)
    closed_form = network.from_spiking(layers).activations(network.stimulus(samples))[-1].permute(0, 2, 3, 1)
    ticks = np.stack([weights.load("general").surround(sample.features) for sample in samples])
    assert np.abs((closed_form.detach().numpy() * 32 + 128).clip(0, 255) - ticks).mean() < 1.5


def test_narrowing_drops_the_neurons_that_say_nothing():
    torch.manual_seed(0)
    wide, batch = network.ClosedForm("1x6 2x6 +1x6 1x2", 3), torch.randn(2, 3, 8, 8)
    with torch.no_grad():
        for steady, layer in enumerate(wide.convolutions[:-1]):
            layer.bias[:], layer.weight[steady] = 3, 0
    slim = network.narrowed(wide, "1x5 2x5 +1x5 1x2", batch)
    assert torch.allclose(slim(batch), wide(batch), atol=1e-5)


def pale_and_black(seed):
    """A page whose owner wants only the black ink, which the default would never guess."""
    ink, pale = print_on((192, 256), seed=seed), (np.arange(192)[:, None] // 44 + seed) % 2 == 0
    return grainy(220 - ink * np.where(pale, 75, 190), seed=seed), (ink > 0.5) & ~pale


def collection(count=3, partial=False):
    for folder in "images", "masks":
        Path(folder).mkdir()
    for seed in range(count):
        image, truth = pale_and_black(seed)
        mask = ~truth * np.uint8(255)
        if partial:
            mask[:, 170:] = 128
        Image.fromarray(image).save(f"images/{seed}.png")
        Image.fromarray(mask).save(f"masks/{seed}_gt.png")


def test_three_partly_labelled_images_teach_what_the_default_cannot_know(command, monkeypatch):
    collection(partial=True)
    ticks = itertools.count()  # a clock that counts steps, so that a slow machine trains as far as a fast one
    monkeypatch.setattr("firstspike.training.fitting.time", SimpleNamespace(monotonic=lambda: next(ticks)))
    status, said, _ = command(
        "train", "images", "masks", "-o", "mine", "--minutes", "2.5", "--start", "general"
    )
    assert (status, "black in masks, which is dark" in said, "Use it with" in said) == (0, True, True)
    image, truth = pale_and_black(8)
    assert f_measure(~fs.segment(image, "mine"), truth) > f_measure(~fs.segment(image), truth) + 10
    assert (fs.Adaptive("mine").foreground, fs.analyze(image, "mine").weights_version) == (
        "dark",
        "general-1+trained",
    )


def test_it_says_when_it_did_not_beat_the_default(command):
    collection()
    for seed in range(3):
        Image.fromarray(fs.segment(pale_and_black(seed)[0])).save(f"masks/{seed}_gt.png")
    assert "did not beat" in command("train", "images", "masks", "-o", "mine", "--minutes", "0.001")[1]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_keeps_the_best_model(here):
    collection()
    words = [*COMMAND, "train", "images", "masks", "-o", "mine"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as run:
        assert any("saved" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        assert "and the default" in run.stdout.read()
    assert (run.returncode, fs.Adaptive("mine").foreground) == (130, "dark")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("masks/1_gt.png").unlink(), "1.png: nothing in the other folder"),
        (lambda: Image.new("1", (9, 9)).save("masks/2_gt.png"), "2.png: its size"),
        (lambda: [Image.new("1", (256, 192)).save(path) for path in Path("masks").iterdir()], "are empty"),
        (lambda: [path.unlink() for path in Path().glob("*/0*.png")], "at least 3"),
    ],
)
def test_faults_in_the_data_are_named_before_training(command, spoil, cause):
    collection()
    spoil()
    status, _, complaint = command("train", "images", "masks", "-o", "mine")
    assert (status, cause in complaint, Path("mine").exists()) == (2, True, False), complaint


def test_transparent_pixels_and_a_chosen_value_are_unlabelled(here):
    collection()
    truth = pale_and_black(0)[1]
    left = np.broadcast_to(np.arange(256) < 100, truth.shape)
    Image.fromarray(np.dstack([~truth, left]) * np.uint8(255)).save("masks/0_gt.png")
    Image.fromarray(np.where(left, 255 - 255 * pale_and_black(1)[1], 7).astype(np.uint8)).save(
        "masks/1_gt.png"
    )
    (first, second, _), white = read_labelled(Path("images"), Path("masks"), None, unlabelled=7)
    assert np.array_equal([first.known, second.known, first.truth], [left, left, truth & left])
    assert not white


def test_a_mask_with_only_background_strokes_has_no_foreground(here):
    collection()
    for seed in range(3):
        labels = 1 + pale_and_black(seed)[1] * (seed > 0)
        Image.fromarray(np.where(np.arange(256) < 99, labels, 0).astype(np.uint8)).save(
            f"masks/{seed}_gt.png"
        )
    labelled, _ = read_labelled(Path("images"), Path("masks"), True, unlabelled=0)
    assert [bool(one.truth.any()) for one in labelled] == [False, True, True]


@pytest.mark.parametrize(("suffix", "gain"), [(".jpg", 1), (".tif", 257)])
def test_mid_grey_is_unlabelled_however_it_is_saved(here, suffix, gain):
    collection(partial=True)
    path = Path("masks/0_gt.png")
    Image.fromarray(load(path).astype("u2") * gain if gain > 1 else load(path)).save(path.with_suffix(suffix))
    path.unlink()
    first = read_labelled(Path("images"), Path("masks"), None)[0][0]
    assert first.known.mean() == pytest.approx(170 / 256, abs=0.02)
    assert f_measure(first.truth, pale_and_black(0)[1] & first.known) > 95


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_painted_labels_are_a_palettes_indices(here, suffix):
    collection()
    truth = pale_and_black(0)[1] & (np.arange(256) < 99)
    for seed in range(3):
        Path(f"masks/{seed}_gt.png").unlink()
        labels = np.where(np.arange(256) < 99, 1 + pale_and_black(seed)[1], 0)
        painted = Image.fromarray(labels.astype(np.uint8))
        painted.putpalette([0, 0, 0, 0, 255, 0, 255, 0, 0])  # the objects' red is the darker colour
        painted.save(f"masks/{seed}{suffix}")
    assert np.array_equal(read_labelled(Path("images"), Path("masks"), True, unlabelled=0)[0][0].truth, truth)


def test_an_object_whose_number_is_mid_grey_is_still_an_object(here):
    collection()
    numbers = np.kron(np.arange(1, 193).reshape(12, 16), np.pad(np.ones((5, 5)), (0, 11)))
    Image.fromarray(numbers.astype(np.uint8)).save("masks/0_gt.png")
    first = read_labelled(Path("images"), Path("masks"), True)[0][0]
    assert (np.array_equal(first.truth, numbers > 0), first.known.all()) == (True, True)
