"""Runs every benchmark, or the named ones, and prints Markdown."""

import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import psutil

PARTS = (
    *("core", "capture", "scaling", "tables"),
    *("release", "browser", "language", "site", "load", "soak"),
)


def machine() -> str:
    facts = Path("/proc/cpuinfo")
    named = facts.exists() and re.search(r"model name\s*: (.*)", facts.read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "streamlit"))
    return (
        f"Measured on {psutil.cpu_count()} cores ({named[1] if named else platform.machine()}) "
        f"under {platform.system()}, with Python {platform.python_version()},\n{libraries}."
    )


def main(parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"There is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}.")
    try:
        print(machine(), flush=True)
    except ModuleNotFoundError as missing:
        raise SystemExit(f"The benchmarks need {missing.name}; install it with pip.") from None
    # A process for each, so that none inherits another's memory or threads.
    failed = [p for p in parts if subprocess.call([sys.executable, "-m", f"benchmarks.{p}"])]
    if failed:
        raise SystemExit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
