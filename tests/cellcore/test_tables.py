import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cellcore import tables
from cellcore.tables import encode_table, streamed_table


def test_text_that_looks_like_a_formula_stays_text_and_numbers_stay_numbers():
    rows = [{"file": value} for value in ("=1+1.tif", "@a", "-dox.tif", "+2+3", "-1.50", 'a,"b"')]
    lines = encode_table(["file"], rows).decode().splitlines()
    assert lines == ["file", "'=1+1.tif", "'@a", "'-dox.tif", "'+2+3", "-1.50", '"a,""b"""']


def test_only_a_table_that_excel_would_garble_has_a_byte_order_mark():
    assert encode_table(["file"], [{"file": "a"}]).startswith(b"file")
    assert encode_table(["file"], [{"file": "細胞"}]) == "file\r\n細胞\r\n".encode("utf-8-sig")


TEXT = st.text('=-%s,"\nµ1 ', max_size=5)


@given(TEXT, st.lists(TEXT, max_size=4))
def test_a_streamed_table_holds_text_as_any_other_does(tmp_path_factory, file, labels):
    path = tmp_path_factory.mktemp("table") / "cells.csv"
    with streamed_table(path, ["file", "class"]) as add:
        add({"file": file}, {"class": np.array(labels, str)})
    rows = [{"file": file, "class": label} for label in labels]
    assert path.read_bytes() == encode_table(["file", "class"], rows)


def test_a_streamed_table_writes_numbers_plainly(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "ROWS_AT_ONCE", 2)
    own = {"n": np.arange(3), "x": np.float32([0.1, np.nan, -123456.7]), "on": np.array([True, False, True])}
    with streamed_table(tmp_path / "t", ["n", "x", "absent", "on"]) as add:
        add({}, own)
    assert (tmp_path / "t").read_text().split() == ["n,x,absent,on", "0,0.1,,1", "1,,,0", "2,-123456.7,,1"]
