"""The trainer: its gradients, its rounding, and its command."""

import subprocess
import sys

import numpy as np
import pytest

from firstspike.models import weights
from firstspike.neurons.network import respond
from firstspike.training.collections import pairs
from firstspike.training.mixture import Mixture
from firstspike.training.samples import draw_sample, prepare

torch = pytest.importorskip("torch")
from firstspike.training import network  # noqa: E402
from firstspike.training.descent import Descent  # noqa: E402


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
    from pictures import page

    image, ink = page((128, 192))
    samples = [prepare(image, ink, np.ones_like(ink), 220.0, -170.0)]
    torch.manual_seed(0)
    descent = Descent(network.Surround(network.GENERAL))
    losses = [descent.step(samples, 0.005) for _ in range(40)]
    assert losses[-1] < losses[0] / 3
    exact = (
        network.OutputNeurons.apply(descent.network(network.stimulus(samples)), samples)[0].detach().numpy()
        > 0
    )
    spiking = weights.Weights(network.to_spiking(descent.network, [samples]), np.zeros(1), "test")
    (strip,) = respond(image, 220.0, -170.0, spiking.surround, 64).strips(slice(0, 128), 0.0)
    assert np.mean((strip.lead() > 0) != exact) < 0.002


def test_the_command_is_seeded(tmp_path):
    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    words = [sys.executable, "-m", "firstspike.training.shipped", "--steps", "3", "--pictures", "5"]
    runs = [subprocess.Popen([*words, "--data", tmp_path, "--fonts", tmp_path, "-o", file]) for file in files]
    assert [run.wait() for run in runs] == [0, 0]
    assert weights.load(files[0]).checksum() == weights.load(files[1]).checksum()
