import struct

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from wellposed import InputError
from wellposed.io.images import (
    carry_over,
    full_size,
    is_picture,
    read_image,
    read_notes,
    require_writable,
    write_image,
)

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# A profile whose red and blue primaries have changed places, so that its effect is known exactly.
SWAPPED = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
PATCH = (4, 4, 12, 12)


def noise(mode):
    channels = Image.getmodebands(mode)
    return Image.frombytes(mode, (24, 16), np.random.default_rng(0).bytes(24 * 16 * channels))


def painted(source, color):
    """The flattened edit, and that edit carried over to the source."""
    before = read_image(source)
    after = before.copy()
    after.paste(color, PATCH)
    return after, carry_over(source, before, after)


def outside_patch(image):
    is_outside = np.ones((image.height, image.width), bool)
    is_outside[4:12, 4:12] = False
    return np.asarray(image)[is_outside]


def distance(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).max()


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


def test_profiles_are_converted_once(tmp_path):
    Image.new("RGB", (8, 8), (200, 90, 30)).save(tmp_path / "a.png", icc_profile=SWAPPED)
    image = read_image(tmp_path / "a.png")
    assert distance(image.getpixel((0, 0)), (30, 90, 200)) <= 1
    assert read_image(image).tobytes() == image.tobytes()


@pytest.mark.parametrize("profile", [SRGB, b"damaged"], ids=["sRGB", "damaged"])
def test_some_profiles_change_nothing(tmp_path, profile):
    noise("RGB").save(tmp_path / "a.png", icc_profile=profile)
    assert read_image(tmp_path / "a.png").tobytes() == noise("RGB").tobytes()


def test_heic_is_known_by_its_content(tmp_path):
    write_image(tmp_path / "a.heic", Image.new("RGB", (64, 32), (200, 90, 30)))
    image = read_image((tmp_path / "a.heic").rename(tmp_path / "a.jpg"))
    assert image.size == (64, 32)
    assert distance(image.getpixel((9, 9)), (200, 90, 30)) <= 3


def test_byte_tensors_are_pictures():
    tensor = torch.from_numpy(np.array(noise("RGB")))
    assert read_image(tensor).tobytes() == noise("RGB").tobytes()
    assert read_image(tensor.permute(2, 0, 1)).tobytes() == noise("RGB").tobytes()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (torch.zeros(3, 8, 8), "float32"),
        (torch.zeros(1, 3, 8, 8, dtype=torch.uint8), r"\(1, 3, 8, 8\)"),
        (None, "not NoneType"),
        (b"bytes", "not bytes"),
        (["a.png"], "not list"),
    ],
)
def test_other_things_are_not_pictures(source, message):
    with pytest.raises(InputError, match=message):
        read_image(source)


def test_a_large_jpeg_is_decoded_small(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (801, 400)).save(tmp_path / "a.jpg", exif=exif)
    small = read_image(tmp_path / "a.jpg", at_least=90)
    assert (small.size, full_size(small)) == ((100, 201), (400, 801))
    assert full_size(read_image(tmp_path / "a.jpg")) == (400, 801)


@pytest.mark.parametrize(
    ("name", "kind", "error"),
    [("a.png", "PNG", 0), ("a.TIF", "TIFF", 0), ("a.webp", "WEBP", 0), ("a.avif", "AVIF", 4)],
)
def test_formats_keep_profile_transparency_and_notes(tmp_path, name, kind, error):
    image = noise("RGBA")
    image.info["icc_profile"] = SWAPPED
    notes = {"description": "un cube \u00e0 gauche", "parameters": "a plum\nSteps: 20"}
    write_image(tmp_path / name, image, notes)
    with Image.open(tmp_path / name) as saved:
        assert (saved.format, saved.info["icc_profile"]) == (kind, SWAPPED)
        assert distance(saved, image) <= error
    assert read_notes(tmp_path / name) == notes


@pytest.mark.parametrize(("name", "kind"), [("a.jpg", "JPEG"), ("a.bmp", "BMP"), ("a.gif", "GIF")])
def test_plainer_formats_keep_the_look_or_refuse(tmp_path, name, kind):
    image = Image.new("RGBA", (8, 8), (200, 90, 30, 255))
    image.info["icc_profile"] = SWAPPED
    write_image(tmp_path / name, image)
    with Image.open(tmp_path / name) as saved:
        assert saved.format == kind
    assert distance(read_image(tmp_path / name), read_image(image)) <= 2
    with pytest.raises(InputError, match="transparency"):
        require_writable(name, noise("RGBA"))
    with pytest.raises(InputError, match="transparency"):
        write_image(tmp_path / name, noise("RGBA"))


def test_names_of_pictures(tmp_path):
    (tmp_path / "folder.png").mkdir()
    assert all(map(is_picture, ["out.tif", "a/b.JPEG"]))
    assert not any(map(is_picture, ["out", "run.v2", "out.png/", "._a.png", tmp_path / "folder.png"]))
    with pytest.raises(InputError, match=r"out\.pdf.*\.webp"):
        require_writable("out.pdf")


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_the_comment_of_automatic1111(tmp_path, name, encoding):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "SOME CAMERA"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = b"UNICODE\0" + "a caf\u00e9".encode(encoding)
    noise("RGB").save(tmp_path / name, exif=exif)
    assert read_notes(tmp_path / name) == {"parameters": "a caf\u00e9"}


def test_notes_are_read_past_pixels_that_are_never_decoded(tmp_path):
    text = PngInfo()
    text.add_text("late", "a plum", zip=True)
    noise("RGB").save(tmp_path / "a.png", pnginfo=text)
    content = (tmp_path / "a.png").read_bytes()
    start, pixels, end = (content.index(kind) - 4 for kind in (b"zTXt", b"IDAT", b"IEND"))
    undecodable = struct.pack(">I", 4) + b"IDAT" + bytes(8)
    (tmp_path / "a.png").write_bytes(content[:start] + undecodable + content[start:pixels] + content[end:])
    assert read_notes(tmp_path / "a.png") == {"late": "a plum"}


@pytest.mark.parametrize(
    ("source", "color"),
    [
        (noise("RGB"), (200, 90, 30)),
        (noise("RGBA"), (200, 90, 30)),
        (noise("CMYK"), (200, 90, 30)),
        (noise("L"), (90, 90, 90)),
        (noise("LA"), (90, 90, 90)),
        (Image.fromarray(np.asarray(noise("L"), np.uint16) * 251), (90, 90, 90)),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_an_edit_keeps_the_mode_profile_and_untouched_pixels(tmp_path, source, color):
    profile = SWAPPED if source.mode.startswith("RGB") else None
    source.save(tmp_path / "in.tif", icc_profile=profile)
    after, carried = painted(tmp_path / "in.tif", color)
    write_image(tmp_path / "out.tif", carried)
    with Image.open(tmp_path / "out.tif") as saved:
        assert (saved.mode, saved.info.get("icc_profile")) == (source.mode, profile)
        assert np.array_equal(outside_patch(saved), outside_patch(source))
    assert distance(read_image(tmp_path / "out.tif"), after) <= (16 if "A" in source.mode else 1)


@pytest.mark.parametrize("source", [noise("L"), noise("RGB").quantize(16)], ids=["gray", "palette"])
def test_an_edit_may_bring_new_colours(source):
    after, carried = painted(source, (200, 90, 30))
    assert carried.tobytes() == after.tobytes()


def test_an_edit_that_changes_nothing_gives_the_source():
    before = read_image(noise("RGBA"))
    assert carry_over(noise("RGBA"), before, before).tobytes() == noise("RGBA").tobytes()


def test_a_pixel_turns_opaque_only_to_show_what_was_painted():
    source = Image.new("RGBA", (24, 16), (10, 20, 30, 100))
    assert painted(source, (255, 205, 155))[1].getpixel((5, 5)) == (255, 128, 0, 100)
    assert painted(source, (200, 90, 30))[1].getpixel((5, 5)) == (200, 90, 30, 255)


def test_every_ordinary_format_survives_an_edit(shared, tmp_path):
    paths = [path for path in (shared / "formats").glob("*/*") if path.suffix != ".txt"]
    for path in (path for path in paths if path.stat().st_size < 100_000):
        after, carried = painted(path, (200, 90, 30))
        write_image(tmp_path / "out.png", carried)
        assert np.array_equal(outside_patch(read_image(tmp_path / "out.png")), outside_patch(after)), path
        with Image.open(path) as source, Image.open(tmp_path / "out.png") as saved:
            assert saved.info.get("gamma") == source.info.get("gamma")
