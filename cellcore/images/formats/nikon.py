"""Nikon ND2."""

from contextlib import ExitStack
from pathlib import Path
from threading import Lock

import numpy as np
from nd2 import ND2File

from cellcore.errors import InputError
from cellcore.images.limits import check_fits_in_memory
from cellcore.images.names import wells_of
from cellcore.images.scene import POSITION, Scene, read_by_plane


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    file = handles.enter_context(ND2File(path))
    axes = "".join(axis if axis in "TZCYXS" else POSITION for axis in file.sizes)
    # A frame holds the last axes, from C or Y on. The others number the frames.
    loops = len(axes.rstrip("CYXS"))
    loop_shape, frame_shape = file.shape[:loops], file.shape[loops:]
    is_mapped = not file.is_legacy and file.attributes.compressionType != "lossless"
    if not is_mapped:
        check_fits_in_memory(frame_shape, file.dtype)
    is_bgr = axes.endswith("S") and not file.is_legacy  # nd2 returns colours as stored, blue first
    lock = Lock()

    def read_frame(index: tuple[int, ...]) -> np.ndarray:
        with lock:
            frame = file.read_frame(np.ravel_multi_index(index, loop_shape) if loops else 0)
        # nd2 makes up zeros for a frame that was never recorded. A recorded black one is read-only.
        if frame.flags.writeable and not frame.any():
            raise InputError("a frame is missing, as when an acquisition is stopped. Export the others.")
        frame = frame.reshape(frame_shape)
        return frame[..., ::-1] if is_bgr else frame

    channels = file.metadata.channels or []
    spacing = {}
    if channels:
        volume = channels[0].volume
        steps = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
        spacing = {axis: step for axis, step, is_real in steps if is_real}
    points = [
        point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points
    ]
    names = tuple(point.name or "" for point in points)
    return [
        Scene(
            read_by_plane(file.shape, file.dtype, loops, read_frame),
            axes,
            spacing_um=spacing,
            channel_names=tuple(channel.channel.name for channel in channels),
            position_names=names,
            identities=wells_of(names),
            in_parts=is_mapped,
        )
    ]
