"""Fetching the pretrained encoder, and turning it into the graph that training and grading both run."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cellcore.console import say
from cellcore.engine import Engine
from cellcore.errors import InputError
from cellcore.nn.export import to_onnx
from mil_net.card import Vit
from mil_net.nn.quantise import quantise
from mil_net.nn.vit import build_vit, load_dinov2
from mil_net.recipes import DINOV2_SMALL, Pretrained

FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class FrozenEncoder:
    vit: Vit
    model: keras.Model
    engine: Engine

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """(y, x, channel) to (patch row, patch column, feature)."""
        return self.engine(np.ascontiguousarray(pixels[None]))[0][0]


def load_encoder(
    channels: int, folder: Path | None = None, source: Pretrained = DINOV2_SMALL
) -> FrozenEncoder:
    """From `folder`, or else from the Hugging Face Hub. One encoder can serve many trainings."""
    folder = folder or download(source)
    say("Preparing the encoder, which takes about half a minute.")
    vit, model = read_dinov2(folder, channels)
    return FrozenEncoder(vit, model, Engine(quantise(to_onnx(model))))


def read_dinov2(folder: Path, channels: int = 3) -> tuple[Vit, keras.Model]:
    try:
        config = json.loads((folder / FILES[0]).read_bytes())
        blocks = config["num_hidden_layers"]
        vit = Vit(
            width=config["hidden_size"],
            taps=(blocks // 2, blocks),  # the middle grades better, and the end outlines better
            heads=config["num_attention_heads"],
            patch_px=config["patch_size"],
            grid=config["image_size"] // config["patch_size"],
        )
        model = build_vit(vit, channels)
        load_dinov2(model, vit, load_file(folder / FILES[1]))
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"{folder} does not hold a DINOv2 encoder ({str(error)[:200]}). It needs {' and '.join(FILES)} "
            f"from https://huggingface.co/{DINOV2_SMALL.repository}."
        ) from error
    return vit, model


def download(source: Pretrained) -> Path:
    """The folder in the Hub's cache. The network is used only if a file is not there yet."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read once, when huggingface_hub is imported
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(source.repository, name, revision=source.revision) for name in FILES]
    if not all(isinstance(path, str) for path in paths):
        say(f"Downloading the encoder {source.repository} (88 MB) from huggingface.co. This happens once.")
        try:
            paths = [hf_hub_download(source.repository, name, revision=source.revision) for name in FILES]
        except Exception as error:  # the Hub's client raises many kinds
            raise InputError(
                f"The encoder could not be downloaded ({type(error).__name__}). Copy {' and '.join(FILES)} "
                f"from https://huggingface.co/{source.repository}/tree/{source.revision} into a folder, and "
                "give it with --encoder."
            ) from error
    return Path(str(paths[0])).parent
