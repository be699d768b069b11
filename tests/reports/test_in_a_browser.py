"""Every kind of page, laid out by a real browser at the widths of a desktop and a phone."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from gazegan_jax.evaluation.invariance import METRICS, Invariance
from gazegan_jax.evaluation.robustness import Robustness, Sample
from gazegan_jax.reports.evaluation_page import evaluation_page
from gazegan_jax.reports.invariance_page import InvarianceReport
from gazegan_jax.reports.robustness_page import RobustnessReport

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
# What leaves the window, or holds more than it shows. Frames can be narrower than any window.
MEASURE = """<script>onload = () => {
  const faults = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    page.querySelectorAll("details").forEach(one => one.open = true);
    faults[frame.title] = [...page.querySelectorAll("body *")].filter(element => {
      const box = element.getBoundingClientRect();
      const spills = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
      const broken = element.tagName == "IMG" && !element.naturalWidth;
      return box.left < 0 || box.right > page.documentElement.clientWidth || spills || broken;
    }).map(element => element.outerHTML.slice(0, 60)).slice(0, 3);
  }
  document.body.textContent = JSON.stringify(faults);
}</script>"""


def cut_off(pages, folder):
    frames = (
        f'<iframe title="{name} {width}" width={width} srcdoc="{html.escape(page)}"></iframe>'
        for name, page in pages.items()
        for width in (1400, 400)
    )
    path = folder / "frames.html"
    path.write_text(f'<!doctype html><meta charset="utf-8">{MEASURE}<body>{"".join(frames)}')
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [
        BROWSER,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={folder}/profile",
    ]
    done = subprocess.run([*command, path.as_uri()], capture_output=True, text=True, check=True)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))


def robustness_page(comparison):
    names = ["Reference", "MotionBlur1", "MotionBlur2", "Rotation1"]
    scores = {}
    for label, row in comparison.rows.items():
        per_image = {name: {"nss": own["nss"]} for name, own in row.runs[0].per_image.items()}
        scores[label] = dict.fromkeys(names, replace(row.runs[0], per_image=per_image))
    saliency = np.eye(192, 256, dtype=np.float32)
    sample = Sample(np.zeros((192, 256, 3), np.uint8), saliency, dict.fromkeys(scores, saliency))
    strengths = {"MotionBlur1": ("MotionBlur", 15), "MotionBlur2": ("MotionBlur", 35)}
    gaze = dict.fromkeys(names, "moved, unsound")
    result = Robustness("paper", scores, gaze, strengths, {}, dict.fromkeys(names, sample))
    return RobustnessReport(result).page("set")


def invariance_page():
    groups = ("Reference", "MotionBlur1", "Rotation1")
    values = dict.fromkeys(METRICS, np.random.default_rng(0).random((3, 3, 3)))
    result = Invariance(groups, ("a", "b", "c"), 24, "maps", values, {}, groups[1:], {})
    return InvarianceReport(result).page("set")


@pytest.mark.skipif(not BROWSER, reason="there is no Chromium")
def test_nothing_is_cut_off_with_eight_models(comparison, tmp_path):
    pages = {
        "evaluation": evaluation_page("a_set_with_a_long_name_and_no_spaces_in_it", comparison),
        "robustness": robustness_page(comparison),
        "invariance": invariance_page(),
        "too wide": f"<p style='white-space: nowrap'>{'word ' * 50}<p><img>",
    }
    faults = cut_off(pages, tmp_path)
    assert len(faults.pop("too wide 400")) == 2 and faults.pop("too wide 1400")
    assert faults == {name: [] for name in faults} and len(faults) == 6
