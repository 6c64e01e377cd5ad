"""A table of objects for Qt. Cells are made only when they are shown, so a million rows cost nothing."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt

_TEXT = Qt.ItemDataRole.DisplayRole


class ObjectTable(QAbstractTableModel):
    def __init__(self, columns: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.columns, self.names = columns, list(columns)
        self.order = np.arange(columns["label"].size)

    def value(self, row: int, name: str) -> Any:
        return self.columns[name][self.order[row]].item()

    def rowCount(self, *_: Any) -> int:
        return self.order.size

    def columnCount(self, *_: Any) -> int:
        return len(self.names)

    def headerData(self, section: int, orientation: Any, role: int = _TEXT) -> str | None:
        return self.names[section] if role == _TEXT and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: Any, role: int = _TEXT) -> str | None:
        if role != _TEXT:
            return None
        value = self.value(index.row(), self.names[index.column()])
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        self.order = np.argsort(self.columns[self.names[column]], kind="stable")
        self.order = self.order[:: -1 if order == Qt.SortOrder.DescendingOrder else 1]
        self.endResetModel()
