import numpy as np
import pytest

from voxloc.errors import VoxlocError
from voxloc_training.rooms.positions import marks_m, plausible, read_labels

ROWS = [(f"p{index}.wav", 0.5 + index % 3, -1.25 + index // 3) for index in range(9)]


def typed(header, form, rows=ROWS):
    return "\n".join([header, *(form.format(*row) for row in rows)]) + "\n"


CLEAN = typed("file,x_m,y_m", "{},{},{}")


def read(tmp_path, text):
    (tmp_path / "positions.csv").write_bytes(text.encode())
    return read_labels(tmp_path / "positions.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25").replace(".75", ",75"),
        CLEAN.replace(",", "\t"),
        "Our office, Tuesday\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        typed(" Y_M , File , X (m), note", ' {2} , "{0}" , {1} m, by the door'),
        typed("file,x_m,y_m,z_m,", "{},{},{},,"),
    ],
)
def test_spellings_give_the_same_points(tmp_path, text):
    assert [(label.file, label.x_m, label.y_m) for label in read(tmp_path, text)] == ROWS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("p9.wav,1,5,2,5", "line 11 has more values"),
        ("p9.wav,one,2", "line 11: x_m is 'one'"),
        ("p9.wav,1,nan", "line 11: y_m is 'nan'"),
        ("p9.wav,1", "line 11: y_m is ''"),
        ("p9.wav,15cm,1", "line 11: x_m is '15cm'"),
        (",1,2", "line 11 names no file"),
    ],
)
def test_a_bad_line_is_named(tmp_path, row, message):
    with pytest.raises(VoxlocError, match=message):
        read(tmp_path, CLEAN + row)


def test_needs_a_header_and_enough_points(tmp_path):
    with pytest.raises(VoxlocError, match="no header"):
        read(tmp_path, CLEAN.replace("x_m", "x_cm"))
    with pytest.raises(VoxlocError, match="lists 3 recordings"):
        read(tmp_path, typed("file,x_m,y_m", "{},{},{}", ROWS[:3]))


def test_centimetres_are_refused_but_one_far_point_is_only_left_out(tmp_path):
    centimetres = [(name, 100 * x, 100 * y) for name, x, y in ROWS]
    with pytest.raises(VoxlocError, match="centimetres"):
        plausible(read(tmp_path, typed("file,x_m,y_m", "{},{},{}", centimetres)))
    assert plausible(read(tmp_path, CLEAN + "p9.wav,150,1")).tolist() == [True] * 9 + [False]


def test_heights_count_from_the_usual_one(tmp_path):
    labels = read(tmp_path, typed("file,x_m,y_m,z_m", "{},{},{},1.5") + "low,1,1,1.1\nblank,2,2,")
    np.testing.assert_allclose(marks_m(labels)[-3:, 2], [0, -0.4, 0])
