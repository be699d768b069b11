"""The whole job in miniature, on generated scenes, with no network and no files."""

from pathlib import Path

import jax

from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.overlays import overlay, side_by_side
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.data.scenes import write_scenes
from gazegan_jax.data.targets import target_density
from gazegan_jax.evaluation.registry import load_model
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.scoring import evaluate
from gazegan_jax.files.outputs import Origin, Outputs
from gazegan_jax.files.storage import check_folder, clear_scratch, replacing
from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.training.config import make_config
from gazegan_jax.training.loop import train

_COUNTS = {"train": 400, "validation": 16, "test": 40}
_METRICS = ("auc", "nss", "cc", "sim", "kl")
_SHOWN = 4


def run_demo(out: Path) -> tuple[list[Scores], Path]:
    """Train `tiny` on two devices. Returns its scores and a centre prior's, and a picture."""
    out, outputs, origin = check_folder(out), Outputs(), Origin("demo")
    scenes, picture = out / "generated-scenes", out / "demo.png"
    outputs.check({picture: origin})
    if not scenes.exists():
        clear_scratch([scenes])
        with replacing(scenes) as scratch:
            write_scenes(scratch, _COUNTS)
    config = make_config("tiny", data=scenes, batch=2, devices=min(2, jax.local_device_count()))
    dataset, model = load_dataset(scenes), load_model(train(config, out / "run"), devices=1)
    scores = [evaluate(dataset, m, metrics=_METRICS, devices=1) for m in (model, "center-bias")]
    rows = []
    for example in dataset.split("test")[:_SHOWN]:
        pixels = read_picture(example.path)
        target = target_density(example, dataset, Canvas(example.size))
        rows.append([pixels, overlay(pixels, target), overlay(pixels, model.predict(pixels))])
    with outputs.writing(picture, origin) as scratch_picture:
        side_by_side(rows).save(scratch_picture)
    return scores, picture
