"""A user's own script, which takes the images one after another and writes nothing."""

import argparse
from importlib import import_module
from pathlib import Path

from cellcore.images import ReadOptions, find_images, open_images

# What is asked of each result: the package, and the method that gives the result.
ASKS = dict.fromkeys(("count", "points", "density", "cells"), ("sau_net", "count")) | {
    "grade": ("mil_net", "grade"),
    "colonies": ("mil_net", "outline"),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("ask", choices=ASKS)
    for name in ("images", "--model", "--channel", "--project"):
        parser.add_argument(name)
    given = parser.parse_args()
    package, method = ASKS[given.ask]
    module = import_module(package)
    work = getattr(module if given.ask == "colonies" else module.load(given.model), method)
    for source in find_images([Path(given.images)], join_channels=given.channel is not None):
        with open_images(source, ReadOptions(channel=given.channel, project=given.project)) as images:
            for image in images:
                getattr(work(image), given.ask)


if __name__ == "__main__":
    main()
