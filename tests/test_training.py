"""The trainer: its gradients, its rounding, and its command."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pictures import COMMAND, DATA, coloured, discs, field, grainy, hear_ctrl_c, load, page, print_on
from PIL import Image

import firstspike as fs
from firstspike.models import weights
from firstspike.neurons.cells import GREY_INPUTS
from firstspike.neurons.centre import BACKGROUND_TICK, MARGIN, RAW, SPAN_TICKS
from firstspike.neurons.network import Inputs, respond
from firstspike.scores import f_measure, object_f
from firstspike.training.collections import OBJECT_GROUPS, PAGE_GROUPS, pairs
from firstspike.training.labelled import Labelled, read_labelled
from firstspike.training.scenes.scene import Scene

torch = pytest.importorskip("torch")
from firstspike.training import feeding, learners, losses, network, optimizer, pages, pruning  # noqa: E402
from firstspike.training.optimizer import Optimizer  # noqa: E402


def crops(count, seed=0):
    """Of a small page, turned and damaged."""
    image, ink = page()
    rng, scene = np.random.default_rng(seed), Scene.of(coloured(image), ink, False, "page")
    return [pages.draw_sample(rng, scene, 64, 1) for _ in range(count)]


@pytest.fixture
def _steps_for_seconds(monkeypatch):
    """A clock that counts steps, so that a slow machine trains as far as a fast one."""
    ticks = itertools.count()
    monkeypatch.setattr("firstspike.training.fitting.time", SimpleNamespace(monotonic=lambda: next(ticks)))


@pytest.fixture
def _one_step(monkeypatch):
    monkeypatch.setattr("firstspike.training.fitting._CHECKS", 1)
    monkeypatch.setattr("firstspike.training.fitting._LUCK", 100)
    monkeypatch.setattr(learners, "_WINDOW_BATCHES", 1)
    monkeypatch.setattr(learners, "_SYNTHETIC", 0)


def test_the_test_part_is_never_trained_on(public):
    training, test, both = (
        {pair.path for pair in pairs(public / "data", PAGE_GROUPS + OBJECT_GROUPS, test=part)}
        for part in (False, True, None)
    )
    assert (training | test, training & test) == (both, set())
    assert 0.3 < len(test) / len(both) < 0.4
    assert not any("dibco2013" in path.parts or "dibco2014" in path.parts for path in training)


def test_the_backward_pass_is_the_transpose_of_the_forward_pass():
    samples, generator = crops(2), torch.Generator().manual_seed(0)
    gains = (0.5 + torch.rand(2, 16, 7, 16, generator=generator)).requires_grad_()
    error = torch.rand(2, 64, 64, generator=generator)
    weighed = (pages._OutputNeurons.apply(gains, samples) * error).sum()
    weighed.backward()
    assert (gains.grad * gains).sum().item() == pytest.approx(weighed.item(), rel=1e-3)


def test_descent_learns_and_rounding_keeps_the_mask():
    image, ink = page((128, 128))
    sample = pages.draw_sample(np.random.default_rng(0), Scene.of(image, ink, False, "page"), 128, 1, False)
    torch.manual_seed(0)
    surround = network.TorchNetwork("1x48 2x48 3x48 +3x32 1x32", sample.features.shape[-1])
    surround.layers[-1].bias.data.view(4, -1)[:, :2] = torch.tensor([-0.5, 0.4])
    optimizer = Optimizer(surround)
    costs = [optimizer.step(pages.loss_of(surround, [], [sample]), 0.005) for _ in range(40)]
    assert costs[-1] < costs[0] / 3
    exact = pages.leads_of(surround, [sample])[0].detach().numpy() > 0
    layers = network.to_spiking(surround, [pages.stimulus([sample])])
    spiking = weights.Weights({"surround": layers}, weights.PAGE_INPUT, "test").network("surround")
    raw = sample.layers[RAW, MARGIN:-MARGIN, MARGIN:-MARGIN].copy()
    (strip,) = respond(Inputs(raw, float(BACKGROUND_TICK), float(SPAN_TICKS)), spiking, 64).strips(
        slice(0, 128), 0.0
    )
    assert np.mean((strip.lead() > 0) != exact) < 0.002


def test_pruning_drops_copied_neurons_at_no_cost():
    torch.manual_seed(0)
    wide, stimuli = network.TorchNetwork("1x16 2x8 +3x8 1x4", 6), [torch.randn(8, 6, 16, 16)]
    first = wide.layers[0].weight.data
    first[1::2] = 2 * first[::2]
    narrow, unseen = pruning.narrowed(wide, "1x8 2x8 +3x8 1x4", stimuli), torch.randn(2, 6, 16, 16)
    assert [layer.neurons for layer in narrow.layers] == [8, 8, 8, 4]
    wanted, got = (one.activations(unseen)[-1] for one in (wide, narrow))
    assert (got - wanted).norm() < 0.03 * wanted.norm()


def test_a_teacher_is_followed_only_where_it_is_right():
    truth = np.array([[1, 1, 0, 0]])
    target = losses.Target.of(truth, np.ones(truth.shape, np.float32), 1, 0)
    lead = torch.zeros(1, 1, 4, requires_grad=True)
    losses.distillation_loss(lead, torch.tensor([[[5.0, -5, -5, 5]]]), [target]).backward()
    assert (-lead.grad).sign().ravel().tolist() == [1, 0, -1, 0]


def test_the_command_is_seeded(tmp_path):
    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    words = [sys.executable, "-m", "firstspike.training.shipped", "objects", "--steps", "3"]
    runs = [subprocess.Popen([*words, "--data", tmp_path, "--fonts", tmp_path, "-o", file]) for file in files]
    assert [run.wait() for run in runs] == [0, 0]
    assert weights.load(files[0]).checksum() == weights.load(files[1]).checksum()


def test_weights_come_back_from_their_file_as_the_same_network():
    shipped, samples = weights.load("pages"), crops(6)
    closed_form = network.from_spiking(shipped.networks["surround"]).activations(pages.stimulus(samples))[-1]
    ticks = np.stack([shipped.network("surround")(sample.features) for sample in samples])
    assert (
        np.abs((closed_form.permute(0, 2, 3, 1).detach().numpy() * 32 + 128).clip(0, 255) - ticks).mean()
        < 1.5
    )


def pale_and_black(seed):
    """A page whose owner wants only the black ink, which the default would never guess."""
    ink, pale = print_on((192, 256), seed=seed), (np.arange(192)[:, None] // 44 + seed) % 2 == 0
    return grainy(220 - ink * np.where(pale, 75, 190), seed=seed), (ink > 0.5) & ~pale


def collection(count=3, partial=False):
    for folder in "images", "masks":
        Path(folder).mkdir()
    for seed in range(count):
        image, truth = pale_and_black(seed)
        mask = ~truth * np.uint8(255)
        if partial:
            mask[:, 170:] = 128
        Image.fromarray(image).save(f"images/{seed}.png")
        Image.fromarray(mask).save(f"masks/{seed}_gt.png")


@pytest.mark.usefixtures("_steps_for_seconds")
def test_three_partly_labelled_images_teach_what_the_default_cannot_know(command):
    collection(partial=True)
    status, said, _ = command(
        "train", "images", "masks", "-o", "mine", "--minutes", "2.5", "--start", "general"
    )
    assert (status, "black in masks, which is dark" in said, "Use it with" in said) == (0, True, True)
    image, truth = pale_and_black(8)
    assert f_measure(~fs.segment(image, "mine"), truth) > f_measure(~fs.segment(image), truth) + 10
    assert fs.Adaptive("mine").foreground == "dark"
    assert fs.analyze(image, "mine").weights_version == weights.load("pages").version + "+trained"


def halved_rods(seed):
    """Rods that their owner counts as two objects each, which the default would never guess."""
    rng, labels = np.random.default_rng(seed), np.zeros((180, 180), np.uint8)
    for number, place in enumerate(np.ndindex(3, 3), 1):
        middle, angle = np.add(place, 0.5) * 60 + rng.uniform(-4, 4, 2), rng.uniform(0, 7)
        half = 12 * np.array([np.sin(angle), np.cos(angle)])
        rod = discs(labels.shape, np.linspace(middle - half, middle + half, 9), 10)
        labels[rod] = 2 * number - ((np.argwhere(rod) - middle) @ half > 0)
    return grainy(20 + 120.0 * (labels > 0), seed=seed), labels


def labelled_fields(count=3, draw=halved_rods):
    for folder in "images", "masks":
        Path(folder).mkdir()
    for seed in range(count):
        for folder, plane in zip(("images", "masks"), draw(seed), strict=True):
            Image.fromarray(plane).save(f"{folder}/{seed}.png")


@pytest.mark.usefixtures("_steps_for_seconds")
def test_five_label_images_teach_what_one_object_is(command):
    labelled_fields(5)
    status, said, _ = command("train", "images", "masks", "-o", "mine", "--objects")
    assert (status, "from objects" in said, "object F" in said, "Use it with" in said) == (0, *[True] * 3), (
        said
    )
    image, truth = halved_rods(8)
    default, mine = (object_f(fs.label(fs.analyze(image, model)), truth) for model in ("adaptive", "mine"))
    assert mine >= max(90, default + 10)


@pytest.mark.usefixtures("_one_step")
@pytest.mark.parametrize(
    ("start", "origin"),
    [
        ("document", "document"),
        ("objects", "objects"),
        ("general", "objects"),
        *[(DATA / name / "weights.safetensors",) * 2 for name in ("format-1", "format-2")],
    ],
    ids=["document", "objects", "general", "format 1", "format 2"],
)
def test_trained_weights_keep_the_input_of_their_start(command, start, origin):
    labelled_fields(draw=lambda seed: (coloured(halved_rods(seed)[0]), halved_rods(seed)[1] > 0))
    assert command("train", "images", "masks", "-o", "mine", "--minutes", "1e-6", "--start", start)[0] == 0
    mine, begun = weights.load("mine"), weights.load(origin)
    assert (mine.input, mine.version, mine.foreground) == (begun.input, f"{begun.version}+trained", "bright")
    assert mine.checksum() != begun.checksum()
    if "colour" not in begun.input:
        assert not mine.networks["surround"][0].weights[:, GREY_INPUTS:].any()


@pytest.mark.parametrize("learner", [learners.PagesLearner, learners.ObjectsLearner])
def test_a_users_crops_keep_their_colour_and_get_the_scale_and_maps_of_use(learner, monkeypatch):
    # A page's crop is at full size or at the working scale, by a toss. This asks for the latter.
    monkeypatch.setattr(learners, "any_of", lambda _, options: options[-1])
    truth = discs((512, 512), [(256, 256)], 90)  # as large as one crop of objects at this scale
    image = coloured(grainy(20 + 120.0 * truth)).astype(np.uint16) * 40
    on_pages = learner is learners.PagesLearner
    start = fs.Adaptive("pages" if on_pages else "objects", "bright", size=20 if on_pages else 84)
    made = learner([Labelled("a", image, truth, np.ones_like(truth))], start, 0)
    (own,), seen = made.images, fs.analyze(image, start)
    samples = [made.sample(own) for _ in range(12)]
    assert own.scale == 4
    assert all(one.colour if on_pages else np.ptp(one.stimulus.spikes[..., -4:]) > 9 for one in samples)
    assert 0.7 < np.median([one.target.truth.mean() for one in samples]) / truth.mean() < 1.6
    outside = 0 if own.scene.maps is None else np.mean(own.scene.maps[..., 0] > 0)
    assert outside == pytest.approx(np.mean(seen.field < 0.5), abs=0.02)


def test_a_part_of_a_scribbled_image_gets_the_maps_of_the_whole():
    truth, known = np.zeros((2, 900, 900), bool)
    truth[300:600:30, 300:600], known[440:460, 240:260] = True, True
    image = grainy(np.pad(220 - 180.0 * truth[250:650, 250:650], 250, constant_values=25))
    own = learners.OwnImage(Labelled("a", image, truth, known), fs.Adaptive("pages", "dark"))
    part = own.part(np.random.default_rng(0), 128)
    outside = cv2.resize(part.seen_maps[..., 0], part.image.shape[::-1]) > 0.5
    assert part.image.shape == (192, 192)
    assert own.scene.seen_maps is own.maps.chances
    assert np.mean(outside == (part.maps[..., 0] > 0)) > 0.95
    assert 0.2 < outside.mean() < 0.8


def test_label_images_keep_touching_objects_apart_and_painted_masks_keep_their_meaning(here):
    painted = np.repeat([[0, 1, 2, 0, 2]], 20, 1).repeat(60, 0).astype(np.uint8)
    labelled_fields(draw=lambda seed: (grainy(20.0 + 60 * painted, seed=seed), painted))
    (numbered, *_), _ = read_labelled(Path("images"), Path("masks"), None, objects=True)
    assert (numbered.objects[0, ::20].tolist(), numbered.known.all()) == ([0, 1, 2, 0, 3], True)
    for objects in False, True:
        (one, *_), _ = read_labelled(Path("images"), Path("masks"), True, unlabelled=0, objects=objects)
        assert np.array_equal([one.truth, one.known], [painted == 2, painted > 0])
        assert (one.objects is not None) == objects


def test_objects_need_label_images_and_weights_that_give_depth(command):
    labelled_fields()
    words = "train", "images", "masks", "-o", "mine", "--objects"
    assert "pages does not" in command(*words, "--start", "pages")[2]
    Image.fromarray(field(shape=(180, 180))).save("masks/1.png")
    status, _, complaint = command(*words)
    assert (status, "no label image" in complaint, Path("mine").exists()) == (2, True, False)


@pytest.mark.usefixtures("_one_step")
def test_it_says_when_it_did_not_beat_the_default(command):
    collection()
    for seed in range(3):
        Image.fromarray(fs.segment(pale_and_black(seed)[0])).save(f"masks/{seed}_gt.png")
    assert "did not beat" in command("train", "images", "masks", "-o", "mine", "--minutes", "0.001")[1]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_keeps_the_best_model(here):
    collection()
    words = [*COMMAND, "train", "images", "masks", "-o", "mine"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, **pipes, text=True, preexec_fn=hear_ctrl_c) as run:
        assert any("saved" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        assert "and the default" in run.stdout.read()
        assert run.stderr.read() == ""
    assert (run.returncode, fs.Adaptive("mine").foreground) == (130, "dark")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("masks/1_gt.png").unlink(), "1.png: nothing in the other folder"),
        (lambda: Image.new("1", (9, 9)).save("masks/2_gt.png"), "2.png: its size"),
        (lambda: [Image.new("1", (256, 192)).save(path) for path in Path("masks").iterdir()], "are empty"),
        (lambda: [path.unlink() for path in Path().glob("*/0*.png")], "at least 3"),
    ],
)
def test_faults_in_the_data_are_named_before_training(command, spoil, cause):
    collection()
    spoil()
    status, _, complaint = command("train", "images", "masks", "-o", "mine")
    assert (status, cause in complaint, Path("mine").exists()) == (2, True, False), complaint


def test_transparent_pixels_and_a_chosen_value_are_unlabelled(here):
    collection()
    truth = pale_and_black(0)[1]
    left = np.broadcast_to(np.arange(256) < 100, truth.shape)
    Image.fromarray(np.dstack([~truth, left]) * np.uint8(255)).save("masks/0_gt.png")
    Image.fromarray(np.where(left, 255 - 255 * pale_and_black(1)[1], 7).astype(np.uint8)).save(
        "masks/1_gt.png"
    )
    (first, second, _), white = read_labelled(Path("images"), Path("masks"), None, unlabelled=7)
    assert np.array_equal([first.known, second.known, first.truth], [left, left, truth & left])
    assert not white


def test_a_mask_with_only_background_strokes_has_no_foreground(here):
    collection()
    for seed in range(3):
        labels = 1 + pale_and_black(seed)[1] * (seed > 0)
        Image.fromarray(np.where(np.arange(256) < 99, labels, 0).astype(np.uint8)).save(
            f"masks/{seed}_gt.png"
        )
    labelled, _ = read_labelled(Path("images"), Path("masks"), True, unlabelled=0)
    assert [bool(one.truth.any()) for one in labelled] == [False, True, True]


@pytest.mark.parametrize(("suffix", "gain"), [(".jpg", 1), (".tif", 257)])
def test_mid_grey_is_unlabelled_however_it_is_saved(here, suffix, gain):
    collection(partial=True)
    path = Path("masks/0_gt.png")
    Image.fromarray(load(path).astype("u2") * gain if gain > 1 else load(path)).save(path.with_suffix(suffix))
    path.unlink()
    first = read_labelled(Path("images"), Path("masks"), None)[0][0]
    assert first.known.mean() == pytest.approx(170 / 256, abs=0.02)
    assert f_measure(first.truth, pale_and_black(0)[1] & first.known) > 95


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_painted_labels_are_a_palettes_indices(here, suffix):
    collection()
    truth = pale_and_black(0)[1] & (np.arange(256) < 99)
    for seed in range(3):
        Path(f"masks/{seed}_gt.png").unlink()
        labels = np.where(np.arange(256) < 99, 1 + pale_and_black(seed)[1], 0)
        painted = Image.fromarray(labels.astype(np.uint8))
        painted.putpalette([0, 0, 0, 0, 255, 0, 255, 0, 0])  # the objects' red is the darker colour
        painted.save(f"masks/{seed}{suffix}")
    assert np.array_equal(read_labelled(Path("images"), Path("masks"), True, unlabelled=0)[0][0].truth, truth)


def test_an_object_whose_number_is_mid_grey_is_still_an_object(here):
    collection()
    numbers = np.kron(np.arange(1, 193).reshape(12, 16), np.pad(np.ones((5, 5)), (0, 11)))
    Image.fromarray(numbers.astype(np.uint8)).save("masks/0_gt.png")
    first = read_labelled(Path("images"), Path("masks"), True)[0][0]
    assert (np.array_equal(first.truth, numbers > 0), first.known.all()) == (True, True)


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("workers", [0, 2])
def test_batches_differ_and_their_seed_fixes_them(workers):
    def first(seed):
        batches = feeding.feed(lambda rng: [rng.random(3)], [seed], workers)
        return np.array([next(batches) for _ in range(6)])

    assert np.array_equal(first(1), first(1))
    assert np.unique([first(1), first(2)]).size == 36


def test_padding_does_not_change_the_optimizers_directions(monkeypatch):
    monkeypatch.setattr(optimizer, "has_bfloat16", lambda x: False)
    rng = np.random.default_rng(0)
    matrices = [network.tensor(rng.normal(size=shape)) for shape in [(8, 72), (16, 4), (12, 100)]]
    for together, one in zip(optimizer._orthogonal(matrices), matrices, strict=True):
        assert torch.allclose(together, optimizer._orthogonal([one])[0], atol=1e-4)
        assert (torch.linalg.svdvals(together) - 1).abs().max() < 0.35
