import numpy as np
import pytest
import timm
import torch
import torchvision
from patchpool.stages.activations import Backbone
from patchpool.stages.finetune import Finetune
from PIL import Image
from safetensors.torch import load_file, save_file

from patchpool import ImageClassifier
from patchpool.backbones import torch_runner
from patchpool.backbones.finetune import Tuning, bilinear
from patchpool.backbones.looks import Look, centre_box, closer_box
from patchpool.backbones.trunk import Trunk, within_memory
from patchpool.engine.data import Data
from patchpool.errors import PatchpoolError
from patchpool.kernels.normalise import unit_length


@pytest.fixture(autouse=True)
def _in_torch(monkeypatch):
    """Converting a network takes seconds. test_portable.py compares the two runtimes."""
    monkeypatch.setenv("PATCHPOOL_RUNTIME", "torch")


def describe(image, weights, **settings):
    return Backbone(Backbone.Settings(**{"precision": "float32", **settings}), weights).describe(
        [image]
    )[0]


def randomised(name, folder, **options):
    """A timm model with random weights, and a file of them."""
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0, **options).eval()
    save_file(model.state_dict(), folder / "weights.safetensors")
    return model, folder / "weights.safetensors"


def normalised(image, model):
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    return ((torch.tensor(np.asarray(image)) / 255 - mean) / std).permute(2, 0, 1)[None]


@pytest.fixture(scope="module")
def paper_weights(tmp_path_factory):
    """Random convolutions for the paper's two networks, saved as torchvision saves them."""
    folder = tmp_path_factory.mktemp("paper") / "data/weights"
    folder.mkdir(parents=True)
    torch.manual_seed(0)
    vgg = torchvision.models.vgg
    layers = {
        "vgg16": vgg.make_layers(vgg.cfgs["D"]),
        "alexnet": torchvision.models.alexnet().features,
    }
    for name, features in layers.items():
        for weight in features.parameters():
            torch.nn.init.kaiming_normal_(weight) if weight.ndim > 1 else torch.nn.init.zeros_(
                weight
            )
        torch.save(features.state_dict(prefix="features."), folder / f"{name}.pth")
    return folder, layers


@pytest.mark.parametrize("name", ["vgg16", "alexnet"])
@torch.no_grad()
def test_the_default_layer_is_the_last_relu_before_the_last_pooling(paper_weights, pictures, name):
    folder, layers = paper_weights
    [[grid]] = describe(pictures[0].image, folder / f"{name}.pth", backbone=name)
    expected = layers[name][:-1](normalised(pictures[0].image, timm.create_model("resnet10t")))
    np.testing.assert_allclose(grid.values, expected[0].permute(1, 2, 0), rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "classifier", "changes", "length"),
    [
        ("vgg16", "vlad_fv", {}, 98_304),
        ("alexnet", "vlad_fv", {}, 49_152),
        ("vgg16", "compact", {"reductions.compact.select": None}, 12_288),
        (
            "vgg16",
            "compact",
            {"reductions.compact": {"vectors": "vlad_fv", "select": 69_992}},
            69_992,
        ),
        ("vgg16", "compact", {}, 4_096),
        ("vgg16", "vlad_fv", {"dictionaries.words.pca": 24}, 4_608),
    ],
)
def test_vector_lengths_are_the_papers(
    paper_weights, pictures, monkeypatch, name, classifier, changes, length
):
    monkeypatch.chdir(paper_weights[0].parents[1])
    params = {
        "activations.conv.backbone": name,
        "activations.conv.weights": f"{name}.pth",
        **changes,
    }
    images = [picture.image for picture in pictures[:4]]
    classifier = ImageClassifier("vlad-fv", classifier, params).fit(images, [0, 0, 1, 1])
    assert classifier.model_.encode(Data.of(images[:1])).stack().shape == (1, 1, length)


@pytest.mark.parametrize("name", ["test_convnext", "test_efficientnet", "test_byobnet"])
@torch.no_grad()
def test_any_cnn_gives_timms_feature_map(tmp_path, pictures, name):
    model, weights = randomised(name, tmp_path)
    layer = model.feature_info[-2]["module"]
    [[grid]] = describe(pictures[0].image, weights, backbone=name, layer=layer)
    expected = model.forward_intermediates(
        normalised(pictures[0].image, model), intermediates_only=True
    )
    np.testing.assert_allclose(grid.values, expected[-2][0].permute(1, 2, 0), rtol=2e-3, atol=1e-4)


@torch.no_grad()
def test_a_transformer_gives_timms_tokens_at_any_size(tmp_path, pictures):
    model, weights = randomised("test_vit", tmp_path, dynamic_img_size=True)
    image = pictures[0].image.crop((0, 0, 96, 64))
    [[grid]] = describe(image, weights, backbone="test_vit")
    tokens = model.forward_features(normalised(image, model))[0]
    np.testing.assert_allclose(grid.token, tokens[0], atol=3e-3)
    np.testing.assert_allclose(grid.values, tokens[1:].reshape(4, 6, -1), atol=3e-3)


@torch.no_grad()
def test_salience_is_the_class_tokens_attention(tmp_path, pictures):
    model, weights = randomised("test_vit", tmp_path, dynamic_img_size=True)
    seen, attention = [], model.blocks[-1].attn
    attention.fused_attn = False
    attention.attn_drop.register_forward_hook(lambda *call: seen.append(call[2]))
    model(normalised(pictures[0].image, model))
    expected = torch.nn.functional.normalize(seen[0][0, :, 0, 1:], p=1).mean(0)
    pixels = torch.tensor(np.asarray(pictures[0].image)).permute(2, 0, 1)[None]
    found = Trunk("test_vit", None, weights)(pixels, attends=True).salience
    np.testing.assert_allclose(found.flatten(), expected, rtol=1e-3)


def test_scales_flips_and_frames(tiny_weights, pictures):
    image = pictures[0].image
    options = {
        "backbone": "test_resnet",
        "layer": "layer2",
        "size": 128,
        "scales": [1, 1.5],
        "flip": True,
    }
    views = describe(image, tiny_weights, **options)
    assert [[grid.values.shape[:2] for grid in view] for view in views] == [
        [(16, 16), (24, 24)]
    ] * 2
    assert views[0][0].frame == pytest.approx((1 / 32 - 0.5, 1 / 32 - 0.5, 1 / 16, 1 / 16))
    mirrored = describe(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), tiny_weights, **options)
    np.testing.assert_allclose(views[1][0].values, mirrored[0][0].values, atol=0.02)


@torch.no_grad()
def test_values_and_token_may_come_from_different_layers(tmp_path, pictures):
    _, weights = randomised("test_vit", tmp_path)
    early, late, both = (
        describe(pictures[0].image, weights, backbone="test_vit", **layers)[0][0]
        for layers in ({"layer": "blocks.2"}, {}, {"layer": "blocks.2", "token_layer": -1})
    )
    np.testing.assert_array_equal(both.values, early.values)
    np.testing.assert_array_equal(both.token, late.token)


def test_a_closer_look_frames_the_salient_part():
    whole, box, salience = np.array([400, 200]), np.array([0, 0, 400, 200]), np.zeros((10, 20))
    assert closer_box(whole, box, salience, 0.05) == pytest.approx((0, 0, 400, 200))
    salience[2:6, 12:16] = 1
    reach = 1.15 * 0.9 * 40
    assert closer_box(whole, box, salience, 0.05) == pytest.approx(
        (280 - reach, 80 - reach, 280 + reach, 80 + reach)
    )


def test_a_closer_look_describes_its_box_and_knows_where_that_is(tiny_weights, pictures):
    options = {"backbone": "test_resnet", "layer": "layer2", "flip": True}
    image = pictures[0].image
    [_, _, grid], [_, _, mirrored] = describe(image, tiny_weights, closer=[64, 128], **options)
    x, y, dx, dy = grid.frame
    box = 96 * (0.5 + np.array([x, y, x + 16 * dx, y + 16 * dy]) - np.array([dx, dy] * 2) / 2)
    assert box[2] - box[0] < 96
    crop = image.resize((128, 128), Image.Resampling.BICUBIC, tuple(box.clip(0, 96)))
    np.testing.assert_allclose(
        grid.values, describe(crop, tiny_weights, **options)[0][0].values, atol=0.02
    )
    assert mirrored.frame.x == pytest.approx(-grid.places()[-1, 0])


def test_a_mirrored_closer_look_lies_where_the_plain_one_does(tiny_weights, pictures):
    options = {"backbone": "test_resnet", "layer": "layer2", "flip": True, "closer": [64]}
    plain, mirrored = (
        describe(pictures[0].image, tiny_weights, mirror_closer=choice, salience=True, **options)
        for choice in (False, True)
    )
    for view in (0, 1):
        np.testing.assert_array_equal(mirrored[view][0].values, plain[view][0].values)
        found, opposite = mirrored[view][1], plain[1 - view][1]
        np.testing.assert_array_equal(found.values, opposite.values[:, ::-1])
        np.testing.assert_array_equal(found.salience, opposite.salience[:, ::-1])
        assert found.frame == plain[view][1].frame


def test_mixed_precision_agrees_with_float32(tiny_weights, pictures, monkeypatch):
    monkeypatch.setattr(
        torch_runner, "fast_type", lambda device: torch.bfloat16
    )  # On any processor.
    tiny_weights = load_file(tiny_weights)  # Other weights to the runner, which is then built anew.
    exact, mixed = (
        describe(pictures[0].image, tiny_weights, backbone="test_resnet", precision=precision)[0][0]
        for precision in ("float32", "mixed")
    )
    assert not np.array_equal(exact.values, mixed.values)
    assert np.vecdot(*(unit_length(g.values.astype(float).ravel()) for g in (exact, mixed))) > 0.999


@pytest.mark.parametrize("size", [(1, 1), (2, 640), (640, 1)])
def test_tiny_and_thin_images_are_described(tiny_weights, size):
    [[grid]] = describe(Image.new("L", size), tiny_weights, backbone="test_resnet")
    assert grid.values.size
    assert np.isfinite(grid.values).all()


@pytest.mark.parametrize(
    ("backbone", "layer", "message"),
    [
        ("resnet18.a1_in1x", None, "cannot be had.*data/weights/"),
        ("vg16.tv_in1k", None, "Did you mean 'vgg16.tv_in1k'"),
        ("test_resnet", "layer9", "Its stages end at .*layer4"),
        ("test_convnext", None, "The weights do not fit test_convnext"),
    ],
)
def test_a_model_that_cannot_be_had_says_what_to_do(tiny_weights, backbone, layer, message):
    with pytest.raises(PatchpoolError, match=f"(?s){message}"):
        Trunk(backbone, layer, tiny_weights if backbone.startswith("test") else None)


def test_weights_never_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"weight": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(PatchpoolError, match="no readable weights"):
        Trunk("test_resnet", None, tmp_path / "trap.pth")
    assert not (tmp_path / "sprung").exists()


def test_the_batch_shrinks_until_it_fits():
    def run(size, room=5):
        if size > room:
            raise torch.OutOfMemoryError
        return "done"

    assert within_memory(run, 32) == ("done", 4)
    with pytest.raises(PatchpoolError, match="even one image"):
        within_memory(lambda size: run(size, room=0), 32)


def test_bilinear_pooling_has_a_gradient_at_zero():
    values = torch.zeros(1, 2, 2, 3).index_fill(3, torch.tensor([0]), 1).requires_grad_()
    bilinear(values)[0, :4].sum().backward()
    assert torch.isfinite(values.grad).all()


@pytest.fixture
def tuning(tiny_weights, pictures, tmp_path):
    def build(**changes):
        settings = {"size": 64, "head_epochs": 3, "epochs": 3, "batch": 8, "flip": True, **changes}
        trunk, labels = Trunk("test_resnet", "layer2", tiny_weights), np.arange(90) // 30
        held_out = np.arange(90) % 5 == 0

        def load(rows):
            return (pictures[row].image for row in rows)

        return Tuning(Finetune.Settings(**settings), trunk, load, labels, held_out, "cpu", tmp_path)

    return build


def test_tuning_trains_the_head_then_all_and_keeps_the_best_epoch(tuning):
    run = tuning()
    start, digests = run.trunk.digest(), {}
    for epoch in run.epochs():
        digests[epoch.epoch] = run.trunk.digest()
    assert [epoch.phase for epoch in run.history] == ["head"] * 3 + ["all"] * 3
    assert digests[1] == digests[3] == start != digests[4]
    assert run.trunk.digest() == digests[run.best().epoch]
    assert run.history[-1].training_loss < run.history[0].training_loss


def test_tuning_stops_when_held_out_images_no_longer_improve(tuning):
    history = list(
        tuning(head_rate=1e-30, rate=1e-30, head_epochs=9, epochs=9, patience=2).epochs()
    )
    assert len(history) == 6


@pytest.mark.parametrize("done", [2, 3, 4])
def test_resumed_tuning_ends_as_an_undisturbed_one(tuning, done):
    whole, resumed = tuning(), tuning()
    for epoch in whole.epochs():
        if epoch.epoch == done:
            resumed.restore(whole.state())
    assert len(list(resumed.epochs())) == 6 - done
    assert (resumed.history, resumed.trunk.digest()) == (whole.history, whole.trunk.digest())


def test_a_deeper_networks_weights_are_refused(tmp_path):
    save_file(timm.create_model("resnet34").state_dict(), file := tmp_path / "deep.safetensors")
    Trunk("resnet34", "layer1", file)
    with pytest.raises(PatchpoolError, match=r"do not fit resnet18, which has no layer1\.2"):
        Trunk("resnet18", "layer1", file)


FAMILIES = {
    "registers": "vit_wee_patch16_reg1_gap_256",
    "eva02": "eva02_tiny_patch14_224",
    "beit": "beit_base_patch16_224",
    "siglip": "vit_base_patch32_siglip_256",
    "dinov3": "vit_small_patch16_dinov3",
    "distilled": "deit_tiny_distilled_patch16_224",
    "hybrid": "vit_tiny_r_s16_p8_224",
    "cait": "cait_xxs24_224",
    "xcit": "xcit_nano_12_p16_224",
    "hiera": "hiera_tiny_224",
    "pit": "pit_ti_224",
    "twins": "twins_pcpvt_small",
    "swin": "swin_tiny_patch4_window7_224",
    "convnext": "test_convnext",
    "efficientnet": "test_efficientnet",
    "resnet": "test_resnet",
}


def unlike_any_default(name):
    """A model in which no norm or branch is so near the identity that skipping it would pass."""
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0).eval().requires_grad_(False)
    for key, weight in model.named_parameters():
        if weight.ndim == 1 or "token" in key:
            weight += 0.3 * torch.randn_like(weight)
    return model


@pytest.mark.parametrize("family", FAMILIES)
def test_the_token_is_timms_embedding_of_timms_crop(pictures, family):
    model, image = unlike_any_default(FAMILIES[family]), pictures[0].image.resize((448, 336))
    config = timm.data.resolve_model_data_config(model)
    expected = model(timm.data.create_transform(**config)(image)[None])[0].numpy()
    size = config["input_size"][1]
    options = {"backbone": FAMILIES[family], "size": size, "framing": "crop", "closer": [size]}
    [[grid, closer]] = describe(image, model.state_dict(), **options)
    assert unit_length(grid.token.astype(float)) @ unit_length(expected) > 0.999
    assert grid.values.shape[2] == closer.values.shape[2] == model.num_features


@pytest.mark.parametrize("family", ["dinov3", "eva02", "beit"])
def test_salience_is_attention_with_its_rotations_and_biases(pictures, family):
    model, seen = unlike_any_default(FAMILIES[family]), []
    image = pictures[0].image.resize(model.pretrained_cfg["input_size"][1:])
    attention = model.blocks[-1].attn
    attention.fused_attn = False
    attention.attn_drop.register_forward_hook(lambda *call: seen.append(call[2]))
    model(normalised(image, model))
    expected = torch.nn.functional.normalize(seen[0][0, :, 0, model.num_prefix_tokens :], p=1)
    pixels = torch.tensor(np.asarray(image)).permute(2, 0, 1)[None]
    found = Trunk(FAMILIES[family], None, model.state_dict())(pixels, attends=True).salience
    np.testing.assert_allclose(found.flatten(), expected.mean(0), rtol=2e-3)


@pytest.mark.parametrize(("mode", "corner"), [("center", 0), ("squash", 0), ("border", 128)])
def test_each_way_of_cropping(mode, corner):
    image = Image.new("L", (200, 100))
    image.paste(255, (0, 25, 40, 75))
    pixels = Look(image, centre_box(np.array(image.size), 1, mode), (20, 20), False).pixels()
    assert (pixels[0, 0], pixels[10, 1]) == (corner, 0 if mode == "center" else 255)


@pytest.mark.parametrize(("family", "is_same"), [("resnet", True), ("registers", False)])
def test_descriptors_of_revision_1_are_reused_only_where_nothing_changed(family, is_same):
    settings = Backbone.Settings(backbone=FAMILIES[family], size=64, closer=[64])
    step = Backbone(settings, unlike_any_default(FAMILIES[family]).state_dict())
    assert step.would_repeat({"weights": step.runner.digest}) == is_same
    assert not step.would_repeat({"weights": "other", "revision": step.revision})
