"""`gazegan predict` on a 720p video, beside the bare model; and its memory at two lengths."""

import argparse
import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data

from benchmarks import timing
from benchmarks.predict import bare_model
from gazegan_jax import load_model, runtime
from gazegan_jax.data.video import Frame, read_frames, writing_video
from gazegan_jax.evaluation.prediction import predict_files
from gazegan_jax.evaluation.predictor import Stimulus
from gazegan_jax.evaluation.registry import DEFAULT_MODEL
from gazegan_jax.ops.host_resize import resize_picture

HEIGHT, WIDTH, RATE = 720, 1280, 30


def generate_video(path: Path, count: int) -> None:
    """A camera that circles over a photograph."""
    photograph = resize_picture(skimage.data.coffee(), (HEIGHT + 400, WIDTH + 400))
    with writing_video(path) as append:
        for number in range(count):
            top, left = (int(200 + 200 * wave(number / 50)) for wave in (np.sin, np.cos))
            view = photograph[top : top + HEIGHT, left : left + WIDTH].copy()
            append(Frame(view, number / RATE, 1 / RATE))


def peak_megabytes() -> float:
    """The most that the process has held since the last call. Linux only."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("/proc/self/clear_refs").write_text("5")
    return int(kilobytes) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--frames", type=int, nargs="+", default=[100, 1000], metavar="N")
    parser.add_argument("--format", default="png")
    parser.add_argument("--overlay", action="store_true")
    parser.add_argument("--json", type=Path, metavar="FILE")
    args = parser.parse_args()
    runtime.keep_freed_memory()
    model, rows = load_model(args.model, devices=1), []
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name, f"{count}.mp4") for count in args.frames]
        for path, count in zip(paths, args.frames, strict=True):
            generate_video(path, count)
        first = Stimulus("first", next(read_frames(paths[0])).pixels)
        bare = partial(bare_model(model, first), [first] * 25)
        bare()
        for path, count in zip(paths, args.frames, strict=True):
            before, _ = timing.seconds(bare), peak_megabytes()
            work = partial(predict_files, model, path, Path(name, "maps"), args.format)
            whole = timing.seconds(partial(work, overlays=args.overlay)) / count
            peak, alone = peak_megabytes(), (before + timing.seconds(bare)) / 50
            times = {"ms_a_frame": 1e3 * whole, "bare_ms": 1e3 * alone, "relative": whole / alone}
            rows.append({"frames": count, **times, "peak_mb": peak})
    timing.print_table(rows)
    timing.write_json(args.json, rows)


if __name__ == "__main__":
    main()
