"""The README and the walk-throughs run as written, and generated pages are current."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sau_net
from experiments.make_results import pages
from mil_net.cli import app as grading
from sau_net.cli import app as counting

ROOT = Path(__file__).parents[1]
COMMANDS = {"sau-net": counting, "mil-net": grading}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A working directory with the examples, in which training takes a few steps."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    brief = replace(sau_net.RECIPES["tuned"], steps=10, batch=2, crop=32, correct_bias=False)
    monkeypatch.setitem(sau_net.RECIPES, "tuned", brief)
    return tmp_path


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *arguments], check=True)
    else:
        result = CliRunner().invoke(COMMANDS[program], arguments)
        assert result.exit_code == 0, f"{line}\n{result.output}"


def run_page(path):
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / path).read_text("utf-8"), re.S):
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                run_command(line)


def run_readme(program):
    for line in re.findall(rf"^{program} .*", (ROOT / "README.md").read_text("utf-8"), re.M):
        run_command(line)


def test_the_readme_counts_as_written(clone):
    shutil.copytree("examples/images", "my_images")
    shutil.copytree("examples/dots", "my_dots")
    run_readme("sau-net")
    run_page("README.md")
    assert {path.parent.name for path in clone.glob("*/counts.csv")} == {"demo", "results", "my_results"}


@pytest.mark.download
def test_the_readme_grades_as_written(clone):
    run_command("python -m mil_net.simulate simulated --images 10")
    shutil.copytree("simulated/images", "my_colonies")
    shutil.copytree("simulated/images/good", "new_plate")
    run_readme("mil-net")
    assert (clone / "grades/grades.csv").exists()


def test_the_counting_page_runs_as_written(clone):
    run_page("docs/counting.md")
    assert (clone / "saved_model/saved_model.pb").exists()


def test_the_teaching_page_runs_as_written(clone):
    run_page("docs/teaching.md")
    assert (clone / "my_results/counts.csv").exists()


def test_the_markers_page_calls_the_cells_on_the_left_positive(clone, capsys):
    run_page("docs/markers.md")
    assert float(capsys.readouterr().out.split()[-2]) == pytest.approx(100 / 256, abs=0.15)


@pytest.mark.parametrize(("page", "table"), [("colonies", "coverage"), ("outputs", "cells")])
def test_a_page_runs_as_written(clone, page, table):
    run_page(f"docs/{page}.md")
    assert list(clone.glob(f"*/{table}.csv"))


@pytest.mark.download
def test_the_grading_page_runs_as_written(clone):
    run_page("docs/grading.md")
    assert (clone / "grades/grades.csv").exists()


def test_result_pages_match_the_result_files():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, "run: make results"


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
