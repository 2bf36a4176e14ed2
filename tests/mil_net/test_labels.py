import cv2
import numpy as np
import pytest
import tifffile

from cellcore.errors import InputError
from cellcore.images import ReadOptions, encode_png
from mil_net.labels.reading import from_folder, from_lists
from mil_net.recipes import TUNED
from mil_net.simulate import simulate_colonies
from mil_net.training.checks import checked_folds, known_groups
from mil_net.training.duplicates import with_shared_fields, without_duplicates
from mil_net.training.examples import read_examples


def as_examples(*arguments):
    return read_examples(from_lists(*arguments), TUNED)


def load_examples(*arguments, **options):
    return read_examples(from_folder(*arguments, **options), TUNED)


def noise(seed, shape=(40, 40)):
    return np.random.default_rng(seed).integers(0, 255, shape, np.uint8)


def write(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode_png(noise(seed)))
    return folder


def labels_of(*arguments, **options):
    return [(example.label, example.group) for example in load_examples(*arguments, **options)]


def with_table(folder, text):
    (folder / "labels.csv").write_bytes(text.encode())
    return labels_of(folder, folder / "labels.csv")


@pytest.mark.parametrize(
    "names",
    [
        ("bad/a.png", "good/a.png"),
        ("bad/dish1/a.png", "good/dish1/a.png"),
        ("day1/bad/a.png", "day2/good/a.png"),
        ("day1/bad/dish1/a.png", "day1/good/dish2/a.png"),
        ("day1/bad/a.png", "day1/good/a.png", "day1/overview.png"),
        ("images/bad/a.png", "images/good/b.png", "masks/a.png"),
        ("bad/a.png", "bad/a_mask.png", "good/a.png"),
        ("a_bad.png", "b_good.png"),
        ("plate1/a_bad.png", "plate2/a_good.png"),
        ("bad/a_left.png", "good/a_right.png"),
    ],
)
def test_labels_come_from_folders_or_names(tmp_path, names):
    assert labels_of(write(tmp_path, *names)) == [("bad", ""), ("good", "")]


def test_classes_may_have_any_names_and_one_folder_a_dish(tmp_path):
    write(tmp_path, "flat/d1/a.png", "flat/d1/b.png", "tight/d2/a.png", "tight/d2/b.png")
    assert [label for label, _ in labels_of(tmp_path)] == ["flat", "flat", "tight", "tight"]


@pytest.mark.parametrize("folder", ["", "images/", "day1/images/"])
def test_a_third_class_lies_where_the_known_ones_do(tmp_path, folder):
    write(tmp_path, *(f"{folder}{label}/d{n}/a.png" for n, label in enumerate(["Bad", "good", "so so"])))
    assert [label for label, _ in labels_of(tmp_path)] == ["Bad", "good", "so so"]


def test_a_folder_that_all_share_is_no_class(tmp_path):
    write(
        tmp_path, *(f"images/{place}/{n}.png" for place in ("flat/d1", "flat/d2", "tight/d3") for n in "ab")
    )
    assert {label for label, _ in labels_of(tmp_path)} == {"flat", "tight"}


def test_the_files_of_one_field_are_joined_and_a_row_may_name_any_of_them(tmp_path):
    write(tmp_path, *(f"{name}_z{z}.png" for name in "ab" for z in (1, 2)))
    (tmp_path / "labels.csv").write_text("image,label\na_z1.png,good\nb_z2.png,bad\n")
    options = {"pattern": r"_z(?P<z>\d)", "read": ReadOptions(project="max")}
    assert labels_of(tmp_path, tmp_path / "labels.csv", **options) == [("good", ""), ("bad", "")]


def test_two_readings_of_the_folders_are_not_guessed_between(tmp_path):
    write(tmp_path, "day1/flat/a.png", "day1/tight/a.png", "day2/flat/a.png", "day2/tight/a.png")
    with pytest.raises(InputError, match="--pattern"):
        load_examples(tmp_path)
    found = labels_of(tmp_path, pattern=r"(?P<group>day\d)/(?P<label>\w+)/")
    assert found == [("flat", "day1"), ("tight", "day1"), ("flat", "day2"), ("tight", "day2")]


def test_the_leading_number_of_a_mamaeva_name_is_its_group(tmp_path):
    write(tmp_path, "100Ax40_bad.png", "100Bx40_bad.png", "3x40b_good.png", "49x40_good.png")
    assert labels_of(tmp_path) == [("bad", "100"), ("bad", "100"), ("good", "3"), ("good", "49")]


@pytest.mark.parametrize(
    "names", ["1_good 1_bad 2_good 3_bad", "1A_good 2A_bad 3A_bad", "2024a_good 2024b_bad"]
)
def test_a_serial_number_or_a_year_is_not_a_group(tmp_path, names):
    assert not any(
        group for _, group in labels_of(write(tmp_path, *(f"{name}.png" for name in names.split())))
    )


def test_a_name_that_contradicts_its_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"good/c_bad\.png has conflicting labels"):
        load_examples(write(tmp_path, "bad/a.png", "good/b.png", "good/c_bad.png"))


def test_one_class_folder_can_be_evaluated_alone(tmp_path):
    assert labels_of(write(tmp_path / "flat", "a.png"), classes=("flat", "tight")) == [("flat", "")]


def test_images_without_a_label_are_left_out_and_counted(tmp_path, capsys):
    assert len(load_examples(write(tmp_path, "bad/a.png", "good/a.png", "overview.png"))) == 2
    assert "Left out 1 image(s) without a label, such as overview.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "image,label,group\nx/a.png,good,1\nb.png,bad,2\n",
        "\ufeffPlates of May\r\n\r\nGroup; Label ;IMAGE\r\n1;good ;a\r\n;;\r\n2;bad;B.PNG\r\n",
        "image\tlabel\tgroup\tnote\nC:\\lab\\x\\a.png\tgood\t1\t\n./b.png\tbad\t2\tsee, later\n",
        'File name, Class, group\na.png, "good", 1.0\nb.png, "bad", 2.0\n',
        '"","image","label","group"\n"1","a.png","good",1\n"2","b.png","bad",2\n"3","c.png",NA,NA\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert with_table(write(tmp_path, "x/a.png", "b.png"), text) == [("bad", "2"), ("good", "1")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\nb.png,good\nb,bad\n", "lines 2 and 3 conflict"),
        ("image,label\nb.png,good\nc.png,bad\n", "'c.png' in line 3"),
        ("image,label\na.png,good\n", "could be x/a.png or y/a.png"),
        ("b.png,good\n", "no header line"),
        ('image,label,note\nb.png,good,"two\nlines"\nc.png,bad,\n', "'c.png' in line 4"),
        ("image,label,label\nb.png,good,bad\n", "two columns named label"),
        ("image,label,time\nb.png,good,24h\n", "scene and time pick a part of a file"),
    ],
)
def test_a_wrong_table_names_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        with_table(write(tmp_path, "x/a.png", "y/a.png", "b.png"), text)


def test_time_points_take_their_own_labels_and_stay_in_one_fold(tmp_path):
    tifffile.imwrite(tmp_path / "t.tif", noise(0, (3, 40, 40)), imagej=True, metadata={"axes": "TYX"})
    found = with_table(tmp_path, "image,label,time\nt.tif,good,\nt.tif,bad,3\n")
    assert [label for label, _ in found] == ["good", "good", "bad"]
    assert len({example.field for example in load_examples(tmp_path, tmp_path / "labels.csv")}) == 1


def test_spelling_makes_neither_a_class_nor_a_group():
    labels, groups = (
        ["Réussi", "réussi", "réussi", "re\u0301ussi "],
        ["dish 1", "dish 1", "Dish1", "dish\xa01"],
    )
    examples = as_examples([noise(0)] * 4, labels, groups)
    assert {(example.label, example.group) for example in examples} == {("réussi", "dish 1")}


def test_a_missing_value_is_neither_a_class_nor_a_group():
    assert known_groups(as_examples([noise(0)] * 2, "ab", [None, np.nan])) is None
    with pytest.raises(InputError, match="image 1 has no label"):
        as_examples([noise(0)] * 2, ["good", np.nan])


def test_labels_pair_with_images_in_order_whatever_their_index():
    class Shuffled(list):  # as a column of a shuffled pandas table is
        def __getitem__(self, index):
            return super().__getitem__(-1 - index)

    examples = as_examples([noise(0), noise(1)], Shuffled("ab"), Shuffled("12"))
    assert [(example.label, example.group) for example in examples] == [("a", "1"), ("b", "2")]


def test_masks_pair_by_name_and_a_stray_one_is_refused(tmp_path):
    write(tmp_path, "bad/a.png", "good/b.png", "masks/b_mask.png")
    assert [e.mask is not None for e in load_examples(tmp_path, masks=tmp_path / "masks")] == [False, True]
    with pytest.raises(InputError, match=r"c\.png belongs to no labelled image"):
        load_examples(write(tmp_path, "masks/c.png"), masks=tmp_path / "masks")


def test_a_duplicate_is_dropped_unless_its_label_differs(capsys):
    images = [noise(0), noise(1), noise(0).astype(np.uint16)]
    assert len(without_duplicates(as_examples(images, "aba"))) == 2
    assert "image 2 repeats image 0" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"conflicting labels: image 0 \(a\) and image 2 \(b\)"):
        without_duplicates(as_examples(images, "abb"))


def test_copies_share_a_fold_and_fields_that_only_share_a_rim_do_not():
    y, x = np.indices((384, 512))
    fields = [field.image * (np.hypot(y - 192, x - 256) < 190) for field in simulate_colonies(4)]
    jpeg = cv2.imdecode(cv2.imencode(".jpg", fields[0], [cv2.IMWRITE_JPEG_QUALITY, 70])[1], cv2.IMREAD_COLOR)
    copies = [
        jpeg,
        np.rot90(fields[1]),
        cv2.resize(fields[2], (256, 192), interpolation=cv2.INTER_AREA) / 255,
    ]
    examples = with_shared_fields(as_examples(fields + copies, "abababa"))
    assert [example.field for example in examples] == [f"image {index}" for index in (0, 1, 2, 3, 0, 1, 2)]


@pytest.mark.parametrize(
    ("labels", "groups", "message"),
    [
        ("aaaaaaaaaa", None, "two classes"),
        ("aaaaaaaabb", None, "'b' has 2"),
        ("aaaaabbbbb", "1122233333", "'b' come from too few groups"),
        ("aaaaabbbbb", "1111111111", "too few groups"),
    ],
)
def test_a_set_that_cannot_be_cross_validated_is_refused(labels, groups, message):
    with pytest.raises(InputError, match=message):
        checked_folds(as_examples([noise(0)] * 10, labels, groups), 0)


def test_groups_for_only_some_images_are_refused():
    with pytest.raises(InputError, match="no group, such as image 1"):
        known_groups(as_examples([noise(0)] * 2, "ab", ["1", ""]))


@pytest.mark.parametrize("seed", range(3))
def test_groups_never_straddle_folds(seed):
    groups = np.random.default_rng(seed).integers(9, size=40)
    folds = checked_folds(as_examples([noise(0)] * 40, "ab" * 20, groups), seed)
    assert len(set(folds)) == 5
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
