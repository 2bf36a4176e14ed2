import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sau_net import Dots
from sau_net.viewer.marks import Marks, classed, corners_of

SHAPE, SIZE = (40, 60), np.array([8.0, 8.0])
NONE = Marks(SHAPE, (), Dots(np.empty((0, 2)), ()))
MODEL = classed(Dots(np.array([(y + 0.493, x + 0.498) for y in (4, 19, 33) for x in (3, 6, 29, 50)])), "cell")

corners = st.tuples(st.floats(-10, 50), st.floats(-10, 70))
shapes = st.lists(st.tuples(corners, corners).map(np.array), max_size=4)


def boxed(marks, *boxes, model=MODEL):
    return marks.with_boxes(map(corners_of, boxes), model, SIZE)


@given(st.lists(shapes, max_size=4))
def test_boxes_alone_neither_lose_nor_double_a_cell(changes):
    marks = NONE
    for drawn in changes:
        marks = marks.with_boxes(drawn, MODEL, SIZE)
        assert marks.in_boxes(marks.dots.points).all()
        assert len(marks.dots.points) + len(marks.remaining(MODEL, SIZE).points) == len(MODEL.points)


@given(shapes, st.integers(4, 36))
def test_an_image_is_whole_only_if_no_pixel_is_left_out(drawn, cut):
    marks = NONE.with_boxes([*drawn, corners_of((0, 0, cut, 60))], MODEL, SIZE)
    covered = np.zeros(SHAPE, bool)
    for top, left, bottom, right in marks.boxes:
        covered[top:bottom, left:right] = True
    assert marks.is_whole == covered.all()
    assert boxed(NONE, (0, 0, cut, 60), (cut, 0, 40, 60)).is_whole


def test_a_removed_dot_stays_removed_when_its_box_grows():
    marks = boxed(NONE, (0, 20, 10, 40)).clicked((4, 29), "cell", SIZE)
    assert not len(marks.dots.points)
    assert boxed(marks, (0, 20, 25, 40)).dots.points.round().tolist() == [[19, 29]]


def test_a_deleted_box_leaves_only_the_users_own_dots():
    marks = boxed(NONE, (0, 20, 25, 40)).clicked((10, 35), "cell", SIZE).clicked((4, 29), "dead", SIZE)
    left = boxed(marks).dots
    assert (left.points.round().tolist(), left.classes) == ([[10, 35], [4, 29]], ("cell", "dead"))


def test_a_cell_on_a_boxs_edge_counts_once():
    marks = boxed(NONE, (0, 30, 10, 40)).clicked((4, 30), "cell", SIZE)
    assert len(marks.remaining(MODEL, SIZE).points) == len(MODEL.points) - 1


def test_a_slip_of_the_mouse_makes_no_box():
    assert boxed(NONE, (4, 28, 6, 30)).boxes == ()


def test_a_click_outside_the_boxes_adds_nothing():
    marks = boxed(NONE, (0, 0, 10, 10))
    assert marks.clicked((30, 40), "cell", SIZE) is marks
