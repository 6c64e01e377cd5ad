"""The plugin in a real napari window. It needs a display, such as that of `xvfb-run`."""

import os
import sys
import threading

import numpy as np
import pytest
from pictures import CASES, case, discs, field, grainy, load, mosaic, print_on

import firstspike as fs

napari = pytest.importorskip("napari")
pytest.importorskip("pytestqt")
if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("there is no display", allow_module_level=True)
from qtpy.QtCore import Qt, QTimer  # noqa: E402
from qtpy.QtWidgets import QFileDialog  # noqa: E402


@pytest.fixture
def opened(qtbot):
    """A viewer, the widget as the Plugins menu opens it, and a function that waits until it is idle."""
    viewer = napari.Viewer()
    widget = viewer.window.add_plugin_dock_widget("firstspike")[1]

    def settle():
        qtbot.waitUntil(lambda: not widget._pause.isActive() and widget.busy.maximum() == 1, timeout=90_000)

    yield viewer, widget, settle
    settle()
    viewer.close()


def previewed(viewer):
    return viewer.layers["firstspike preview"].data > 0


def test_the_preview_follows_every_choice(opened):
    viewer, widget, settle = opened
    assert (widget.status.text(), widget.count.isEnabled()) == ("Open an image.", False)
    image = viewer.add_image(case("noisy-page")[0]).data
    for change, model in [
        (lambda: None, "adaptive"),
        (lambda: widget.sensitivity.setValue(0.5), fs.Adaptive(sensitivity=0.5)),
        (lambda: widget.model.setCurrentText("document"), fs.Adaptive("document", sensitivity=0.5)),
        (lambda: widget.foreground.setCurrentText("bright"), fs.Adaptive("document", "bright", 0.5)),
        (lambda: widget.model.setCurrentText("paper"), "paper"),
    ]:
        change()
        settle()
        assert np.array_equal(previewed(viewer), fs.analyze(image, model).objects)
    viewer.layers.remove(viewer.layers[0])
    settle()
    assert len(viewer.layers) == 0


def test_labels_and_a_table_in_micrometres(opened, qtbot, tmp_path, monkeypatch):
    viewer, widget, settle = opened
    image = load(CASES / "touching-discs.png")
    viewer.add_image(image, name="<b>discs", scale=(500, 500), units="nm", translate=(9000, 0))
    qtbot.mouseClick(widget.count, Qt.MouseButton.LeftButton)
    settle()
    labels, rows = viewer.layers["<b>discs objects"], widget.table.model()
    assert np.array_equal(labels.data, fs.label(fs.analyze(image)))
    assert (widget.status.text(), rows.rowCount(), list(labels.translate)) == ("100 objects.", 100, [9000, 0])
    assert np.allclose(labels.features["area_um2"], labels.features["area"] / 4)
    widget.table.sortByColumn(rows.names.index("area"), Qt.SortOrder.DescendingOrder)
    widget.table.clicked.emit(rows.index(0, 0))
    assert labels.selected_label == labels.features["label"][labels.features["area"][::-1].idxmax()]
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.csv"), ""))
    widget.save.click()
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 101
    viewer.reset_view()
    shot = viewer.screenshot(flash=False)[..., :3]
    assert np.mean(np.ptp(shot, axis=2) > 20) > 0.03  # the labels are drawn in colour


def test_a_series_and_a_volume(opened):
    viewer, widget, settle = opened
    stack = grainy(20 + 120.0 * discs((24, 64, 64), [(8, 20, 20), (15, 44, 44)], 7))
    viewer.add_image(stack, scale=(2, 1, 1))
    viewer.dims.set_current_step(0, 8)
    settle()
    assert np.array_equal(previewed(viewer)[0], fs.analyze(stack[8]).objects)
    assert viewer.layers["firstspike preview"].translate[0] == 16
    widget.count.click()
    settle()
    assert viewer.layers[-1].features["label"].is_unique
    assert len(viewer.layers[-1].features) > 20
    widget.volume.setChecked(True)
    widget.count.click()
    settle()
    assert viewer.layers[-1].features["z"].round().tolist() == [8, 15]
    assert (len(viewer.layers), "volume_um3" in viewer.layers[-1].features) == (3, False)


@pytest.mark.usefixtures("small_blocks")
def test_a_large_colour_pyramid_is_previewed_where_the_view_is(opened):
    viewer, _, settle = opened
    colour = np.dstack([mosaic()] * 3)
    viewer.add_image([colour, colour[::2, ::2]], multiscale=True)
    settle()
    viewer.scene.camera.center = 200, 800
    settle()
    assert list(viewer.layers["firstspike preview"].translate) == [72, 672]
    assert np.array_equal(previewed(viewer), fs.analyze(mosaic()[72:328, 672:928]).objects)


def test_doubts_and_errors_are_shown(opened, tmp_path, monkeypatch):
    viewer, widget, settle = opened
    result = fs.analyze(viewer.add_image(grainy(180 - 24 * print_on((300, 400), 14), 10)).data)
    settle()
    for said in (
        f"Doubt: {result.doubts[0]}",
        f"Kind: page. Size: {result.size:.1f} px. Risk: {result.risk:.2f}",
    ):
        assert said in widget.status.text()
    (tmp_path / "mine").write_text("no weights")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "mine"), ""))
    widget.model.textActivated.emit("Weights file...")
    settle()
    assert ("is damaged" in widget.status.text(), len(viewer.layers)) == (True, 1)


def test_the_window_lives_while_a_job_runs(opened, monkeypatch):
    viewer, widget, settle = opened
    started, window_lived, analyze = threading.Event(), threading.Event(), fs.analyze

    def held_up(*arguments, **options):
        started.set()
        assert window_lived.wait(20)
        return analyze(*arguments, **options)

    monkeypatch.setattr(fs, "analyze", held_up)
    timer = QTimer(interval=10)
    timer.timeout.connect(lambda: started.is_set() and window_lived.set())
    timer.start()
    viewer.add_image(field())
    settle()
    timer.stop()
    assert "bright" in widget.status.text()


def test_the_kind_and_the_size_reach_the_model(opened, monkeypatch):
    viewer, widget, settle = opened
    models, analyze = [], fs.analyze
    monkeypatch.setattr(
        fs, "analyze", lambda image, model, **more: analyze(image, models.append(model) or model, **more)
    )
    viewer.add_image(field())
    widget.kind.setCurrentText("objects")
    widget.object_size.setValue(24)
    settle()
    assert (models[-1].kind, models[-1].size, "picture" in models[-1].kinds) == ("objects", 24, False)


def test_shapes_and_labels_as_the_region(opened, tmp_path, monkeypatch):
    viewer, widget, settle = opened
    viewer.add_image(field(), scale=(2, 2), translate=(100, 0))
    shapes = viewer.add_shapes([[(110, 10), (210, 110)]], shape_type="rectangle", name="drawn")
    widget.region.setCurrentText("drawn")
    settle()
    assert (previewed(viewer)[30, 30], previewed(viewer)[30, 90]) == (True, False)
    assert viewer.layers.selection.active is shapes
    shapes.add_ellipses([[(280, 120), (44, 44)], [(330, 220), (20, 20)]])
    settle()
    assert previewed(viewer)[90, 60]
    widget.count.click()
    settle()
    assert viewer.layers[-1].features["parent"].tolist() == [1, 2]
    names = iter(["a.csv", "b.csv"])
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / next(names)), ""))
    widget.save.click()
    assert [line[:4] for line in (tmp_path / "b.csv").read_text().split()[1:]] == ["1,1,", "2,1,", "3,0,"]

    painted = viewer.add_labels(np.zeros((128, 128), int), name="painted", scale=(2, 2))
    widget.region.setCurrentText("painted")
    widget.live.setChecked(True)
    settle()
    assert "does not lie on" in widget.status.text()
    painted.translate, painted.brush_size = (100, 0), 50
    painted.paint((30, 90), 5)
    widget.count.click()
    settle()
    assert viewer.layers[-1].features["parent"].tolist() == [5]
    viewer.layers.remove(painted)
    assert widget.region.currentText() == "the whole image"
