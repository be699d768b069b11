"""The headers that eye trackers' programs write, and the frames that their positions are in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from gazegan_jax.data.screens import Origin, Units
from gazegan_jax.data.tables import label_key

BOX = ("left", "top", "width", "height")


@dataclass(frozen=True)
class Tracker:
    """One form of table.

    Attributes:
        positions: The x and y columns. Those after the first are read only when they are named.
        columns: For each setting of `[table]`, and each of `BOX`, its names, the best first.
        frame: What the positions refer to: the `picture`; the `screen`, which must be described;
            a marked `surface`, which is the picture if it is named after it; or `unknown`.
        marks: Other columns that the header must have.
        samples: Whether a fixation takes several rows, even with no column that numbers it.
        runs_on: Whether a fixation's rows hold its position so far, so that the last is right.
        milliseconds: In one unit of its durations.
    """

    name: str
    positions: tuple[tuple[str, str], ...]
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    frame: Literal["picture", "screen", "surface", "unknown"] = "unknown"
    units: Units | None = None
    origin: Origin | None = None
    marks: tuple[str, ...] = ()
    samples: bool = False
    runs_on: bool = False
    milliseconds: float = 1

    def wrote(self, header: set[str]) -> bool:
        return header.issuperset(map(label_key, (*self.positions[0], *self.marks)))


PLAIN = Tracker(
    "table",
    (("x", "y"),),
    {
        "image": ("image",),
        "subject": ("subject",),
        "trial": ("trial",),
        "order": ("order", "idx"),
        "duration": ("duration",),
    },
)
_EYELINK = Tracker(
    "EyeLink Data Viewer",
    (("CURRENT_FIX_X", "CURRENT_FIX_Y"),),
    {
        "subject": ("RECORDING_SESSION_LABEL", "DATA_FILE"),
        "trial": ("TRIAL_INDEX",),
        "order": ("CURRENT_FIX_INDEX", "CURRENT_FIX_START"),
        "duration": ("CURRENT_FIX_DURATION",),
    },
)
_TOBII = Tracker(
    "Tobii Pro Lab",
    (("Fixation point X", "Fixation point Y"), ("Gaze point X", "Gaze point Y")),
    {
        "image": ("Presented Media name", "Presented Stimulus name"),
        "subject": ("Participant name", "Recording name"),
        "trial": ("Recording name",),
        "fixation": ("Eye movement type index",),
        "valid": ("Eye movement type",),
        "duration": ("Gaze event duration", "Eye movement event duration"),
    },
    samples=True,
)
_TOBII_BOX = {
    "left": ("Presented Media position X",),
    "top": ("Presented Media position Y",),
    "width": ("Presented Media width",),
    "height": ("Presented Media height",),
}
_GAZEPOINT = Tracker(
    "Gazepoint",
    (("FPOGX", "FPOGY"), ("BPOGX", "BPOGY")),
    {
        "image": ("MEDIA_NAME",),
        "trial": ("MEDIA_ID",),
        "fixation": ("FPOGID",),
        "valid": ("FPOGV",),
        "duration": ("FPOGD",),
    },
    "screen",
    "fraction",
    runs_on=True,
    milliseconds=1000,
)
_PUPIL_CORE = Tracker(
    "Pupil Core",
    (("norm_pos_x", "norm_pos_y"),),
    {"fixation": ("fixation_id", "id"), "duration": ("duration",)},
    "screen",
    "fraction",
    "bottom-left",
)
_PUPIL_CLOUD = Tracker(
    "Pupil Cloud",
    (("fixation x [normalized]", "fixation y [normalized]"),),
    {
        "subject": ("recording id",),
        "trial": ("section id",),
        "fixation": ("fixation id",),
        "duration": ("duration",),
    },
    "surface",
    "fraction",
)
_PUPIL_PIXELS = (("fixation x [px]", "fixation y [px]"),)

# The first that fits is taken, so the columns that say most about the frame come first.
TRACKERS = (
    PLAIN,
    _EYELINK,
    replace(
        _TOBII,
        columns={**_TOBII.columns, **_TOBII_BOX},
        marks=tuple(name for (name,) in _TOBII_BOX.values()),
    ),
    replace(
        _TOBII,
        positions=(("Fixation point X (MCSnorm)", "Fixation point Y (MCSnorm)"),),
        frame="picture",
        units="fraction",
    ),
    _TOBII,
    _GAZEPOINT,
    replace(_PUPIL_CORE, frame="surface", marks=("on_surf",)),
    replace(_PUPIL_CORE, frame="surface", marks=("on_srf",)),
    _PUPIL_CORE,
    _PUPIL_CLOUD,
    replace(
        _PUPIL_CLOUD,
        positions=_PUPIL_PIXELS,
        frame="picture",
        units="pixels",
        marks=("fixation detected in reference image",),
    ),
    replace(
        _PUPIL_CLOUD, positions=_PUPIL_PIXELS, frame="screen", units=None, marks=("section id",)
    ),
)


def tracker_of(header: set[str], x: str | None = None, y: str | None = None) -> Tracker | None:
    """The form of a table with this header, given the position columns that the user names."""
    fitting = [tracker for tracker in TRACKERS if tracker.wrote(header)]
    if x is None and y is None:
        return next(iter(fitting), None)
    base = fitting[0] if fitting else PLAIN
    named = (x or base.positions[0][0], y or base.positions[0][1])
    if not header.issuperset(map(label_key, named)):
        return None
    for tracker in fitting:
        if label_key(named[0]) in (label_key(own) for own, _ in tracker.positions):
            return replace(tracker, positions=(named,))
    # The tracker's other columns still hold, but these two could be in any frame.
    others = {role: names for role, names in base.columns.items() if role not in BOX}
    return replace(
        base, positions=(named,), columns=others, frame="unknown", units=None, origin=None
    )
