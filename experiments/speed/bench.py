"""What the parts share: their sizes, and timing a whole process."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from cellcore.errors import InputError
from experiments.speed import inputs

HERE = Path(__file__).resolve().parent
SAU_NET, MIL_NET = (Path(sysconfig.get_path("scripts"), name) for name in ("sau-net", "mil-net"))

Figures = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Sizes:
    repeats: int
    fields: int
    few_fields: int  # for networks too slow to run on all
    feature_fields: int
    vendor_files: int
    stacks: int
    stack_tiling: int  # the large stack repeats a small one this often along y and x
    colonies: int
    slide_px: int
    small_files: int
    training_images: int


FULL = Sizes(
    repeats=3,
    fields=200,
    few_fields=4,
    feature_fields=40,
    vendor_files=20,
    stacks=20,
    stack_tiling=8,
    colonies=100,
    slide_px=30_000,
    small_files=10_000,
    training_images=64,
)
QUICK = Sizes(
    repeats=1,
    fields=3,
    few_fields=2,
    feature_fields=2,
    vendor_files=2,
    stacks=2,
    stack_tiling=2,
    colonies=2,
    slide_px=2_000,
    small_files=20,
    training_images=4,
)


@dataclass(frozen=True, kw_only=True)
class Bench:
    scratch: Path
    sizes: Sizes
    model: Path | str
    grader: Path | None
    peers_python: Path | None
    data_dir: Path | None
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def out(self) -> Path:
        """Where a timed command writes. It is cleared before each run, so that none resumes another."""
        return self.scratch / "out"

    @property
    def model_name(self) -> str:
        return Path(self.model).name

    def fields(self, files: int) -> Path:
        return inputs.write_files(self.scratch / "fields", inputs.fields(self.data_dir), files)

    def about(self, files: int) -> Figures:
        data = "BBBC039" if self.data_dir else "simulated nuclei"
        return {"files": files, "data": data, "model": self.model_name, "repeats": self.sizes.repeats}

    def run(self, *command: object, repeats: int = 1) -> Figures:
        """Median `seconds`, highest `peak_mb` and the last `output` of a command."""
        words, runs = [str(word) for word in command], []
        for _ in range(repeats):
            shutil.rmtree(self.out, ignore_errors=True)
            done = subprocess.run(
                [sys.executable, "-I", HERE / "stopwatch.py", *words],
                capture_output=True,
                text=True,
                cwd=HERE.parents[1],
                # Installed packages have cached bytecode; without it, every start would compile them.
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | self.environment,
            )
            if done.returncode:
                raise InputError(f"This failed: {' '.join(words)}\n{done.stderr[-2000:]}")
            runs.append(json.loads(done.stdout))
        return {
            "seconds": median(run["seconds"] for run in runs),
            "peak_mb": max(run["peak_mb"] for run in runs),
            "output": runs[-1]["output"],
        }

    def count(self, images: Path, *options: object, repeats: int | None = None) -> Figures:
        command = SAU_NET, "count", images, "--model", self.model, "--out", self.out, *options
        return self.run(*command, repeats=repeats or self.sizes.repeats)

    def script(self, ask: str, images: Path, *options: object, repeats: int | None = None) -> Figures:
        """The same work through Python."""
        command = sys.executable, "-m", "experiments.speed.from_python", ask, images, "--model", self.model
        return self.run(*command, *options, repeats=repeats or self.sizes.repeats)

    def has_peer(self, package: str) -> bool:
        probe = f"import importlib.util as u; print(u.find_spec('{package}') is not None)"
        return bool(self.peers_python) and "True" in self.run(self.peers_python, "-c", probe)["output"]

    def rival(self, python: object, name: str, images: Path, timed: int | None = None) -> Figures:
        """One of `rivals.py` on a folder. If only `timed` files run, the rest take the quickest's time."""
        files = sorted(images.iterdir())
        command = python, "-m", "experiments.speed.rivals", name
        if timed is None:
            self.run(*command)  # brings its libraries into the disk cache
        run = self.run(*command, *files[:timed])
        said = json.loads(run["output"].splitlines()[-1])
        seconds = run["seconds"] + min(said["each_s"]) * (len(files) - len(said["each_s"]))
        return {"seconds": round(seconds, 2), "files_run": len(said["each_s"]), "version": said["version"]}

    def peer(self, name: str, images: Path, timed: int | None = None) -> Figures | None:
        return self.rival(self.peers_python, name, images, timed) if self.has_peer(name) else None
