"""`gazegan check`."""

import argparse
from pathlib import Path

from gazegan_jax.cli.flags import add_data_arguments
from gazegan_jax.errors import InputError
from gazegan_jax.files.outputs import Origin, Outputs

_ORIGIN = Origin("check")
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_MOST_PICTURES = 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_data_arguments(parser)
    add("--out", type=Path, metavar="FILE", help="draw pictures with their gaze, as PNG or JPEG")
    add("--count", type=int, default=12, metavar="N", help="pictures on the sheet (default: 12)")
    add("--overwrite", action="store_true", help="replace a file that check did not write")
    parser.set_defaults(without_devices=True)


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.cli.inputs import input_files
    from gazegan_jax.data.gaze_sheet import gaze_sheet
    from gazegan_jax.data.loading import load_dataset
    from gazegan_jax.data.summary import summarise

    if args.out and args.out.suffix.lower() not in _FORMATS:
        raise InputError(f"{args.out}: the sheet's name must end in .png or .jpg")
    if not 1 <= args.count <= _MOST_PICTURES:
        raise InputError(f"--count is from 1 to {_MOST_PICTURES}, not {args.count}")
    dataset = load_dataset(args.data, args.sigma)
    if args.out:
        outputs = Outputs(args.overwrite, input_files([args.out], dataset))
        outputs.check({args.out: _ORIGIN})
    for subject, line in summarise(dataset).items():
        print(f"{subject:<10} {line}")
    if args.out:
        sheet = gaze_sheet(dataset, args.count)
        with outputs.writing(args.out, _ORIGIN) as scratch:
            sheet.save(scratch, _FORMATS[args.out.suffix.lower()])
        print(f"{'sheet':<10} {args.out}")
