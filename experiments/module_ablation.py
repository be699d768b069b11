"""Table III: what the refinement, the centre-surround connections and the second scale add."""

from gazegan_jax.cli.experiment import conduct, make_parser

ARMS = {
    "V1: plain U-Net": {"variant": "V1"},
    "V2: with refinement": {"variant": "V2"},
    "V3: with CSC": {"variant": "V3"},
    "V4: with two scales": {"variant": "V4"},
}

conduct(make_parser(__doc__, seeds=True), lambda study, args: study.ablation(ARMS, args.seeds))
