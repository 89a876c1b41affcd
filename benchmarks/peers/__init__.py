"""Installs the peers, and spells the commands that run the scripts in this folder."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.case import Side

SCRIPTS = Path(__file__).parent
HOME = Path(os.environ.get("BNKIT_PEERS", ".peers")).resolve()
# pyAgrum's module for dynamic networks imports IPython.
PYTHON_PACKAGES = ["pyagrum", "hmmlearn", "statsmodels", "flopsearch", "andrey-core", "pandas", "ipython"]
R_PACKAGES = ["r-bnlearn", "r-missforest", "r-mice", "r-jsonlite", "r-data.table"]
INSTALLERS = {
    "py": [[sys.executable, "-m", "venv", HOME / "py"], [HOME / "py/bin/pip", "install", "-q", *PYTHON_PACKAGES]],
    "r": [["micromamba", "create", "-qy", "-p", HOME / "r", "--override-channels", "-c", "conda-forge", *R_PACKAGES]],
}


def install() -> None:
    for environment, commands in INSTALLERS.items():
        if not (HOME / environment).exists():
            print(f"Installing peers in {HOME / environment}", file=sys.stderr)
            for command in commands:
                subprocess.run(command, check=True, stdout=sys.stderr)


def export_r_table(package: str, name: str, path: Path) -> None:
    script = f"data.table::fwrite({package}::{name}, commandArgs(TRUE))"
    subprocess.run([HOME / "r/bin/Rscript", "-e", script, path], check=True)


def r(name: str, job: str, **options: object) -> Side:
    """A job of `run_NAME.R`."""
    pairs = (f"{key}={value}" for key, value in options.items())
    return Side(name, _join(HOME / "r/bin/Rscript", SCRIPTS / f"run_{name.lower()}.R", job, *pairs))


def bnlearn(job: str, **options: object) -> Side:
    return r("bnlearn", job, **options)


def python(name: str, job: str, *arguments: object) -> Side:
    """A function of `run_NAME.py`."""
    return Side(name, _join(HOME / "py/bin/python", SCRIPTS / f"run_{name.lower()}.py", job, *arguments))


def _join(*words: object) -> str:
    return shlex.join(map(str, words))
