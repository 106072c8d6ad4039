import numpy as np
import pytest
from PIL import Image

from wellposed import InputError
from wellposed.io.datasets import load_captioned, read_pictures, read_rows, training_rows


def write_folder(folder, images):
    for number, image in enumerate(images):
        image.save(folder / f"{number}.png")
    rows = "".join(f"{number}.png,a plum\n" for number in range(len(images)))
    (folder / "metadata.csv").write_text(f"file_name,text\n{rows}")
    return training_rows(folder)


def test_rows_come_with_their_lines_and_other_cells(tmp_path):
    table = 'A title\nFile Name,Tag ,Prompt\nin\\a.png,one,"two\nlines"\n\nb.png,two,a 5" nail\n'
    (tmp_path / "metadata.csv").write_text(table)
    assert [(row.line, row.path, row.caption, row.cells) for row in read_rows(tmp_path)] == [
        (3, tmp_path / "in" / "a.png", "two\nlines", {"tag": "one"}),
        (6, tmp_path / "b.png", 'a 5" nail', {"tag": "two"}),
    ]


def test_a_row_without_a_caption_is_refused_or_marked(tmp_path):
    (tmp_path / "metadata.csv").write_text("file_name,text\na.png\nb.png,a plum\n")
    with pytest.raises(InputError, match="line 2: each entry needs"):
        list(read_rows(tmp_path))
    rows = read_rows(tmp_path, strict=False)
    assert [(row.name, bool(row.problem)) for row in rows] == [("a.png", True), ("b.png", False)]


def test_rows_stream(tmp_path):
    (tmp_path / "metadata.jsonl").write_text('{"file_name": "a.png", "text": "a plum", "seed": 3}\n{cut')
    rows = read_rows(tmp_path / "metadata.jsonl")
    assert next(rows).cells == {"seed": 3}
    with pytest.raises(InputError, match="line 2: not valid JSON"):
        next(rows)


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "\n2.png,a pear\n",
        '\n2.png,"a pear"\n',
        '\n2.png,a pear"\n3.png,a lime',
        "\n2.png,a pear" * 20_000,
    ],
    ids=["last row", "plain rows", "a quoted row", "a second stray quote", "many rows"],
)
def test_an_unclosed_quote_names_its_line(tmp_path, rest):
    (tmp_path / "metadata.csv").write_text(f'file_name,text\n0.png,a plum\n1.png,"a lemon{rest}')
    with pytest.raises(InputError, match="line 3: a quote is opened and never closed"):
        load_captioned(tmp_path, (8, 8))


@pytest.mark.parametrize("first", [(16, 16), (200, 200), (66, 62)])
def test_the_first_picture_does_not_decide_the_size(tmp_path, first):
    rows = write_folder(tmp_path, [Image.new("RGB", size) for size in [first, (64, 64), (64, 64)]])
    assert read_pictures(rows).shape == (3, 64, 64, 3)


def test_the_picture_of_odd_proportions_is_the_one_named(tmp_path):
    rows = write_folder(tmp_path, [Image.new("RGB", size) for size in [(64, 32), (64, 64), (64, 64)]])
    with pytest.raises(InputError, match=r"line 2: 0\.png"):
        read_pictures(rows)


def test_large_pictures_are_reduced_as_saved_runs_expect(tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 1100, 3), dtype=np.uint8))
    first, second = read_pictures(write_folder(tmp_path, [image, image]))
    assert np.array_equal(second, image.resize((256, 70)))
    image.thumbnail((256, 256))
    assert np.array_equal(first, image)
