"""What tests need beyond Python: how they report its absence, and jars from Maven."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest

CACHE = Path(__file__).parents[2] / ".cache"


def unavailable(reason):
    """Skip the test, saying why; in CI, fail it."""
    (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(reason)


def class_path(pom, *defines):
    """The jars that `pom` names, given Maven's `-D` options. Maven fetches them once."""
    digest = hashlib.sha256(pom.read_bytes() + "".join(defines).encode()).hexdigest()[:12]
    listing = CACHE / f"{pom.parent.name}-{digest}.classpath"
    if not listing.exists() or not all(Path(jar).exists() for jar in listing.read_text().split(os.pathsep)):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        command = ["mvn", "-B", "-q", "-f", pom, goal, f"-Dmdep.outputFile={listing}", *defines]
        subprocess.run(command, check=True)
    return listing.read_text()
