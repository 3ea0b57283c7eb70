import re
import subprocess
import sys
from pathlib import Path

import nnviz
from nnviz.__main__ import main
from nnviz.layers.catalog import LAYERS

HEAVY = {
    *("streamlit", "plotly", "pandas", "openpyxl", "torch"),
    *("pyarrow", "h5py", "onnx", "keras", "bs4"),
}


def test_importing_and_tracing_load_nothing_heavy():
    program = "import sys, nnviz; nnviz.LSTM(1, 1).trace([[0]]); print(*sys.modules)"
    root = Path(nnviz.__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True).split()
    assert "numpy" in loaded
    assert not HEAVY.intersection(loaded)


def test_every_layer_is_public_with_its_options():
    for name, layer in LAYERS.items():
        assert {name, f"{name}Options"} <= set(nnviz.__all__)
        assert getattr(nnviz, f"{name}Options") is layer.options_type


def test_every_public_name_exists():
    assert [name for name in nnviz.__all__ if not hasattr(nnviz, name)] == []


def test_the_command_and_the_changelog_have_the_packages_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["nnviz", "--version"])
    main()
    assert capsys.readouterr().out == f"nnviz {nnviz.__version__}\n"
    changelog = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8")
    assert f"\n## {nnviz.__version__}\n" in changelog


def test_no_has_selector_depends_on_an_elements_place():
    """Chromium then restyles hundreds of elements whenever one is added to the page."""
    sheets = [each.read_text("utf-8") for each in Path(nnviz.__file__).parent.rglob("*.css")]
    selectors = re.findall(r"[^{};/]*:has\([^{]*", "".join(sheets))
    assert selectors
    assert [each for each in selectors if re.search(":(only|first|last)-child", each)] == []


def test_no_colour_needs_a_recent_safari():
    """Safari before 17.5 drops a declaration that has light-dark()."""
    sheets = list(Path(nnviz.__file__).parent.rglob("*.css"))
    assert sheets
    assert [each.name for each in sheets if "light-dark(" in each.read_text("utf-8")] == []
