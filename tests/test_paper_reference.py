"""The plain simulation, on cases that can be checked by hand, and against NEST."""

import math

import numpy as np
import pytest
from pictures import DATA, load

import firstspike as fs
from firstspike.neurons import paper_reference as reference
from firstspike.neurons.paper_reference import Spike

PUBLISHED = fs.Paper()


def test_a_lone_neuron_fires_with_its_own_pixel():
    assert reference.spike_times([[51]], fs.Paper(field=1, w_max=15)).tolist() == [[3.0]]


def test_the_potential_leaks_between_spikes():
    trace = list(reference.integrate([Spike(20, 10), Spike(0, 10)], PUBLISHED))
    assert trace == [(0, -60), (20, pytest.approx(-60 + 10 / math.e))]


def test_a_neuron_ignores_what_comes_after_it_fires():
    spikes = [Spike(1, 8), Spike(2, 8), Spike(3, 100)]
    assert [t for t, _ in reference.integrate(spikes, PUBLISHED)] == [1, 2]
    assert reference.firing_time(spikes, PUBLISHED) == 2


def test_ties_add_without_leak_and_the_threshold_itself_fires():
    assert reference.firing_time([Spike(4, 5)] * 3, PUBLISHED) == 4
    assert reference.firing_time([Spike(4, 5)] * 2 + [Spike(4.01, 5)], PUBLISHED) == math.inf


def test_weights_fall_with_grey_difference_and_distance():
    grey, weight = np.array([[0.0, 255.0]]), reference.published_weight(PUBLISHED)
    spikes = list(reference.inputs(grey, reference.published_times(grey, PUBLISHED), 0, 0, 5, weight))
    assert spikes == [(0, 5, 0, 0), (15, pytest.approx(5 * math.exp(-1 - 1 / 3)), 0, 1)]


def test_a_corner_gets_less_input_and_may_never_fire():
    # With 3 x 3, a corner gets 5 (1 + exp(-1/3))^2 = 14.7 mV of the 15 that it needs.
    times = reference.spike_times(np.full((3, 3), 102), fs.Paper(field=3))
    assert times.tolist() == [[math.inf, 6, math.inf], [6, 6, 6], [math.inf, 6, math.inf]]


@pytest.mark.parametrize("simulate", [reference.spike_times, fs.spike_times])
def test_the_times_are_those_of_nest(simulate):
    expected = np.load(DATA / "nest" / "spike_times_ms.npy")
    assert np.isinf(expected).sum() == 62
    np.testing.assert_allclose(simulate(load(DATA / "nest" / "input.png"), PUBLISHED), expected, atol=1e-5)
