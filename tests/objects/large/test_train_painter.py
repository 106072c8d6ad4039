import numpy as np
import pytest
from PIL import ImageOps

import wellposed
from wellposed.objects.large import training


@pytest.fixture(scope="module")
def drawn(model):
    return model.generate(["a red cube", "a blue sphere left of a yellow cylinder"], 3, size=256)


def saved(folder, images):
    (folder / "data").mkdir()
    for index, image in enumerate(images):
        image.save(folder / "data" / f"{index}.png")
    rows = "".join(f"{index}.png,a picture\n" for index in range(len(images)))
    (folder / "data" / "metadata.csv").write_text(f"file_name,text\n{rows}")
    return folder / "data"


def test_a_new_painter_learns_its_pictures(model, drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CPU_BATCH", (6, 128))
    data = saved(tmp_path, [result.image for result in drawn])
    learned = wellposed.train_painter(data, tmp_path / "model", effort=80 / training.STEPS, device="cpu")
    assert learned.largest_size == 256 and learned.fingerprint == model.fingerprint
    for result in drawn:
        images = (result.image, learned.paint(result.layout, 256), model.paint(result.layout.take([]), 256))
        true, painted, empty = (np.asarray(image, float) for image in images)
        assert np.square(painted - true).mean() < 0.2 * np.square(empty - true).mean()
    with pytest.raises(wellposed.InputError, match="other settings"):
        wellposed.train_painter(data, tmp_path / "model", seed=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image: image.reduce(2), "must be larger"),
        (lambda image: image.crop((0, 0, 256, 200)), "same proportions"),
        (ImageOps.invert, "do not have the background"),
    ],
)
def test_unfit_pictures_are_refused(drawn, tmp_path, change, message):
    with pytest.raises(wellposed.InputError, match=message):
        wellposed.train_painter(saved(tmp_path, [change(each.image) for each in drawn]), tmp_path / "model")
    assert not (tmp_path / "model").exists()
