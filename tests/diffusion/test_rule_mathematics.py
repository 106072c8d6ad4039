import numpy as np
import pytest
import tiny
import torch
from diffusers import EDMDPMSolverMultistepScheduler, EDMEulerScheduler, FlowMatchEulerDiscreteScheduler

import wellposed
from wellposed.diffusion.latents import encode
from wellposed.diffusion.noise import Noising
from wellposed.diffusion.rules.objective import Objective, Sample
from wellposed.diffusion.rules.photos import read_photos
from wellposed.diffusion.rules.samples import Samples
from wellposed.fitting.trainer import seeded


def plain_equation_2(pipe, family, samples, omega):
    """One path at a time, through stock diffusers' prompt encoding, with the rule in the embedding table."""
    betas = torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2
    total = 0
    for sample in samples:
        alpha = (1 - betas).cumprod(0)[sample.time]
        noisy = alpha.sqrt() * sample.latent + (1 - alpha).sqrt() * sample.noise
        target = (
            alpha.sqrt() * sample.noise - (1 - alpha).sqrt() * sample.latent
            if family == "sd2"
            else sample.noise
        )
        estimates = []
        for clause in ("with the rule of <v>", "not with the rule of <v>"):
            text = clause.join(sample.context)
            encoded = pipe.encode_prompt(
                text, device="cpu", num_images_per_prompt=1, do_classifier_free_guidance=False
            )
            added = None
            if family == "sdxl":
                added = {"text_embeds": encoded[2], "time_ids": torch.tensor([[30.0, 40, 0, 0, 16, 16]])}
            estimates.append(
                pipe.unet(noisy[None], sample.time, encoded[0], added_cond_kwargs=added).sample[0]
            )
        positive, negative = estimates
        total = total + (((1 + omega) * positive - omega * negative - target) ** 2).mean()
    return total / len(samples)


@pytest.mark.parametrize(("family", "omega"), [("sd1", 3), ("sd1", 0), ("sd2", 3), ("sdxl", 3)])
def test_the_loss_and_its_gradient_are_equation_2(family, omega):
    ours = tiny.pipeline(family)
    stock = tiny.pipeline(family).to(torch.float64)
    text = wellposed.DiffusionModel(stock).text
    vectors = tuple((part * 0.02).requires_grad_() for part in tiny.vectors(text.widths))
    wellposed.attach(stock, wellposed.Rule("v", tuple(part.detach() for part in vectors)))
    with seeded("samples"):
        contexts = {20: ("a pear ", "."), 500: ("figs! ", " here"), 990: ("", "")}
        samples = [
            Sample(*torch.randn(2, 4, 8, 8), time, around, (40, 30)) for time, around in contexts.items()
        ]

    loss = Objective(ours, omega).losses(samples, [vectors] * 3).mean()
    doubled = [Sample(s.latent.double(), s.noise.double(), s.time, s.context, s.original) for s in samples]
    expected = plain_equation_2(stock, family, doubled, omega)
    tables = [encoder.get_input_embeddings().weight for encoder in text.encoders]

    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    for found, table in zip(torch.autograd.grad(loss, vectors), torch.autograd.grad(expected, tables)):
        assert table[-3:].norm(dim=1).min() > 0
        assert (found - table[-3:]).norm() < 1e-3 * table[-3:].norm()


@pytest.mark.parametrize("kind", [EDMEulerScheduler, EDMDPMSolverMultistepScheduler])
@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
def test_an_edm_model_learns_on_the_noise_that_its_sampler_removes(kind, prediction):
    sampler = kind(prediction_type=prediction)
    with seeded("edm"):
        latents, noise = torch.randn(2, 3, 4, 8, 8)
    noised = Noising(sampler)(latents, noise, torch.tensor([50, 500, 999]))
    sigma = (4 * noised.times).exp()[:, None, None, None]
    assert sigma[0] < 0.01 < sigma[1] and sigma[2].item() == pytest.approx(80, rel=1e-4)
    noisy = latents + sigma * noise
    assert torch.allclose(noised.latents, noisy / (sigma**2 + 0.25).sqrt(), atol=1e-4)
    assert torch.allclose(sampler.precondition_outputs(noisy, noised.target, sigma), latents, atol=1e-3)
    with pytest.raises(wellposed.InputError, match="FlowMatchEulerDiscreteScheduler"):
        Noising(FlowMatchEulerDiscreteScheduler())


def test_the_start_reads_the_whole_sentence():
    text = wellposed.DiffusionModel(tiny.pipeline("sd1")).text
    (first,), (second,) = (text.summarize(sentence, 3) for sentence in ("abcdefghi", "abcdefghz"))
    assert first.shape == (3, 16) and torch.cosine_similarity(first, second)[2] < 0.95
    assert text.summarize("a", 6)[0].shape == (6, 16)


def test_latents_are_the_vaes_own_and_mirrored_only_if_asked():
    pipe = tiny.pipeline("sd1")
    picture = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    photos = read_photos([picture], 16, 4)
    pixels = torch.from_numpy(picture).permute(2, 0, 1)[None] / 127.5 - 1
    plain, mirrored = (encode(pipe, [photos[0].image], mirror)[0] for mirror in (False, True))
    assert (len(plain), len(mirrored)) == (1, 2)
    for moments, view in zip(mirrored, (pixels, pixels.flip(3))):
        posterior = pipe.vae.encode(view).latent_dist
        assert torch.allclose(moments, 0.18215 * torch.cat([posterior.mean, posterior.std]), atol=1e-5)


def test_held_out_photos_are_never_learned_from_and_options_shape_the_draws():
    photos = read_photos([np.zeros((8, 8, 3), np.uint8)] * 6, 8, 4)
    latents = {str(i): torch.tensor([i, 0.0]).reshape(1, 2, 1, 1, 1) for i in range(6)}
    settings = wellposed.RuleSettings("x", "y", held_out=2, paired_noise=True, timesteps=(0.6, 0.9))
    samples = Samples(photos, latents, settings, 1000)
    batches = [samples.batch() for _ in range(100)]
    assert {int(s.latent) for batch in batches for s in batch} == {0, 2, 3, 5}
    assert {int(s.latent) for s in samples.fixed(8)} == {1, 4}
    assert all(a.noise == -b.noise and 600 <= a.time == b.time < 900 for a, b, _, _ in batches)
