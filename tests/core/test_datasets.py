import flat
import numpy as np
import pytest

from wellposed import InputError
from wellposed.core.datasets import load_dataset
from wellposed.language.vocabulary import Vocabulary

WORDS = Vocabulary.from_json(flat.VOCABULARY)


@pytest.mark.parametrize(
    "table",
    [
        'file_name,text\n0.png,"a disc, next to a square"\n',
        "\ufeffCaption; File_Name\r\n\r\na disc next to a square; 0.png\r\n;\r\n",
        'sep=;\nMy pictures, 2026\n\n"File Name";Text\n0.png;a disc next to a square\n',
    ],
)
def test_csv_captions(tmp_path, table):
    (flat.write(tmp_path / "train", 1) / "metadata.jsonl").unlink()
    (tmp_path / "train" / "metadata.csv").write_text(table, encoding="utf-8")
    assert [WORDS.text(d) for d in load_dataset(tmp_path, WORDS).descriptions] == ["a disc next to a square"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("0.png,a disk", "line 2.*disc"), ("9.png,a disc", "9.png"), ("0.png,a disc, a square", "quotes")],
)
def test_bad_captions_name_their_line(tmp_path, row, message):
    (flat.write(tmp_path, 1) / "metadata.csv").write_text(f"file_name,text\n{row}\n")
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "metadata.csv", WORDS)


@pytest.mark.parametrize(
    ("ims", "labels", "message"),
    [
        (np.zeros((2, 3, 8, 8), np.uint8), np.zeros((2, 11)), "N, H, W, 3"),
        (np.zeros((2, 8, 8, 3), np.uint8), np.zeros((3, 11)), "2 pictures"),
        (np.zeros((2, 8, 8, 3), np.uint8), np.zeros((2, 10)), r"\(N, 11\)"),
        (np.zeros((2, 8, 8, 3), np.uint8), np.array([{}, {}]), "plain arrays"),
    ],
)
def test_bad_npz_files(tmp_path, clevr, ims, labels, message):
    np.savez(tmp_path / "data.npz", ims=ims, labels=labels)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "data.npz", clevr)
