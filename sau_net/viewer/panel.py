"""The dock's controls and their layout. `dock` says what they do."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from sau_net.viewer.words import HINTS

SLIDER_STEPS = 1000


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.open_button = QPushButton("Open a folder…")
        self.previous, self.next = QPushButton("◀"), QPushButton("▶")
        self.files, self.models, self.channels = _choice(), _choice(), _choice()
        self.channel_row = _row(QLabel("Count in"), self.channels)
        self.count, self.note = _text("font-size: 13pt;"), _text("color: #e8a33d;")

        self.tools = {tool: QPushButton(tool) for tool in HINTS}
        for button in self.tools.values():
            button.setCheckable(True)
        self.whole = QPushButton("Box the whole image")
        self.classes, self.add_class, self.rename_class = (
            _choice(),
            QPushButton("Add…"),
            QPushButton("Rename…"),
        )
        self.teach, self.suggest = QPushButton("Teach"), QPushButton("Show me where to check")

        self.markers, self.ring = _choice(), QCheckBox("round the cell")
        self.slider, self.level, self.share = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox(), _text()
        self.slider.setRange(1, SLIDER_STEPS)
        self.level.setKeyboardTracking(False)
        self.level_row = _row(self.slider, self.level)

        self.save_model, self.count_folder = QPushButton("Save the model…"), QPushButton("Count the folder")
        self.report, self.kept_in = QPushButton("Open the report"), _text("font-size: 8pt;")

        self.message, self.bar, self.cancel = _text(), QProgressBar(), QPushButton("Cancel")
        self.progress_row = _row(self.bar, self.cancel)

        self.browsing = _column(
            _row(self.previous, self.files, self.next), _row(QLabel("Model"), self.models), self.channel_row
        )
        self.marking = _column(
            _heading("2. Where it is wrong, correct a box"),
            _row(*self.tools.values()),
            self.whole,
            _row(QLabel("Class"), self.classes, self.add_class, self.rename_class),
        )
        self.teaching = _column(_heading("3. Learn from all boxes"), _row(self.teach, self.suggest))
        self.calling = _column(
            _heading("4. Set a marker's level, if you have one"),
            _row(self.markers, self.ring),
            self.level_row,
            self.share,
        )
        self.finishing = _column(
            _heading("5. Finish"), _row(self.save_model, self.count_folder), self.report, self.kept_in
        )
        first = (_heading("1. Look at the counts"), self.open_button, self.browsing, self.count, self.note)
        steps = _column(*first, self.marking, self.teaching, self.calling, self.finishing)
        steps.layout().addStretch()

        scroll = QScrollArea()  # for small screens
        scroll.setWidget(steps)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        layout = QVBoxLayout(self)
        for widget in (scroll, self.message, self.progress_row):
            layout.addWidget(widget)
        self.setMinimumWidth(385)

    def say(self, text: str, *, failed: bool = False) -> None:
        ground = "#8c2f39" if failed else "#2d5a88"
        self.message.setStyleSheet(f"background: {ground}; color: white; padding: 8px; border-radius: 3px;")
        self.message.setText(text)


def offer(choice: QComboBox, options: dict[str | None, str], chosen: str | None) -> None:
    """options: the words for each value."""
    choice.clear()
    for value, words in options.items():
        choice.addItem(words, value)
    choice.setCurrentIndex(list(options).index(chosen))


def _choice() -> QComboBox:
    choice = QComboBox()
    choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return choice


def _text(style: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)  # it shows the names of files and classes
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(1)  # a long path must not widen the dock
    label.setStyleSheet(style)
    return label


def _heading(words: str) -> QLabel:
    label = _text("font-weight: bold; padding-top: 8px;")
    label.setText(words)
    return label


def _row(*widgets: QWidget) -> QWidget:
    row = _holding(QHBoxLayout(), widgets)
    for place, widget in enumerate(widgets):
        row.layout().setStretch(place, int(isinstance(widget, QComboBox | QSlider | QProgressBar)))
    return row


def _column(*widgets: QWidget) -> QWidget:
    return _holding(QVBoxLayout(), widgets)


def _holding(layout: QHBoxLayout | QVBoxLayout, widgets: tuple[QWidget, ...]) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder
