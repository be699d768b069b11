"""What `train` says when it ends."""

import shlex
from pathlib import Path

from gazegan_jax.training.run import Run
from gazegan_jax.training.run_log import validation_text


def closing_summary(folder: Path, generator: str | None = None) -> str:
    """The best step of a run, and the command that scores it.

    Args:
        generator: The `MODULE:CLASS` of the user's own module, which that command needs too.
    """
    run = Run(folder)
    settings, last = run.record()["config"], run.checkpoints.steps()[-1]
    best = run.checkpoints.ranked()[0]
    validated = {line["step"]: line for line in run.lines("validation")}
    if best in validated:
        verdict = f"The best is step {best}, with {validation_text(validated[best])}."
    else:
        verdict = "There was nothing to validate on, so the latest checkpoint is used."
    command = ["gazegan", "evaluate", "--data", settings["data"][0], "--model", str(folder)]
    command += filter(None, [settings.get("init_from"), "center-bias"])
    for flag, value in {"--sigma": settings.get("sigma"), "--generator": generator}.items():
        command += [flag, str(value)] if value else []
    return f"{folder} has reached step {last}. {verdict}\nNext: {shlex.join(command)}"
