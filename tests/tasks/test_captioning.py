import io
import json
import os
import random

import datasets
import numpy as np
import pytest
import torch
from helpers import fit_tiny, read, sample, write_jsonl
from PIL import Image
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from torchvision.models import VisionTransformer, get_model, get_model_weights, resnet18

import toolkit
from toolkit.config import limits
from toolkit.tasks.captioning import CaptioningTask
from toolkit.tasks.captioning.cache import RegionCache
from toolkit.tasks.captioning.cnn import CNN, PatchMap, from_dinov2
from toolkit.tasks.captioning.head import Standardize
from toolkit.tasks.captioning.images import pixels
from toolkit.tasks.captioning.metric import caption_scores


def saved(image, kind="PNG", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


GREY = Image.new("RGB", (40, 40), (128, 128, 128))


def test_scores_equal_pycocoevalcap():
    draw = random.Random(0)

    def sentence():
        return " ".join(draw.choices("abcde", k=draw.randint(3, 14)))

    outputs, references = (
        [sentence() for _ in range(40)],
        [[sentence() for _ in range(draw.randint(1, 5))] for _ in range(40)],
    )
    theirs = (dict(enumerate(references)), {index: [text] for index, text in enumerate(outputs)})
    expected = {
        "bleu4": Bleu().compute_score(*theirs, verbose=0)[0][3],
        "cider": Cider().compute_score(*theirs)[0],
        "rougeL": Rouge().compute_score(*theirs)[0],
    }
    assert caption_scores(outputs, references) == pytest.approx({name: 100 * value for name, value in expected.items()})


@pytest.mark.parametrize(
    ("content", "shade"),
    [
        (saved(GREY.convert("L"), "JPEG"), 128),
        (saved(GREY.quantize()), 128),
        (saved(GREY.convert("CMYK"), "JPEG"), 128),
        (saved(GREY, "WEBP"), 128),
        (saved(Image.fromarray(np.full((40, 40), 32768, np.uint16))), 128),
        (saved(Image.new("RGBA", (40, 40), (0, 0, 0, 0))), 255),
        (saved(Image.new("P", (40, 40)), transparency=0), 255),
    ],
    ids=["grey", "palette", "cmyk", "webp", "16-bit", "alpha", "palette-alpha"],
)
def test_image_modes(content, shade):
    np.testing.assert_allclose(pixels([content], 32), np.full((1, 32, 32, 3), shade), atol=2)


def test_exif_rotation_is_applied():
    upright, exif = Image.linear_gradient("L").convert("RGB"), Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(*pixels([saved(upright), saved(upright.rotate(90), exif=exif)], 32))


def test_bad_images_are_named(file, monkeypatch):
    file("cut.jpg", saved(Image.effect_noise((200, 200), 50), "JPEG")[:-3000])
    file("big.png", saved(Image.new("L", (300, 300))))
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 50_000)
    for name, cause in (("cut.jpg", "truncated"), ("none.jpg", "missing"), ("big.png", "limit")):
        with pytest.raises(toolkit.UserError, match=f"line 2.*{name}.*{cause}"):
            read("captioning", file("a.csv", f"image,caption\n{name},A dog\n"))


def test_formats(file, tmp_path):
    for name in ("images/a.png", "val2017/a.png"):
        file(name, saved(GREY))
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "caption": c} for c in ("A", "B")],
    }
    hub = datasets.Dataset.from_dict(
        {"image": [{"bytes": saved(GREY), "path": None}], "caption_0": ["A"], "caption_1": ["B"]}
    )
    hub.to_parquet(tmp_path / "a.parquet")
    paths = [
        file("Flickr8k.token.txt", "a.png#0\tA\na.png#1\tB\n"),
        file("Flickr_8k.trainImages.txt", "a.png\n"),
        file("captions.txt", "image,caption\na.png,A\na.png,B\n"),
        file("annotations/captions_val2017.json", json.dumps(coco)),
        tmp_path / "a.parquet",
    ]
    for path in paths:
        assert [record["captions"] for record in read("captioning", path)] == [["A", "B"]]


def test_the_cache_runs_once_and_notices_changes(file):
    paths, calls = [str(file(f"{n}.bin", bytes([n]))) for n in range(3)], []

    def encode(batch):
        calls.extend(batch)
        return np.array([[[open(path, "rb").read()[0]]] for path in batch], np.float16)  # noqa: PTH123

    RegionCache("weights", 1).fill(paths, encode)
    file("1.bin", bytes([9]))
    (cache := RegionCache("weights", 1)).fill(paths, encode)
    assert calls == [*paths, paths[1]]
    assert cache.regions(paths).ravel().tolist() == [0, 9, 2]
    RegionCache("other weights", 1).fill(paths, encode)
    assert len(calls) == 7


def test_the_cache_drops_what_was_used_longest_ago(file, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TOOLKIT_CACHE_GB", "0.00005")
    paths = [str(file(f"{n}.bin", bytes([n]))) for n in range(3)]

    def fill(weights, images):
        RegionCache(weights, 10_000).fill(images, lambda batch: np.zeros((len(batch), 1, 10_000), np.float16))
        shards = list((tmp_path / "cache").rglob("*.npy"))
        for shard in shards:
            os.utime(shard, (0, shard.stat().st_mtime - 100))
        return {shard.parent.name for shard in shards}

    assert [fill(weights, paths[:1]) for weights in "abac"] == [{"a"}, {"a", "b"}, {"a", "b"}, {"a", "c"}]
    with pytest.raises(toolkit.UserError, match="TOOLKIT_CACHE_GB"):
        fill("d", paths)
    assert fill("a", paths[:1]) == {"a", "c"}


@pytest.mark.parametrize(
    ("name", "last_layers"),
    [("mobilenet_v3_small", "classifier"), ("shufflenet_v2_x0_5", "fc"), ("regnet_y_400mf", "fc")],
)
def test_any_classifier_takes_torchvisions_own_weights(name, last_layers, tmp_path, monkeypatch):
    theirs = get_model(name)
    images = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    normalized = (images / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    for module in theirs.modules():
        module.momentum = None  # so that one batch sets batch norm's statistics, and the outputs aren't all near 0
    theirs(normalized.permute(0, 3, 1, 2))
    # Where torchvision keeps what it has downloaded.
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(theirs.state_dict(), tmp_path / "hub/checkpoints" / get_model_weights(name).DEFAULT.url.split("/")[-1])

    cnn = CNN(name, 64, None)
    cnn.load_pretrained("torchvision")
    setattr(theirs, last_layers, torch.nn.Identity())
    assert cnn(images).shape == (2, cnn.side**2, cnn.width)
    torch.testing.assert_close(cnn(images).mean(1), theirs.eval()(normalized.permute(0, 3, 1, 2)), atol=1e-3, rtol=1e-3)


def test_a_convnext_takes_timms_weights(tmp_path):
    import timm

    theirs = timm.create_model("convnext_tiny", ls_init_value=0.5).eval()
    torch.save(theirs.state_dict(), tmp_path / "timm.pth")
    cnn = CNN("convnext_tiny", 64, None)
    cnn.load_pretrained(str(tmp_path / "timm.pth"))
    images = torch.randn(2, 3, 64, 64)
    torch.testing.assert_close(cnn.layers(images), theirs.forward_features(images), atol=1e-4, rtol=1e-4)


def test_dinov2_equals_its_own_library(tmp_path):
    from safetensors.torch import load_file
    from transformers import Dinov2Config, Dinov2Model

    theirs = Dinov2Model(Dinov2Config(hidden_size=12, num_hidden_layers=2, num_attention_heads=2, image_size=70)).eval()
    for weight in theirs.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    theirs.save_pretrained(tmp_path)
    ours = PatchMap(VisionTransformer(42, 14, num_layers=2, num_heads=2, hidden_dim=12, mlp_dim=48))
    ours.load_state_dict(from_dinov2(load_file(tmp_path / "model.safetensors"), 3))
    images = torch.randn(2, 3, 42, 42)
    states = theirs(images).last_hidden_state
    expected = torch.cat([states[:, 1:], states[:, :1].expand(-1, 9, -1)], 2)
    torch.testing.assert_close(ours(images).flatten(2).transpose(1, 2), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "size", "message"), [("resnet81", 64, "Did you mean"), ("facebook/dinov2-small", 64, "--cnn.size 64")]
)
def test_a_wrong_network_is_named(name, size, message):
    with pytest.raises(toolkit.UserError, match=message):
        CNN(name, size, None)


@pytest.fixture(scope="module")
def resnet_file(tmp_path_factory):
    torch.save(resnet18().state_dict(), path := tmp_path_factory.mktemp("cnn") / "resnet.pth")
    return path


def test_regions_equal_torchvisions(resnet_file):
    cnn, theirs = CNN("resnet18", 64, None).train(), resnet18().eval()
    cnn.load_pretrained(str(resnet_file))
    theirs.load_state_dict(torch.load(resnet_file))
    theirs.fc, images = torch.nn.Identity(), torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    normalized = (images / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    torch.testing.assert_close(cnn(images).mean(1), theirs(normalized.permute(0, 3, 1, 2)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("finetune", [False, True])
def test_a_pretrained_cnn_is_frozen_unless_finetuned(resnet_file, tmp_path, finetune):
    train, cnn = write_jsonl(tmp_path / "a.jsonl", sample("captioning")[:8]), {"name": "resnet18", "size": 64}
    fit_tiny("captioning", tmp_path / "model", train=train, cnn=cnn | {"weights": resnet_file, "finetune": finetune})
    weight = toolkit.load(tmp_path / "model").network.heads[0].cnn.layers.conv1.weight
    assert torch.equal(weight, torch.load(resnet_file)["conv1.weight"]) != finetune


def test_resuming_refuses_other_cnn_weights(tmp_path):
    train, weights = write_jsonl(tmp_path / "a.jsonl", sample("captioning")[:8]), tmp_path / "resnet.pth"
    torch.save(resnet18().state_dict(), weights)
    fit_tiny("captioning", tmp_path / "model", train=train, cnn={"name": "resnet18", "size": 64, "weights": weights})
    toolkit.fit(resume=True, out=tmp_path / "model", epochs=2)
    torch.save(resnet18().state_dict(), weights)
    with pytest.raises(toolkit.UserError, match="frozen weights"):
        toolkit.fit(resume=True, out=tmp_path / "model", epochs=3)


def test_regions_are_standardized_by_the_training_images():
    torch.manual_seed(0)
    regions, standardize = torch.randn(60, 4, 3) * torch.tensor([1.0, 2.0, 0.0]) + 5, Standardize(3)
    for image in regions:
        assert standardize(image[None]).isfinite().all()
    whole = regions.mean(1)
    spread = whole.std(0, correction=0)
    floor = 0.1 * spread.mean() + 0.01 * whole.square().mean().sqrt()
    expected = (regions - whole.mean(0)) / (spread + floor)
    standardize.eval()(regions * 100)  # predicting must not move the moments
    assert torch.allclose(standardize(regions), expected, atol=0.02)


def test_captions_depend_on_the_image(tmp_path):
    small = {"backbone": {"hidden": 24, "embedding": 32}, "decoder": {"hidden": 32}, "cnn": {"size": 32}}
    model = fit_tiny("captioning", tmp_path / "m", epochs=6, training={"learning_rate": 0.01}, **small)
    gold = sample("captioning")
    shuffled = [record | {"image": other["image"]} for record, other in zip(gold, gold[1:] + gold[:1], strict=True)]
    assert model.test(shuffled)["cider"] < 0.75 * model.test(gold)["cider"]


def test_a_column_named_picture_holds_the_images(file):
    image = sample("captioning")[0]["image"]
    assert read("captioning", file("a.csv", f"Picture,Caption\n{image},A shape\n")) == [
        {"image": image, "captions": ["A shape"]}
    ]


@pytest.mark.parametrize(
    ("given", "name", "side"),
    [
        ({}, "convnext_tiny", 128),
        ({"size": 160}, "convnext_tiny", 160),
        ({"name": "convnext_tiny"}, "convnext_tiny", 224),
        ({"weights": "torchvision"}, "resnet18", 224),
    ],
)
def test_the_default_cnn_gives_way_to_what_is_asked_for(given, name, side):
    cnn = CaptioningTask({"cnn": given}).settings.cnn
    assert (cnn.name, cnn.side) == (name, side)
