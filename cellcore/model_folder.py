"""The folder that holds a model: `model.json`, `weights.npz` and `model.onnx`. Loading it runs no code."""

import hashlib
import io
import json
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from cellcore.errors import InputError
from cellcore.migrations import current_format, migrated

FORMAT = "sau-mil-net"
CARD, WEIGHTS, GRAPH = "model.json", "weights.npz", "model.onnx"
_HEADER = ("format", "format_version", "kind", "sha256")

Card = TypeVar("Card", bound=BaseModel)


@dataclass(frozen=True)
class StoredModel(Generic[Card]):
    card: Card
    graph: bytes
    weights: bytes  # the contents of weights.npz
    fingerprint: str  # changes whenever the model does
    more: dict[str, bytes]  # any further files, by name


def pack_weights(weights: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **weights)
    return buffer.getvalue()


def unpack_weights(packed: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return dict(arrays)


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where saving would destroy something. Call it before long work, too."""
    if not folder.exists():
        parent = next(parent for parent in folder.absolute().parents if parent.exists())
        if not parent.is_dir():
            raise InputError(f"{folder}: cannot be made, because {parent} is a file. Choose another name.")
        return
    if Path.cwd().is_relative_to(folder.resolve()):  # saving swaps the folder for a new one
        raise InputError(
            f"{folder} is or holds the working directory. Name a folder for the model inside it."
        )
    if folder.is_dir() and not any(folder.iterdir()):
        return
    if not _is_model(folder):
        raise InputError(
            f"{folder} exists and is not a model folder, so it is left alone. Choose a new name."
        )
    if not overwrite:
        raise InputError(
            f"{folder} already holds a model. Choose a new name, or replace it with --overwrite."
        )


def new_log_folder(model: Path) -> Path:
    """For one run's logs and report. It is beside the model, which an unfinished run must not touch."""
    model = model.resolve()
    return model.with_name(f"{model.name}-logs") / datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")


def save_model(
    folder: Path,
    kind: str,
    card: BaseModel,
    graph: bytes,
    weights: bytes,
    *,
    more: Mapping[str, bytes] = {},
    overwrite: bool = False,
) -> None:
    """Write the model beside `folder`, then swap it in, so that a failure leaves an old model whole."""
    folder = folder.resolve()
    check_destination(folder, overwrite=overwrite)
    files = {GRAPH: graph, WEIGHTS: weights, **more}
    header = {"format": FORMAT, "format_version": current_format(kind), "kind": kind}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    document = header | card.model_dump(mode="json") | {"sha256": checksums}
    files[CARD] = json.dumps(document, indent=1, ensure_ascii=False).encode()

    staging = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}")
    new, old = staging / "new", staging / "old"
    try:
        if folder.exists():  # whatever else the user keeps in the folder stays
            shutil.copytree(
                folder, new, symlinks=True, ignore=lambda at, _: files if Path(at) == folder else ()
            )
        new.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (new / name).write_bytes(content)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(staging, ignore_errors=True)


def load_model(folder: Path, kind: str, card_type: type[Card]) -> StoredModel[Card]:
    if not (folder / CARD).is_file():
        cause = f"it has no {CARD}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a model folder: {cause}. Give the folder that training wrote.")
    try:
        text = (folder / CARD).read_bytes()
        document = json.loads(text)
        if document["kind"] != kind:
            raise InputError(f"{folder} is a {document['kind']} model, and this job needs a {kind} model.")
        if document["format_version"] > current_format(kind):
            raise InputError(
                f"{folder} has model format {document['format_version']}, and this version reads up to "
                f"{current_format(kind)}. Upgrade sau-mil-net."
            )
        card = card_type.model_validate({k: v for k, v in migrated(document).items() if k not in _HEADER})
        files = {
            Path(name).name: _read_checked(folder, Path(name).name, sum)
            for name, sum in document["sha256"].items()
        }
        graph, weights = files.pop(GRAPH), files.pop(WEIGHTS)
    except InputError:
        raise
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{CARD} cannot be understood") from error
    return StoredModel(card, graph, weights, hashlib.sha256(text).hexdigest()[:16], files)


def _read_checked(folder: Path, name: str, checksum: str) -> bytes:
    if not (folder / name).is_file():
        raise _damaged(folder, f"{name} is missing")
    content = (folder / name).read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise _damaged(folder, f"{name} has changed since it was saved")
    return content


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder}: the model is damaged ({cause}). Copy the whole folder again, or retrain.")


def _is_model(folder: Path) -> bool:
    try:
        return json.loads((folder / CARD).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False
