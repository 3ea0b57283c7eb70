"""Print each requirement for building and running nnviz, pinned to its lower bound."""

import re
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
for requirement in settings["build-system"]["requires"] + settings["project"]["dependencies"]:
    if not (bound := re.match(r"([\w.-]+)>=([\d.]+)", requirement)):
        raise SystemExit(f"Give {requirement} a lower bound, as name>=version.")
    print("==".join(bound.groups()))
