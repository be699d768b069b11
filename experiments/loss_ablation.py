"""Table II: what each group of losses adds. With one seed, a last row shows another's luck."""

import argparse

from gazegan_jax.cli.experiment import conduct, make_parser
from gazegan_jax.studies.study import Findings, Study

FULL = {"l1_weight": 10, "kl_weight": 100, "cc_weight": 20, "nss_weight": 20, "acs_weight": 10}
FULL["adversarial_weight"] = 1
ARMS = {
    "L1 + adversarial": FULL | {"kl_weight": 0, "cc_weight": 0, "nss_weight": 0, "acs_weight": 0},
    "with KL, CC, NSS": FULL | {"acs_weight": 0},
    "with ACS": FULL,
}


def ablation(study: Study, args: argparse.Namespace) -> Findings:
    luck = {"another seed": FULL | {"seed": study.config.seed + 1}} if args.seeds == 1 else {}
    return study.ablation(ARMS | luck, args.seeds)


conduct(make_parser(__doc__, seeds=True), ablation)
