import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcore.batch.layout import Layout
from cellcore.errors import InputError
from cellcore.tables import encode_table


def layout_of(folder, content):
    (folder / "layout.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return Layout(folder / "layout.csv")


def conditions(layout, *identities):
    identities = [{"well": known} if isinstance(known, str) else known for known in identities]
    return [treatment and treatment.condition for treatment in layout.treatments(identities)]


@pytest.mark.parametrize(
    "content",
    [
        'well,condition\nA1,DMSO\nB2,"0,5 µM"\n',
        "\ufeffsep=;\r\nScreen;;\r\n;;\r\nTreatment;Well ID;notes\r\nDMSO ;a01;x\r\n0,5\u00a0µM;b02;\r\n;A2;",
        "well\tcondition\nr01c01\tDMSO\nr01c02\tNA\nr02c02\t0,5 µM\n",
        "Row;Column;Condition\nA;1;DMSO\n2;2;0,5 µM\n",
        'plate,well,condition\nP7,A1,DMSO\nP7,B2,"0,5 µM"\n',
        ',1,2,3\nA,DMSO,,\nB,,"0,5 µM"\n',
        ";Screen 4;;;\n;;01;02;\n;a;DMSO;;legend\n;b;;0,5 µM;\n;Total;1;2;\n",
    ],
)
def test_a_layout_reads_alike_however_it_was_saved(tmp_path, content):
    assert conditions(layout_of(tmp_path, content), "A01", "A2", "r02c02", {}) == [
        "DMSO",
        None,
        "0,5 µM",
        None,
    ]


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("ABCH"), st.integers(1, 4)),
        st.sampled_from(["1", "2", "B", "-dox"]),
        min_size=1,
    )
)
def test_a_grid_says_what_its_list_says(tmp_path_factory, wells):
    """Also where conditions look like a grid's own numbers and letters."""
    folder = tmp_path_factory.mktemp("layout")
    names = [f"{row}{column}" for row, column in wells]
    listed = [{"well": name, "condition": text} for name, text in zip(names, wells.values(), strict=True)]
    grid = [{"": row, **{str(n): wells.get((row, n)) for n in range(1, 5)}} for row in "ABCH"]
    for content in (encode_table(["well", "condition"], listed), encode_table(["", *"1234"], grid)):
        assert conditions(layout_of(folder, content), *names) == list(wells.values())


@pytest.mark.parametrize(
    "content",
    [
        "plate,well,condition\n1.0,A1,a\n2.0,A1,b\n",
        "Plate 1,1,2\nA,a,\n\nPlate 2,1,2\nA,b,\n",
        "Plate,1\nrow,1,2\nA,a,\n\nPlate,2\nrow,1,2\nA,b,\n",
    ],
)
def test_each_plate_gets_its_own_conditions_by_its_name_or_folder(tmp_path, content):
    places = [{"plate": "plate02"}, {"plate": "1"}, {"plate": "3"}, {"plate": "exp", "origin": "2/*_"}]
    places += [{"origin": text} for text in ("2024-01-05 Plate2/", "plate12/", "day1/plate3/")]
    found = conditions(layout_of(tmp_path, content), *({**place, "well": "A1"} for place in places))
    assert found == ["b", "a", None, "b", "b", None, None]


def test_only_the_control_column_makes_a_negative_control(tmp_path):
    layout = layout_of(
        tmp_path, "well,condition,control\nA1,a,Negative\nA2,a,positive\nA3,negative,\nA4,,neg"
    )
    found = layout.treatments([{"well": f"A{n}"} for n in range(1, 5)])
    assert [treatment.negative_control for treatment in found] == [True, False, False, True]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("well,condition\nA1,a\nA01,b", "lines 2 and 3 say different things of well A01"),
        ("well,condition\nA1,0,5", "line 2 has more cells"),
        (",1,2\nA,0,5,1", "line 2 has more cells"),
        ("plate,well,condition\n1,A1,a\n,A2,a", "line 3 names no plate"),
        ("well,condition,control\nA1,a,yes", "line 2 has the control 'yes'"),
        ("well,condition\nA1,10 µM".encode("cp1252"), "line 2 .*CSV UTF-8"),
        ("well,condition\nA1,a".encode("utf-16"), "CSV UTF-8"),
        ("well,dose\nA1,1", "columns well and condition"),
        (b"PK\3\4" + bytes(range(256)) * 1000, "CSV UTF-8"),
    ],
    ids=range(9),
)
def test_an_ambiguous_layout_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"layout.csv: .*{cause}"):
        layout_of(tmp_path, content)
