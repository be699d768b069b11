from pathlib import Path

from importlinter.cli import lint_imports


def test_imports_point_down_the_layers():
    assert lint_imports(str(Path(__file__).parent.parent / "pyproject.toml"), no_cache=True) == 0
