import flat
import numpy as np
import pytest
from PIL import Image

from wellposed import InputError
from wellposed.core.datasets import load_dataset
from wellposed.io.files import atomic
from wellposed.io.images import read_image
from wellposed.language.vocabulary import Vocabulary

WORDS = Vocabulary.from_json(flat.VOCABULARY)


def test_pictures_come_upright_scaled_and_flattened(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(np.full((8, 8), 257 * 100, np.uint16)).save(tmp_path / "deep.png")
    assert read_image(tmp_path / "turned.jpg").size == (20, 40)
    assert read_image(tmp_path / "deep.png").getpixel((0, 0)) == (100, 100, 100)
    assert read_image(Image.new("RGBA", (8, 8), (0, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)


def test_deep_and_keyed_grays(tmp_path):
    Image.fromarray(np.array([[257 * 50, 999]] * 2, np.uint16)).save(tmp_path / "keyed.png", transparency=999)
    Image.new("F", (2, 2), 0.4).save(tmp_path / "float.tif")
    assert np.asarray(read_image(tmp_path / "keyed.png"))[0, :, 0].tolist() == [50, 255]
    assert read_image(tmp_path / "float.tif").getpixel((0, 0)) == (102, 102, 102)


def test_a_callers_picture_is_not_changed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    with Image.open(tmp_path / "turned.jpg") as theirs:
        assert (read_image(theirs).size, theirs.size) == ((20, 40), (40, 20))


def test_postscript_is_not_run(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png", "EPS")
    with pytest.raises(InputError, match="cannot identify"):
        read_image(tmp_path / "a.png")


def test_a_phone_sized_picture(run, model):
    (result,) = model.generate("a red cube left of a blue sphere")
    result.image.resize((4032, 4032)).crop((0, 504, 4032, 3528)).save("Ünye 1.JPG")
    assert run("edit", "Ünye 1.JPG", "the cube right of the sphere", "-o", "b.png")[0] == 0
    assert Image.open("b.png").size == (4032, 3024)


@pytest.mark.parametrize(
    "pattern",
    ["exif/Landscape_*", "exif/Portrait_*", "pillow/hopper*", "pillow/rot*", "pillow_heif/RGB_1*"],
)
def test_one_picture_in_several_formats_reads_alike(shared, pattern):
    first, *others = (read_image(path) for path in sorted((shared / "formats").glob(pattern)))
    for other in others:
        assert other.size == first.size and abs(np.asarray(other, int) - np.asarray(first)).mean() < 12


def test_ordinary_formats_open(shared):
    paths = [path for path in (shared / "formats").glob("*/*") if path.suffix != ".txt"]
    assert {read_image(path).mode for path in paths} == {"RGB"}


def test_oversized_and_cut_off_pictures_are_named(tmp_path):
    Image.new("1", (8500, 8500)).save(tmp_path / "huge.png")
    Image.effect_noise((64, 64), 50).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:500])
    for name in ("huge.png", "cut.png"):
        with pytest.raises(InputError, match=name):
            read_image(tmp_path / name)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(RuntimeError), atomic(tmp_path / "a") as partial:
        partial.write_text("new")
        raise RuntimeError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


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
