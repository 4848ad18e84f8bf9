"""The command line, run in this process."""

import csv
import io
import json
from functools import partial

from click.testing import CliRunner

from streamgl.cli import main


def invoke(command, arguments, status=0, stdin=None):
    arguments = arguments.split() if isinstance(arguments, str) else list(map(str, arguments))
    result = CliRunner().invoke(main, [command, *arguments], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


track = partial(invoke, "track")


def edges(result):
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == ["source", "target", "weight"]
    return rows


def messages(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
