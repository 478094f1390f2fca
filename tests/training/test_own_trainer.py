"""Our module and data under a user's own Trainer, with Lightning's own callbacks and flags."""

import csv
import subprocess
import sys

import pytest
import torch
from helpers import TINY, environment, sample, sample_file
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from safetensors.torch import save_file
from torchvision.models import resnet18

import toolkit
from toolkit.tasks.captioning import CaptioningTask
from toolkit.tasks.captioning.datamodule import CaptioningDataModule
from toolkit.tasks.ner.datamodule import NerDataModule
from toolkit.training.module import TrainingModule

QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False, "logger": False}


@pytest.fixture(scope="module")
def data():
    return NerDataModule(train=sample_file("ner", "test"), val=sample_file("ner", "test"), batch_tokens=100)


def module_for(data, embeddings=None, **settings):
    torch.manual_seed(0)
    backbone = toolkit.Backbone.from_texts(data.texts(), embeddings, **TINY["backbone"])
    return TrainingModule.for_data(backbone, data, **{"learning_rate": 0.03} | settings)


def fit(module, data, **flags):
    trainer = Trainer(**QUIET | {"enable_checkpointing": False} | flags)
    trainer.fit(module, data)
    return trainer


class Gradients(Callback):
    """Each step's gradient as the optimizer got it, clipped. Muon clears its own, so these tests use AdamW."""

    def __init__(self):
        self.steps = []

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step > len(self.steps):
            self.steps.append(torch.cat([w.grad.flatten() for w in module.parameters() if w.grad is not None]))


def test_model_checkpoint_keeps_the_best_and_it_loads_and_predicts(data, tmp_path, file):
    vectors = file("glove.txt", "".join(f"{word} {n} 1 {-n}\n" for n, word in enumerate(["the", "in", "of"])))
    module = module_for(data, vectors)
    best = ModelCheckpoint(tmp_path, monitor="ner/val_f1", mode="max")
    trainer = fit(module, data, max_epochs=6, callbacks=[best], enable_checkpointing=True)
    top = max(entry["scores"]["ner"]["f1"] for entry in module.history)
    assert float(best.best_model_score) == pytest.approx(top)
    assert top > 0

    loaded = TrainingModule.load_from_checkpoint(best.best_model_path)
    assert loaded.hparams.settings["learning_rate"] == 0.03
    assert loaded.network.model().test(sample("ner"))["f1"] == pytest.approx(top)
    assert trainer.validate(module, data, verbose=False)[0]["ner/val_f1"] == pytest.approx(top)
    assert trainer.predict(module, data) == [module.network.model().predict(data.shard("val", 0, 1).records)]
    loader = torch.utils.data.DataLoader(["Ana left Oslo", "Hi", "Bo"], batch_size=2)
    assert [len(batch) for batch in trainer.predict(loaded, loader)] == [2, 1]
    assert fit(loaded, NerDataModule(), max_steps=2).global_step == 2


def test_a_checkpoint_of_fit_loads(tagger):
    loaded = TrainingModule.load_from_checkpoint(next(tagger.glob("checkpoints/*.ckpt")))
    assert loaded.network.model().test(sample("ner", "val"))["f1"] == loaded.history[-1]["scores"]["ner"]["f1"]


def test_early_stopping(data):
    module = module_for(data, learning_rate=1e-12)
    fit(module, data, max_epochs=20, callbacks=[EarlyStopping("ner/val_f1", mode="max", patience=2)])
    assert len(module.history) == 3


def test_the_learning_rate_monitor_sees_the_schedule(data, tmp_path):
    logger = CSVLogger(tmp_path)
    callbacks = [LearningRateMonitor("step")]
    fit(module_for(data, warmup=0.2), data, max_steps=10, logger=logger, log_every_n_steps=1, callbacks=callbacks)
    with next(tmp_path.rglob("metrics.csv")).open() as file:
        rows = list(csv.DictReader(file))
    rates = [float(row["lr-MuonAdamW/pg1"]) for row in rows if row["lr-MuonAdamW/pg1"]]
    expected = [0.25, 0.75, 1, *((9.5 - step) / 7 for step in range(3, 10))]
    assert rates == pytest.approx([0.03 * factor for factor in expected])
    assert sum(bool(row["ner/train_loss"]) for row in rows) == 10


def test_accumulated_gradients_are_the_mean_of_the_batches(data):
    seen = Gradients()
    module = module_for(data, optimizer="adamw", learning_rate=1e-12, clip=1e9)
    torch.manual_seed(1)
    trainer = fit(module, data, max_steps=1, accumulate_grad_batches=3, callbacks=[seen], num_sanity_val_steps=0)
    module.train().zero_grad()
    torch.manual_seed(1)
    for number in range(3):
        (module.network.heads[0].loss(module.network.backbone, data.batch(number)[1]) / 3).backward()
    expected = torch.cat([weight.grad.flatten() for weight in module.parameters() if weight.grad is not None])
    assert trainer.global_step == 1
    torch.testing.assert_close(seen.steps[0], expected)


@pytest.mark.parametrize(("flags", "norm"), [({}, 0.02), ({"gradient_clip_val": 0.005}, 0.005)])
def test_gradients_are_clipped(data, flags, norm):
    seen = Gradients()
    fit(module_for(data, optimizer="adamw", clip=0.02), data, max_steps=2, callbacks=[seen], **flags)
    assert [float(step.norm()) for step in seen.steps] == pytest.approx([norm, norm], rel=1e-3)


def test_fast_dev_run(data):
    module = module_for(data)
    assert fit(module, data, fast_dev_run=True).global_step == 1
    assert len(module.history) == 1


def test_the_weights_end_as_their_average(data):
    class Weights(Callback):
        def on_train_batch_end(self, trainer, module, *_):
            seen.append(module.network.heads[0].from_word.bias.detach().clone())

    seen = []
    module = module_for(data, average=0.5)
    fit(module, data, max_steps=20, callbacks=[Weights()], limit_val_batches=0)
    expected = seen[7]
    for step in (12, 16, 20):
        expected = expected + (seen[step - 1] - expected) * 4 / (0.5 * step)
    torch.testing.assert_close(module.network.heads[0].from_word.bias.detach(), expected)


def test_a_captioner_gets_its_pretrained_cnn(tmp_path):
    weights = resnet18().state_dict()
    save_file(weights, tmp_path / "resnet.safetensors")
    task = CaptioningTask({"cnn": {"name": "resnet18", "weights": str(tmp_path / "resnet.safetensors")}})
    module = module_for(CaptioningDataModule(task))
    assert torch.equal(module.network.heads[0].cnn.layers.conv1.weight, weights["conv1.weight"])


DRIFT = """
import torch, toolkit
from toolkit.tasks.captioning.head import Standardize

forward, compared = Standardize.forward, []

def checked(module, regions):
    if not module.training and not compared:
        compared.extend(torch.empty_like(module.moments) for _ in range(2))
        torch.distributed.all_gather(compared, module.moments)
        # One string, since the two ranks' pieces of a line would mix.
        print(f"batches {int(module.batches)} equal {torch.equal(*compared)}", flush=True)
    return forward(module, regions)

Standardize.forward = checked
toolkit.fit("captioning", cnn={"name": "small", "whole_image": True}, decoder={"hidden": 8, "max_target": 8},
            backbone={"hidden": 8, "layers": 1}, search={"beam": 1}, training={"precision": "fp32"}, skip_test=True,
            trainer={"accelerator": "cpu", "devices": 2, "max_steps": 3}, out="model")
"""


def test_every_rank_validates_with_the_same_buffers(tmp_path, file):
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    script = [sys.executable, file("drift.py", DRIFT)]
    done = subprocess.run(
        script, cwd=tmp_path, env=environment(**loopback), capture_output=True, text=True, timeout=280
    )
    assert done.stdout.count("batches 3 equal True") == 2, done.stdout + done.stderr
