"""Running a model's graph with ONNX Runtime."""

import math
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when onnxruntime is imported

import onnxruntime

# A container's share of processor time, as a quota and a period, under cgroup versions 2 and 1.
QUOTA_FILES = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)


def cores() -> int:
    """Those that this process may use, which under SLURM or in a container are fewer than the machine has.

    `joblib.cpu_count` gives the same, but importing it would delay every command.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for paths in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or the quota is "max"
            quota, period = (int(word) for path in paths for word in Path(path).read_bytes().split())
            if quota > 0:
                return min(allowed, math.ceil(quota / period))
    return allowed


class Engine:
    """A loaded graph. It may be called from several threads at once."""

    def __init__(self, graph: bytes, threads: int = 0) -> None:
        """`threads` work on one call; 0 means all cores."""
        self.graph = graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cores()
        options.log_severity_level = 3
        # Spinning between calls would take the cores from the threads that read files.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))
