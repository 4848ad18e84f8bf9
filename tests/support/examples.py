"""The programs in examples/, run as a user would."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "examples"


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, FOLDER / f"{name}.py", *arguments], cwd=FOLDER, text=True)
