import os

import pytest

from cellcore import engine


@pytest.mark.parametrize(
    ("contents", "cores"),
    [
        (["250000 100000\n"], 3),
        (["50000\n", "100000\n"], 1),
        (["max 100000\n"], 16),
        (["-1\n", "100000\n"], 16),
        (["6400000 100000\n"], 16),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, contents, cores):
    paths = [tmp_path / str(number) for number in range(len(contents))]
    for path, text in zip(paths, contents, strict=True):
        path.write_text(text)
    monkeypatch.setattr(engine, "QUOTA_FILES", ([tmp_path / "absent"], paths))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert engine.cores() == cores
