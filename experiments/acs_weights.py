"""Whether a smaller weight makes ACS useful. It scores on the validation split."""

from gazegan_jax.cli.experiment import conduct, make_parser

ARMS = {f"ACS weight {weight:g}": {"acs_weight": weight} for weight in (0, 0.1, 0.3, 1, 3, 10)}

parser = make_parser(__doc__, seeds=True)
parser.set_defaults(split="validation")
conduct(parser, lambda study, args: study.ablation(ARMS, args.seeds, from_first=True))
