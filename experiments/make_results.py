"""Write docs/results.md, docs/performance.md and the README's figures from experiments/results.

    python experiments/make_results.py [RUNS]

Given the --out_dir of counting runs, it first takes their trials in, in place of older ones of the same kind.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def pages() -> dict[Path, str]:
    from experiments.counting import results as counting
    from experiments.headlines import readme
    from experiments.markers import tables as markers
    from experiments.mil import tables as grading
    from experiments.outliner import tables as outliner
    from experiments.speed import tables as speed
    from experiments.starter import tables as starter
    from experiments.teaching import tables as teaching

    introduction = (
        "# Results\n\n`make results` writes this page from the files in `experiments/results/`. "
        "[papers.md](papers.md) says how to rerun them.\n"
    )
    sections = (
        introduction,
        *(part.section() for part in (starter, teaching, counting, markers, outliner, grading)),
    )
    return {
        ROOT / "docs/results.md": "\n".join(sections),
        ROOT / "docs/performance.md": speed.page(),
        ROOT / "README.md": readme((ROOT / "README.md").read_text(encoding="utf-8")),
    }


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from experiments.counting.results import take_in

    for runs in sys.argv[1:]:
        take_in(Path(runs))
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
