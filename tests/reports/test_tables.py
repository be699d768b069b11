import html
import json
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from gazegan_jax.evaluation.comparison import Comparison
from gazegan_jax.reports.latex import scores_latex
from gazegan_jax.reports.markdown import scores_markdown
from gazegan_jax.reports.score_text import scores_json, scores_text


def test_models_are_rows_and_the_best_is_marked_either_way(comparison):
    header, *rows = scores_text(comparison).split("\n\n")[0].splitlines()[1:]
    assert "NSS ↑" in header and "KL ↓" in header
    assert all(row.startswith(label) for row, label in zip(rows, comparison.rows, strict=True))
    assert [len(re.findall(r"\d\*", row)) for row in rows] == [0, 0, 0, 0, 0, 0, 9, 0]


def test_a_wide_table_is_printed_in_blocks_that_fit(comparison):
    results = [comparison.rows[label].runs[0] for label in ("my_model", "dino")]
    wide, narrow = (scores_text(Comparison.of(results), width) for width in (None, 80))
    assert max(map(len, narrow.splitlines())) <= 80 < max(map(len, wide.splitlines()))
    assert sorted(re.findall(r"\d\.\d+", narrow)) == sorted(re.findall(r"\d\.\d+", wide))


def test_the_json_has_tests_pooled_rows_and_subfolders(comparison):
    first, dino = (comparison.rows[label].runs[0] for label in ("my_model", "dino"))
    report = json.loads(scores_json(Comparison.of([first, dino])))
    values = [[own["cc"] for own in scores.per_image.values()] for scores in (dino, first)]
    (test,) = [test for test in report["tests"] if test["metric"] == "cc"]
    assert test["p"] == pytest.approx(stats.ttest_rel(*values).pvalue, rel=1e-6, abs=0)
    least = min(report["tests"], key=lambda test: test["p"])
    assert least["p_holm"] == 9 * least["p"]
    within = report["by_folder"]["OutdoorManMade"]["dino"]["cc"]["mean"]
    assert within == pytest.approx(sum(values[0][3:]) / 3)

    report = json.loads(scores_json(comparison))
    ((label, pooled),) = report["pooled"].items()
    means = [report["models"][model]["mean"]["nss"] for model in pooled["models"]]
    assert pooled["scores"]["nss"]["mean"] == pytest.approx(sum(means) / 2)
    assert {test["reference"] for test in report["tests"]} == {label}
    assert len(report["tests"]) == 7 * 9


def test_markdown_renders_labels_as_they_are(comparison):
    page = MarkdownIt("commonmark").enable("table").render(scores_markdown(comparison))
    means = page.split("</table>")[0]
    labels = re.findall(r"<tr>\n<td>([^<]*)</td>", means)
    assert list(map(html.unescape, labels)) == list(comparison.rows)
    assert means.count("<strong>") == 9 and page.count("<table>") == 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs,graphicx}"])
def test_the_latex_compiles(comparison, tmp_path, packages):
    (tmp_path / "scores.tex").write_text(scores_latex(comparison))
    body = r"\begin{document}\input{scores}\end{document}"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}{packages}{body}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout
    assert not packages or "Overfull" not in done.stdout


def test_latex_escapes_labels_and_marks_the_best(comparison):
    text = scores_latex(comparison)
    assert all(label in text for label in (r"{my\_model} &", r"{50\% R\&D} &", r"Art\_\&\_Craft"))
    assert r"\input{" not in text
    assert {line.split(" &")[0] for line in text.split("\\end{table}")[0].splitlines()
            if r"\textbf" in line} == {"{dino}"}  # fmt: skip
