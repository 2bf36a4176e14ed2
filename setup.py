from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

setup(
    name="sau-mil-net",
    version="0.2.0",
    description="Count cells from dots (SAU-Net) and grade colonies from image labels (MIL-net).",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.15",  # TensorFlow has no wheels for 3.15; the Makefile checks the same range
    packages=find_packages(include=["cellcore*", "sau_net*", "mil_net*"]),
    package_data={"": ["py.typed", "templates/*", "models/*/*", "napari.yaml"]},
    install_requires=(HERE / "requirements.txt").read_text(encoding="utf-8").splitlines(),
    extras_require={
        "cluster": ["dask[distributed]>=2025.1"],
        "dev": ["hypothesis>=6.120", "import-linter>=2.18", "mypy>=2.5", "pytest>=8.3", "ruff>=0.17"],
        "viewer": ["napari[pyqt6]>=0.10"],
        "bioimageio": ["bioimageio.core>=0.11", "pydantic<2.14"],  # with 2.14, `bioimageio test` always fails
        "browser": ["playwright>=1.50"],
    },
    entry_points={
        "console_scripts": ["sau-net=sau_net.cli:app", "mil-net=mil_net.cli:app"],
        "napari.manifest": ["sau-mil-net=sau_net.viewer:napari.yaml"],
    },
    classifiers=["Framework :: napari"],
)
