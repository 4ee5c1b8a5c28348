"""Inputs for the forms."""

import re
from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFileDialog, QLineEdit, QSpinBox, QWidget

from backends.i18n import _
from wizard_pages.widgets import button, row


def line(text: str, hint: str = "") -> QLineEdit:
    made = QLineEdit(text)
    made.setPlaceholderText(hint)
    return made


def steps_field(steps: int) -> QSpinBox:
    """After how many optimiser steps a command is stopped."""
    made = QSpinBox(maximum=1_000_000, value=min(steps, 1_000_000))
    made.setSpecialValueText(_("all"))
    made.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    made.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    made.setAccessibleName(_("Optimiser steps"))
    return made


def split_requirements(text: str) -> list[str]:
    """Those typed into one line, with spaces or commas between them, and perhaps inside them too."""
    return re.split(r"(?<![=<>!~,@\s])[\s,;]+(?=[A-Za-z])(?![^\[]*\])", text)


def choice(names: Mapping[str, str], chosen: str) -> QComboBox:
    made = QComboBox()
    made.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for value, name in ({chosen: chosen} | dict(names) if chosen not in names else names).items():
        made.addItem(name, value)
    made.setCurrentIndex(made.findData(chosen))
    return made


def ask_path(
    parent: QWidget, title: str, start: str, chosen: Callable[[str], object], save: bool = False
) -> QFileDialog:
    """A folder, or a file to write. It does not block: the engine's loop has to keep running."""
    dialog = QFileDialog(parent, title, start)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.AnyFile if save else QFileDialog.FileMode.Directory)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave if save else QFileDialog.AcceptMode.AcceptOpen)
    dialog.fileSelected.connect(chosen)
    dialog.open()
    return dialog


class PathField(QWidget):
    def __init__(self, title: str, text: str, hint: str = "") -> None:
        super().__init__()
        self.edit = line(text, hint)
        self.edit.setAccessibleName(title)
        self.setFocusProxy(self.edit)
        self.setLayout(
            row(self.edit, button(_("Browse…"), lambda: ask_path(self, title, self.text(), self.edit.setText)))
        )

    def text(self) -> str:
        return self.edit.text().strip()
