"""Time and memory of reading a large Tobii Pro Lab export, which is generated."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import timing

_HEADER = (
    "Recording timestamp",
    "Participant name",
    "Recording name",
    "Presented Media name",
    "Presented Media width",
    "Presented Media height",
    "Presented Media position X (DACSpx)",
    "Presented Media position Y (DACSpx)",
    "Eye movement type",
    "Gaze event duration",
    "Eye movement type index",
    "Fixation point X",
    "Fixation point Y",
)
_PICTURES, _FIXATIONS_A_VIEWING, _SAMPLES, _SACCADE_SAMPLES = 100, 10, 40, 5
_READ = """
import json, resource, sys
from gazegan_jax import load_dataset
dataset = load_dataset(sys.argv[1])
print(json.dumps({
    "fixations": sum(len(example.fixations) for example in dataset.examples),
    "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
}))
"""


def write_export(root: Path, rows: int, columns: int) -> int:
    """Returns the number of fixations. The unused columns hold numbers with decimal commas."""
    (root / "images").mkdir()
    for picture in range(_PICTURES):
        Image.new("L", (800, 600)).save(root / "images" / f"{picture}.png")
    random, others = np.random.default_rng(0), columns - len(_HEADER)
    fillers = [
        "\t".join(f"{value:.2f}".replace(".", ",") for value in random.uniform(0, 999, others))
        for _ in range(_SAMPLES)
    ]
    with (root / "fixations.tsv").open("w", newline="\r\n") as file:
        print(*_HEADER, *(f"Other {n}" for n in range(others)), sep="\t", file=file)
        for index in range(count := rows // _SAMPLES):
            person, picture = divmod(index // _FIXATIONS_A_VIEWING, _PICTURES)
            shown = f"Participant{person}\tRecording{person}\t{picture}.png\t1440\t1080\t240\t0"
            x, y = random.integers((300, 50), (1600, 1000))
            events = [f"Fixation\t292\t{index}\t{x}\t{y}"] * (_SAMPLES - _SACCADE_SAMPLES)
            events += [f"Saccade\t42\t{index}\t\t"] * _SACCADE_SAMPLES
            file.writelines(
                f"{8333 * (index * _SAMPLES + n)}\t{shown}\t{event}\t{filler}\n"
                for n, (event, filler) in enumerate(zip(events, fillers, strict=True))
            )
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--columns", type=int, default=90)
    parser.add_argument("--json", type=Path, metavar="FILE")
    args, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as root:
        written = write_export(Path(root), args.rows, args.columns)
        command = [sys.executable, "-c", _READ, root]
        seconds = timing.seconds(
            lambda: results.update(json.loads(subprocess.check_output(command)))
        )
        results |= {"file_gb": Path(root, "fixations.tsv").stat().st_size / 1e9, "seconds": seconds}
    if results["fixations"] != written:
        raise SystemExit(f"{written} fixations were written, but {results['fixations']} read")
    timing.print_table([results])
    timing.write_json(args.json, results)


if __name__ == "__main__":
    main()
