"""The dock widget. It only gathers choices and shows results; `jobs` does the work on another thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
import pandas
from napari.layers import Image, Labels, Shapes
from napari.qt.threading import FunctionWorker
from qtpy import QtWidgets as qt
from qtpy.QtCore import Qt, QTimer
from superqt import QLabeledDoubleSlider

from firstspike.napari import jobs
from firstspike.napari.regions import region_source
from firstspike.napari.table import ObjectTable

_PAUSE = 80  # ms without a change before a preview starts
_OWN_FILE = "Weights file..."
_PREVIEW_COLOURS = {None: "transparent", 0: "transparent", 1: "#e69f00"}
_MOST_LINES = 8
_WHOLE_IMAGE = "the whole image"
_PREVIEW = "firstspike preview"


def _placed(image: Image, corner: tuple[int, ...] = ()) -> dict[str, Any]:
    """What lays a new layer on `image`, with its first pixel at `corner`."""
    origin = image.affine.inverse(image.data_to_world(corner or (0,) * image.ndim))
    same = {name: getattr(image, name) for name in ("scale", "rotate", "shear", "affine", "units")}
    return same | {"translate": np.asarray(origin)}


class Widget(qt.QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self._images: list[Image] = []
        self._region_layers: list[Shapes | Labels] = []
        self._within: jobs.RegionSource | None = None  # kept until the layer changes, as is its calibration
        self._subject: jobs.Subject | None = None
        self._preview: Labels | None = None
        self._counted: Labels | None = None
        self._waiting: dict[str, tuple[Callable[[], Any], Callable[[Any], None]]] = {}
        self._show: Callable[[Any], None] | None = None  # what to do with the running job's result
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE)
        self._lay_out()
        self._connect()
        self._list_regions()
        self._list_images()

    def _lay_out(self) -> None:
        self.image, self.model, self.foreground = qt.QComboBox(), qt.QComboBox(), qt.QComboBox()
        self.model.addItems(["adaptive", "pages", "objects", "document", "paper", _OWN_FILE])
        self.kind, self.region = qt.QComboBox(), qt.QComboBox()
        self.kind.addItems(["auto", "objects", "page"])
        self.region.setToolTip("Count only inside the shapes or labels of a layer.")
        self.object_size = qt.QDoubleSpinBox(maximum=9999, decimals=1, suffix=" px", specialValueText="auto")
        self.object_size.setKeyboardTracking(False)
        self.object_size.setToolTip("The usual diameter of an object, or width of a stroke.")
        self.foreground.addItems(["auto", "dark", "bright"])
        self.sensitivity = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.sensitivity.setRange(-1, 1)
        self.sensitivity.setSingleStep(0.05)
        self.sensitivity.setToolTip("Higher keeps fainter foreground.")
        self.volume = qt.QCheckBox("The last three axes are a volume")
        self.live = qt.QCheckBox("Live preview", checked=True)
        self.split = qt.QCheckBox("Part objects that touch", checked=True)
        self.count, self.save = (
            qt.QPushButton("Label and measure"),
            qt.QPushButton("Save table...", enabled=False),
        )
        self.busy = qt.QProgressBar(maximum=1, textVisible=False, maximumHeight=4)
        self.status = qt.QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.table = qt.QTableView(selectionBehavior=qt.QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.verticalHeader().hide()
        form, layout = qt.QFormLayout(), qt.QVBoxLayout(self)
        for box in self.image, self.region, self.model:  # a long name must not widen the dock
            box.setSizePolicy(qt.QSizePolicy.Policy.Ignored, qt.QSizePolicy.Policy.Fixed)
        for name in "image", "region", "model", "kind", "object_size", "foreground", "sensitivity":
            form.addRow(name.removeprefix("object_").capitalize(), getattr(self, name))
        layout.addLayout(form)
        for part in (
            self.volume,
            self.live,
            self.split,
            self.count,
            self.busy,
            self.status,
            self.table,
            self.save,
        ):
            layout.addWidget(part, stretch=part is self.table)

    def _connect(self) -> None:
        layers = self.viewer.layers.events
        for event in layers.inserted, layers.removed, layers.reordered:
            event.connect(self._list_images)
            event.connect(self._list_regions)
        self.region.currentIndexChanged.connect(self._region_changed)
        self.viewer.dims.events.point.connect(self._changed)
        self.viewer.scene.camera.events.center.connect(self._panned)
        self.image.currentIndexChanged.connect(self._image_changed)
        self.model.textActivated.connect(self._model_picked)
        signals = (
            self.model.currentIndexChanged,
            self.foreground.currentIndexChanged,
            self.kind.currentIndexChanged,
            self.object_size.valueChanged,
            self.sensitivity.valueChanged,
        )
        for signal in *signals, self.volume.toggled, self.live.toggled:
            signal.connect(self._changed)
        self._pause.timeout.connect(self._start_preview)
        self.count.clicked.connect(self._start_count)
        self.save.clicked.connect(self._save)
        self.table.clicked.connect(self._go_to)

    @property
    def _image(self) -> Image | None:
        return self._images[self.image.currentIndex()] if self.image.currentIndex() >= 0 else None

    def _list_images(self, *_: Any) -> None:
        chosen, images = self._image, [layer for layer in self.viewer.layers if isinstance(layer, Image)]
        names = [layer.name for layer in images]
        if (
            images
            and images == self._images
            and names == [self.image.itemText(at) for at in range(len(names))]
        ):
            return
        for layer in images:
            layer.events.name.connect(self._list_images)
            layer.events.data.connect(self._image_changed)
        self.image.blockSignals(True)
        self.image.clear()
        self._images = images
        self.image.addItems(names)
        self.image.setCurrentIndex(images.index(chosen) if chosen in images else len(images) - 1)
        self.image.blockSignals(False)
        self._image_changed()

    @property
    def _region(self) -> Shapes | Labels | None:
        return self._region_layers[self.region.currentIndex() - 1] if self.region.currentIndex() > 0 else None

    def _list_regions(self, *_: Any) -> None:
        chosen = self._region
        layers = [
            one for one in self.viewer.layers if isinstance(one, Shapes | Labels) and "of" not in one.metadata
        ]
        for layer in layers:
            layer.events.name.connect(self._list_regions)
            for name in "data", "paint", "affine", "scale", "translate":
                if name in layer.events:
                    layer.events[name].connect(self._region_edited)
        self.region.blockSignals(True)
        self.region.clear()
        self._region_layers = layers
        self.region.addItems([_WHOLE_IMAGE, *(layer.name for layer in layers)])
        self.region.setCurrentIndex(layers.index(chosen) + 1 if chosen in layers else 0)
        self.region.blockSignals(False)
        if self._region is not chosen:
            self._region_changed()

    def _region_edited(self, event: Any) -> None:
        if event.source is self._region:
            self._region_changed()

    def _region_changed(self, *_: Any) -> None:
        self._within = None
        self._changed()

    def _regions(self, image: Image, subject: jobs.Subject) -> jobs.RegionSource | None:
        if self._within is None and self._region is not None:
            self._within = region_source(self._region, image, subject.shape)
        return self._within

    def _image_changed(self, *_: Any) -> None:
        image = self._image
        self._subject = image and jobs.Subject(image.data[0] if image.multiscale else image.data, image.rgb)
        self.count.setEnabled(image is not None)
        self.volume.setEnabled(image is not None and image.ndim > 2)
        self.status.setText("" if image else "Open an image.")
        self._region_changed()

    def _model_picked(self, name: str) -> None:
        if name == _OWN_FILE:
            if path := qt.QFileDialog.getOpenFileName(self, "Weights from firstspike train")[0]:
                self.model.insertItem(0, Path(path).name, path)
            self.model.setCurrentIndex(0)

    def _panned(self, *_: Any) -> None:
        if (
            self._preview is not None
            and self._subject
            and self._preview.data.shape[-2:] != self._subject.shape[-2:]
        ):
            self._changed()

    def _changed(self, *_: Any) -> None:
        for part in self.foreground, self.sensitivity, self.object_size:
            part.setEnabled(self.model.currentText() != "paper")
        self.kind.setEnabled(self.model.currentText() == "adaptive")
        self._pause.start()

    def _choices(self) -> jobs.Choices:
        choices = jobs.Choices(
            self.model.currentData() or self.model.currentText(),
            "auto",
            0.0,
            self.volume.isEnabled() and self.volume.isChecked(),
            kind=self.kind.currentText() if self.kind.isEnabled() else "auto",
        )
        if not self.foreground.isEnabled():
            return choices
        size, sensitivity = self.object_size.value() or None, self.sensitivity.value()
        return choices._replace(foreground=self.foreground.currentText(), sensitivity=sensitivity, size=size)

    def _start_preview(self) -> None:
        image, subject = self._image, self._subject
        if image is None or subject is None or not self.live.isChecked():
            self._remove_preview()
        elif self.isVisible() and self.model.currentText() != _OWN_FILE:
            point = np.array(self.viewer.dims.point, float)
            point[-2:] = self.viewer.scene.camera.center[-2:]
            at = np.rint(image.world_to_data(point)).clip(0, np.subtract(subject.shape, 1)).astype(int)
            work = partial(
                jobs.preview, subject, tuple(at.tolist()), self._choices(), self._regions(image, subject)
            )
            self._run("preview", work, partial(self._show_preview, image))

    def _start_count(self) -> None:
        image, subject, choices = self._image, self._subject, self._choices()
        if image is None or subject is None:
            return
        axes = 3 if choices.volume else 2
        sizes = [
            abs(scale) * unit for scale, unit in zip(image.scale[-axes:], image.units[-axes:], strict=True)
        ]
        known = all(size.check("[length]") for size in sizes)
        spacing = tuple(float(size.m_as("micrometer") if known else size.magnitude) for size in sizes)
        self._within = None  # undoing a stroke of paint sends no event
        self.live.setChecked(False)
        self.status.setText("Counting...")
        self._run(
            "count",
            partial(
                jobs.count,
                subject,
                choices,
                spacing,
                known,
                self.split.isChecked(),
                self._regions(image, subject),
            ),
            partial(self._show_count, image),
        )

    def _run(self, kind: str, work: Callable[[], Any], show: Callable[[Any], None]) -> None:
        """One job runs at a time, and of each kind only the latest waits."""
        self._waiting[kind] = work, show
        if self._show is None:
            self._next()

    def _next(self) -> None:
        self._show = None
        if self._waiting:
            work, self._show = self._waiting.pop(next(iter(self._waiting)))
            worker = FunctionWorker(work)
            worker.returned.connect(self._returned)
            worker.errored.connect(self._failed)
            worker.finished.connect(self._next)
            worker.start()
        self.busy.setMaximum(int(self._show is None))  # a maximum of 0 makes it move

    def _returned(self, result: Any) -> None:
        assert self._show is not None
        self._show(result)

    def _failed(self, error: Exception) -> None:
        self._remove_preview()
        self.status.setText(f"Error: {str(error) or type(error).__name__}")

    def _say(self, lines: list[str]) -> None:
        more = [f"And {len(lines) - _MOST_LINES:,} more doubts."] * (len(lines) > _MOST_LINES)
        self.status.setText("\n".join(lines[:_MOST_LINES] + more))

    def _remove_preview(self) -> None:
        if self._preview in self.viewer.layers:
            self.viewer.layers.remove(self._preview)
        self._preview = None

    def _show_preview(self, image: Image, preview: jobs.Preview) -> None:
        if image is not self._image or not self.live.isChecked():
            return
        placed, layer = _placed(image, preview.corner), self._preview
        if layer is not None and layer in self.viewer.layers and layer.metadata["of"] == id(image):
            layer.data, layer.translate = preview.objects, placed["translate"]
        else:
            self._remove_preview()
            layer = Labels(
                preview.objects,
                name=_PREVIEW,
                colormap=_PREVIEW_COLOURS,
                opacity=0.5,
                metadata={"of": id(image)},
                **placed,
            )
            drawing = self.viewer.layers.selection.active
            self._preview = self.viewer.add_layer(layer)
            if isinstance(drawing, Shapes | Labels):  # a new layer would take the pen from it
                self.viewer.layers.selection.active = drawing
        layer.editable = False  # the next preview would wipe what was painted
        self._say(preview.lines)

    def _show_count(self, image: Image, count: jobs.Count) -> None:
        """Always a new layer, because the last one may have been corrected by hand."""
        features = {"index": count.table["label"]} | count.table
        self._counted = self.viewer.add_labels(
            count.labels,
            name=f"{image.name} objects",
            features=features,
            metadata={"parents": count.parents},
            **_placed(image),
        )
        self._objects = ObjectTable(count.table)
        self.table.setModel(self._objects)
        self.table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.table.setSortingEnabled(True)
        self.table.resizeColumnsToContents()
        self.save.setEnabled(True)
        self._say(count.lines)

    def _go_to(self, cell: Any) -> None:
        layer, value = self._counted, partial(self._objects.value, cell.row())
        if layer is None or layer not in self.viewer.layers:
            return
        place = [value(axis) for axis in "zyx" if axis in self._objects.names]
        if "plane" in self._objects.names:
            place = [*np.unravel_index(value("plane"), layer.data.shape[: -len(place)]), *place]
        world = layer.data_to_world(place)
        layer.selected_label = value("label")
        self.viewer.dims.set_point(range(self.viewer.dims.ndim - len(world), self.viewer.dims.ndim), world)
        self.viewer.scene.camera.center = world[-2:]

    def _save(self) -> None:
        path = qt.QFileDialog.getSaveFileName(self, "Save the table", "objects.csv", "CSV (*.csv)")[0]
        if path and self._counted is not None:
            self._counted.features.drop(columns="index").to_csv(path, index=False)
            if parents := self._counted.metadata["parents"]:
                self._save_parents(parents, Path(path).with_suffix(".parents.csv"))

    def _save_parents(self, parents: dict[str, np.ndarray], suggested: Path) -> None:
        title = "Save the count of each region"
        if path := qt.QFileDialog.getSaveFileName(self, title, str(suggested), "CSV (*.csv)")[0]:
            pandas.DataFrame(parents).to_csv(path, index=False)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._changed()
