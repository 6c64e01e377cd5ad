"""Particle measures, and which objects are counted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import regionprops

import firstspike as fs


@given(arrays(np.int32, (9, 11), elements=st.integers(0, 3)), st.sampled_from([(1.0, 1.0), (0.5, 2.0)]))
def test_hulls_agree_with_scikit_image(labels, spacing):
    table = fs.measure(labels, pixel_size=spacing)
    assert table["solidity"] == pytest.approx([one.solidity for one in regionprops(labels)])
    for name, scale in ("feret_max", (1, 1)), ("feret_max_um", spacing):
        expected = [one.feret_diameter_max for one in regionprops(labels, spacing=scale)]
        assert table[name] == pytest.approx(expected)


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 130])
def test_the_smallest_feret_diameter_is_the_width_of_a_rod(degrees):
    y, x = np.indices((120, 120)) - 59.5
    along, across = (
        np.cos(np.radians(turn)) * x + np.sin(np.radians(turn)) * y for turn in (degrees, degrees + 90)
    )
    table = fs.measure((abs(along) < 50) & (abs(across) < 10), pixel_size=0.5)
    assert table["feret_min"] == pytest.approx([20], abs=1)
    assert table["feret_min_um"] == pytest.approx(table["feret_min"] / 2)
