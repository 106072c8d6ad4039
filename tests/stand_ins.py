"""What the manual's examples find in place of big downloads, long jobs and the reader's own files."""

import inspect
import json
import shutil
from dataclasses import replace
from pathlib import Path

import albums
import flat
import tiny
import transformers
from PIL import Image

import wellposed
from wellposed.core.langevin import annealed
from wellposed.diffusion import presets
from wellposed.diffusion.rules.drafting import CHAT_MODEL
from wellposed.evaluation.relations import statements, testsets
from wellposed.evaluation.relations.frechet import ENCODER
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import seeded
from wellposed.io.locating import CLIP, DETECTOR
from wellposed.io.storage import BUNDLED
from wellposed.photos import fetching
from wellposed.photos.nouns import COCO
from wellposed.pixels.presets import PRESETS
from wellposed.web.server import playground

STABLE_DIFFUSION = "stable-diffusion-v1-5/stable-diffusion-v1-5"
LAYERS = {key: value for key, value in tiny.LAYERS.items() if key != "projection_dim"}
LEARNING = {"steps": 2, "batch": 2}
# What each long job is told, whatever the example says.
SHORTENED = {
    "ablate_rule": {**LEARNING, "sweeps": ["negative"], "seeds": 1, "n": 1, "counted": 1},
    "compare_rule": {"n": 1},
    "evaluate_edits": {"n": 1, "kinds": ["move", "remove"]},
    "evaluate_photos": {},
    "evaluate_relations": {"n": 2},
    "evaluate_rules": {**LEARNING, "n": 1, "held_out": 0},
    "evaluate_steering": {"n": 1, "rules": (), "relations": [1], "retries": 0},
    "learn_rule": {**LEARNING, "previews": 0, "held_out": 0},
    "train": {"effort": 1e-9, "minutes": None},
    "train_clip": {"effort": 1e-9},
    "train_judge": {"effort": 1e-9},
    "train_painter": {"effort": 1e-9},
    "train_pipeline": {"effort": 1e-9},
}
# The most that these are asked for.
CAPPED = {
    "make_data": {"n": 24, "test_size": 2, "size": 160, "samples": 4},
    "make_clevr": {"n": 10},
    "make_orchard": {"n": 24, "workers": 1},
    "synthesize": {"n": 10},
}
# A training is replaced by the first of these that has its words, or else by the first.
# The key is the folder of its code.
TRAINED = {
    "objects": ["clevr", "rooms", "blocks"],
    "pixels": ["blocks-pixels", "clevr-pixels"],
    "photos": ["photos"],
    "diffusion": ["orchard"],
}


def write_hub(root):
    """Tiny random models in folders that are named as their hub ids, which libraries then prefer."""
    tiny.pipeline("sd1").save_pretrained(root / STABLE_DIFFUSION)
    presets.write_preset(root / STABLE_DIFFUSION, presets.Preset(sampling_steps=3))
    tiny.save_clip(root / CLIP)
    with seeded("stand-ins"):
        _write_detectors(root)
        _write_chat_model(root / CHAT_MODEL)
        config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
        transformers.Dinov2Model(config).save_pretrained(root / ENCODER)


def _write_detectors(root):
    text = {"vocab_size": 514, "hidden_size": 512, "max_position_embeddings": 77}
    text |= {**LAYERS, "num_hidden_layers": 0}
    vision = {"hidden_size": 8, "image_size": 96, "patch_size": 8, **LAYERS}
    config = transformers.OwlViTConfig(text_config=text, vision_config=vision)
    transformers.OwlViTForObjectDetection(config).save_pretrained(root / DETECTOR)
    processor = transformers.OwlViTImageProcessor(size={"height": 96, "width": 96})
    transformers.OwlViTProcessor(processor, tiny.tokenizer()).save_pretrained(root / DETECTOR)
    backbone = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4)
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    sizes |= {"encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    labels = {"id2label": dict(enumerate(COCO)), "label2id": {noun: i for i, noun in enumerate(COCO)}}
    config = transformers.DetrConfig(backbone_config=backbone, **sizes, **labels)
    transformers.DetrForObjectDetection(config).save_pretrained(root / fetching.SECOND_OPINION)


def _write_chat_model(folder):
    config = transformers.LlamaConfig(vocab_size=514, hidden_size=8, **LAYERS)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = "{{ messages[-1].content }}"
    tokenizer.save_pretrained(folder)


def write_own_files(root, rendered, photos):
    """The files that an example may speak of without making them."""
    photo = Image.effect_mandelbrot((100, 100), (-2, -1, 1, 1), 20).convert("RGB")
    things = [("dog", 5, 30, 30, 40), ("cat", 60, 30, 30, 40)]
    albums.invent(root / "coco", [("a dog next to a cat", things)] * 2)
    for name in ("Pictures", "outputs"):
        (root / name).mkdir()
    for name in ("beach.jpg", "coco/0.jpg", "coco/1.jpg", "Pictures/0.jpg", "outputs/0.jpg"):
        photo.save(root / name)
    row = {"file_name": "0.jpg", "text": "a cat left of a dog"}
    (root / "outputs" / "metadata.jsonl").write_text(json.dumps(row))
    (root / "descriptions.txt").write_text("a red cube left of a blue sphere\na red cube behind a ball\n")
    wellposed.load("clevr").generate("a red cube left of a blue sphere")[0].save(root / "cube.png")
    flat.write(root / "my-pictures", 24)
    (root / "data").symlink_to(rendered)
    (root / "photos").symlink_to(photos)
    (root / "my-model").symlink_to(BUNDLED / "clevr")
    words = {"scene": "fruits on the tree", "description": "The fruit hangs by its stalk."}
    wellposed.learn_rule(
        photos, root / "hang.safetensors", model="orchard", previews=0, held_out=0, **LEARNING, **words
    )
    shutil.rmtree(root / "hang.run")


class Desk:
    """The current folder, with the stand-ins in it. `is_real` stays true until an example needs one."""

    def __init__(self, supplies, done, monkeypatch):
        self.supplies = supplies
        self.done = done  # by earlier pages too, so that equal jobs run once
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
        monkeypatch.setattr(fetching, "PINNED", {})
        small = {"side": 16, "filters": 32, "towers": "hab b", "embedding": 8, "review_size": 2, "replay": 8}
        small |= {"batch": 2, "chain": 2, "sampling_steps": 2, "editing_steps": 2}
        monkeypatch.setitem(PRESETS, "paper", replace(PRESETS["paper"], **small))
        monkeypatch.setattr("wellposed.pixels.annealed.engine.annealed", _two_levels)
        monkeypatch.setattr(testsets, "ROWS", (1, 2, 3))
        monkeypatch.setattr(statements, "requests", lambda *_: {})
        monkeypatch.setattr(Training, "run", _or_bundled(Training.run))
        monkeypatch.setattr(wellposed, "serve", _serve_for_a_moment)
        for name in {*SHORTENED, *CAPPED} & {*wellposed.__all__}:
            monkeypatch.setattr(wellposed, name, self._shortened(getattr(wellposed, name)))

    def lay_out(self):
        self.is_real = True
        self.lent = {path.name for path in self.supplies.iterdir()}
        for name in self.lent:
            Path(name).symlink_to(self.supplies / name)

    def make_room(self, out):
        """An example may write a file of its own under a stand-in's name."""
        if str(out) in self.lent:
            self.lent.remove(str(out))
            Path(out).unlink()

    def _shortened(self, job):
        signature = inspect.signature(job)

        def shortened(*positional, **named):
            given = dict(zip(signature.parameters, positional)) | named
            self.make_room(given.get("out"))
            caps = CAPPED.get(job.__name__, {})
            told = given | {key: min(given[key], caps[key]) for key in caps.keys() & given if given[key]}
            told |= SHORTENED.get(job.__name__, {})
            self.is_real &= job.__name__ in CAPPED and told == given
            if job.__name__.startswith("evaluate_") or job.__name__ == "make_data":
                return self._once(job, told)
            return job(**told)

        return shortened

    def _once(self, job, told):
        bound = inspect.signature(job).bind(**told)
        bound.apply_defaults()
        settings = {key: _name(value) for key, value in bound.arguments.items() if key not in ("out", "seed")}
        key = (job.__name__, repr(settings))
        if key not in self.done:
            result = job(**told)
            self.done[key] = result.resolve() if "out" in told else result
            return result
        if "out" in told:
            return Path(shutil.copytree(self.done[key], told["out"], dirs_exist_ok=True))
        return self.done[key]


def _two_levels(highest, lowest, steps, pull):
    return annealed(highest, lowest, 2, pull)


def _name(value):
    """The same for a model as for its bundled name."""
    if value in ("clevr", "orchard"):
        value = wellposed.load(value)
    return value.fingerprint if isinstance(value, wellposed.Model) else str(value)


def _or_bundled(run):
    """The options and the data are read as usual. Then a bundled model is the result."""

    def run_or_copy(training, settings, stages, learn, *rest):
        names = TRAINED.get(learn.__module__.split(".")[1])
        if not names or "large" in learn.__module__:
            return run(training, settings, stages, learn, *rest)
        attributes = settings.get("vocabulary", {}).get("attributes")
        alike = (name for name in names if attributes and _attributes_in(name) == attributes)
        shutil.copytree(BUNDLED / next(alike, names[0]), training.folder, dirs_exist_ok=True)

    return run_or_copy


def _attributes_in(name):
    return json.loads((BUNDLED / name / "config.json").read_text())["vocabulary"]["attributes"]


def _serve_for_a_moment(*models, port=None, **options):
    with playground(*models, **options) as address:
        print(address)
