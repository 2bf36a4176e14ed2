"""The starter's images, split by their use."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cellcore.annotations import read_labels
from cellcore.images import Image, as_image, fit_channels

COMMON_FLUORESCENCE = {(256, 256), (360, 360)}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    image: Image  # grey
    labels: np.ndarray  # (y, x); each nucleus has its own value

    @property
    def is_fluorescent(self) -> bool:
        return self.kind in ("fluorescence", "bbbc039")

    @property
    def count(self) -> int:
        return int(np.count_nonzero(np.unique(self.labels)))

    @property
    def diameter_px(self) -> float:
        areas = np.bincount(self.labels.ravel())[1:]
        return float(2 * np.sqrt(np.median(areas[areas > 0]) / np.pi)) if self.count else 25.0


def load_fields(data_dir: Path) -> dict[str, list[Field]]:
    """Fields for `training`, `calibration`, `unseen` (kinds that are wholly left out) and `test`.

    In dsb2018 each experiment has an image size of its own, so the rare sizes are other labs' microscopes.
    """
    uses: dict[str, list[Field]] = {"training": [], "calibration": [], "unseen": [], "test": []}
    for kind in ("fluorescence", "histology", "brightfield"):
        for index, field in enumerate(_read(data_dir / "dsb2018" / kind, kind)):
            rare = kind == "fluorescence" and field.image.shape not in COMMON_FLUORESCENCE
            uses["unseen" if rare else "calibration" if index % 8 == 0 else "training"].append(field)
    for index, field in enumerate(_read(data_dir / "bbbc039", "bbbc039")):
        uses["test" if index % 2 else "calibration" if index % 10 == 0 else "training"].append(field)
    return uses


def magnified(image: Image, factor: float) -> Image:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return as_image(cv2.resize(np.asarray(image.pixels), None, fx=factor, fy=factor, interpolation=method))


def _read(folder: Path, kind: str) -> list[Field]:
    fields = []
    for path in sorted((folder / "images").iterdir()):
        image = fit_channels(as_image(path), 1, False, 2)[0]
        labels = np.asarray(read_labels(folder / "masks" / f"{path.stem}.png", image))[..., 0]
        fields.append(Field(path.name, kind, image, labels))
    return fields
