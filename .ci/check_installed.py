"""Run by an environment's own Python, in the checkout: is its nnviz whole, and free of PyTorch?"""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import nnviz

package = Path(nnviz.__file__).parent
if not package.is_relative_to(sys.prefix):
    raise SystemExit(f"nnviz comes from {package}, not from the environment under test.")
if find_spec("torch"):
    raise SystemExit("Installing nnviz brought PyTorch with it.")

sources = ["nnviz", "app.py", "pages", ".streamlit"]
for name in subprocess.check_output(["git", "ls-files", *sources], text=True).splitlines():
    home = package.parent if name.startswith("nnviz/") else package / "_app"
    if not (home / name).is_file():
        raise SystemExit(f"{name} is missing from the installed package.")
