"""Times a first and a further update: `python -m experiments.speed.updates IMAGES DOTS BOXES`."""

import json
import sys
import time

import sau_net


def main(images: str, dots: str, boxes: str) -> None:
    learner, seconds = sau_net.Learner(), []
    for _ in range(2):
        started = time.perf_counter()
        counter = learner.update(images, dots, boxes)
        seconds.append(round(time.perf_counter() - started, 2))
    total = int(sau_net.evaluate(counter, images, dots, boxes).true.sum())
    print(json.dumps({"first_s": seconds[0], "further_s": seconds[1], "dots": total}))


if __name__ == "__main__":
    main(*sys.argv[1:])
