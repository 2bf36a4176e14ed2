import csv
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

import sau_net
from cellcore.annotations import load_annotated
from cellcore.images import LazyArray, ReadOptions, find_images
from sau_net.cli import app
from sau_net.simulate import simulate_cells
from sau_net.training.examples import covered
from sau_net.viewer.channels import image_layers
from sau_net.viewer.marks import corners_of
from sau_net.viewer.session import Session
from sau_net.viewer.workspace import MarkerLevel

WHOLE = (0, 0, 128, 160)


def box(session, page, *boxes):
    page = replace(page, marks=page.marks.with_boxes(map(corners_of, boxes), page.proposed, page.cell_size))
    session.save(page)
    return page


def click(session, page, place, label="cell"):
    page = replace(page, marks=page.marks.clicked(place, label, page.cell_size))
    session.save(page)
    return page


def listed(dots):
    return sorted(
        zip(dots.points.round(2).tolist(), dots.classes or ["cell"] * len(dots.points), strict=True)
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_looking_writes_nothing(images):
    before = set(images.parent.rglob("*"))
    assert 17 <= len(Session([images]).open(1).cells.points) <= 23
    assert set(images.parent.rglob("*")) == before


def test_a_new_session_has_every_click_and_the_images_are_untouched(images):
    before, session = contents(images), Session([images])
    page = click(session, box(session, session.open(1), (5, 5, 90, 100), (100, 0, 128, 19)), (6, 6), "=tót")
    again = Session([images]).open(1)
    assert again.marks.boxes == page.marks.boxes and listed(again.marks.dots) == listed(page.marks.dots)
    assert contents(images) == before and len(find_images([images.parent])) == 2


def test_train_reads_the_files_as_teach_does(images, lessons):
    session = Session([images])
    box(session, session.open(0), (5, 5, 90, 100))
    page = box(session, session.open(1), (0, 60, 14, 74))  # no cells here
    for dot in page.marks.dots.points:
        page = click(session, page, dot)
    session.teach()
    kept = session.workspace
    read = load_annotated(images, kept.dots, ReadOptions(channel="1"), regions=kept.regions)
    for entry, image, dots, ((top, left, bottom, right),) in zip(read, *lessons[0], strict=True):
        expected = np.zeros(image.shape, bool)
        expected[top:bottom, left:right] = True
        assert (covered(entry.regions, np.s_[0:128, 0:160]) == expected).all()
        assert listed(entry.dots) == listed(dots) and (entry.image.pixels == image.pixels).all()


def test_dots_without_a_box_are_kept_and_never_learnt_from(images, lessons):
    session = Session([images])
    box(session, click(session, box(session, session.open(0), WHOLE), (1, 100)))
    assert Session([images]).open(0).marks.dots.points.tolist() == [[1, 100]]
    assert not contents(session.workspace.dots) and not contents(session.workspace.corrected)
    with pytest.raises(sau_net.InputError, match="nothing to learn"):
        session.teach()


def test_the_taught_model_is_taken_up_again_unless_another_is_named(images, lessons):
    session = Session([images])
    box(session, session.open(0), WHOLE)
    session.teach()
    assert Session([images]).model == str(session.workspace.model)
    assert Session([images], "nuclei").model == "nuclei"


def test_only_a_whole_image_is_counted_as_corrected(images):
    session = Session([images])
    box(session, session.open(0), (0, 0, 100, 160))
    page = box(session, session.open(1), WHOLE)
    page = click(session, page, page.marks.dots.points[0])
    session.set_markers({"EdU": MarkerLevel(level=300)})
    assert session.count_folder() == 0
    part, whole = csv.DictReader((session.workspace.results / "counts.csv").open(encoding="utf-8-sig"))
    assert float(whole["count"]) == len(page.cells.points) == round(page.result.count) - 1
    assert float(whole["model_count"]) == pytest.approx(page.result.count, abs=0.06)
    assert whole["corrected"] and not part["corrected"]
    shown = 100 * (page.measured.intensities("EdU") >= 300).mean()
    assert 0 < shown < 100 and float(whole["percent_positive"]) == pytest.approx(shown, abs=0.06)


def test_each_time_point_of_a_stack_has_its_own_marks(tmp_path, lessons):
    (folder := tmp_path / "films").mkdir()
    film = np.array([[simulate_cells((64, 64), 5, seed=time)[0]] * 3 for time in range(2)])
    tifffile.imwrite(folder / "a.tif", film, imagej=True, metadata={"axes": "TZYX"})
    session = Session([folder])
    page = box(session, session.open(0, -1), (0, 0, 64, 64))
    assert page.name == "a.tif_t002" and not session.open(0, 0).marks.boxes
    assert session.count_folder() == 0
    session.teach()
    assert [image.time for image in lessons[0][0]] == [2]


def test_a_class_is_renamed_in_every_image(images):
    session = Session([images])
    for file in (0, 1):
        box(session, session.open(file), WHOLE)
    session.add_class(" dead ")
    session.rename_class("cell", "live")
    again = Session([images])
    assert again.classes == ["live", "dead"] and set(again.open(1).marks.dots.classes) == {"live"}
    with pytest.raises(sau_net.InputError, match="new name"):
        again.add_class("Dead")


def test_a_failed_save_leaves_the_last_one_whole(images, monkeypatch):
    session = Session([images])
    page = box(session, session.open(0), (0, 0, 64, 64))
    synced = iter([None])

    def fill_up(_):
        if next(synced, True):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(sau_net.InputError, match=r"not saved.*No space"):
        box(session, page, WHOLE)
    again = Session([images]).open(0).marks
    assert again.boxes == page.marks.boxes and listed(again.dots) == listed(page.marks.dots)


def test_work_on_a_read_only_drive_is_kept_at_home(images, tmp_path_factory, monkeypatch):
    home, mkdir = tmp_path_factory.mktemp("home"), Path.mkdir

    def refuse(path, *more, **options):
        if path.is_relative_to(images.parent):
            raise OSError(30, "Read-only file system")
        mkdir(path, *more, **options)

    monkeypatch.setattr(Path, "home", lambda: home)
    with monkeypatch.context() as read_only:
        read_only.setattr(Path, "mkdir", refuse)
        session = Session([images])
        box(session, session.open(0), WHOLE)
    assert session.workspace.path.is_relative_to(home) and Session([images]).open(0).marks.is_whole


def test_a_large_image_is_shown_without_reading_it_whole(monkeypatch):
    monkeypatch.setattr("sau_net.viewer.channels.LONGEST_PX", 30)
    values, sizes = np.random.default_rng(0).random((101, 77, 2)), []

    def read(window):
        sizes.append(values[window].size)
        return values[window]

    _, layer = image_layers(sau_net.Image(LazyArray(values.shape, values.dtype, read)))
    assert max(sizes) < 30 * 30
    for level, step in zip(layer["data"], (1, 2, 4), strict=True):
        assert (level[3:, 2:9] == values[::step, ::step, 1][3:, 2:9]).all()


def test_without_napari_the_command_says_what_to_install(images, monkeypatch):
    monkeypatch.setitem(sys.modules, "napari", None)
    result = CliRunner().invoke(app, ["view", str(images)])
    assert result.exit_code == 2 and "[viewer]" in result.output


def test_the_next_place_is_clear_of_the_boxes(images):
    session = Session([images])
    box(session, session.open(0), WHOLE)
    page = box(session, session.open(1), (0, 0, 128, 80))
    file, item, (_, x) = session.next_place(40, print, seed=0)
    assert (file, item) == (1, 0) and x >= 100
    box(session, page, WHOLE)
    with pytest.raises(sau_net.InputError, match="no place left"):
        session.next_place(40, print, seed=0)
