"""What the tests of both services share, and a service's networks with no broker behind them."""

import json
import logging
import os
import re
import subprocess
import sys
import urllib.request

from streamgl.connectors.service.assembler import Assembler
from streamgl.connectors.service.checkpoints import load_networks
from streamgl.connectors.service.config import CommonConfig
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.metrics import Metrics
from streamgl.connectors.service.network import Setting
from streamgl.connectors.service.sink import Sink
from tests.support.waiting import PATIENCE, wait_until


def count(service, name, **labels):
    return service.metrics.registry.get_sample_value(f"streamgl_{name}", labels) or 0


def saved_samples(state_dir):
    """How many samples each network's checkpoint holds."""
    try:
        return {name: saved.model.n_samples for name, saved in load_networks(state_dir).items()}
    except FileNotFoundError:
        return {}


def assembled(values):
    return [result for _, result in filter(None, map(Assembler().add, values))]


class ListOutbox(list):
    """Keeps the values that it is sent."""

    capacity = 1_000_000

    def send(self, key, value, headers=()):
        self.append(value)

    def unacknowledged(self, timeout=0):
        return 0


def setting_for(output, epoch=1, **options):
    sink = Sink(output, None, Metrics(), Journal(logging.getLogger("streamgl.kafka")))
    return Setting(CommonConfig("in", "out", "unused", **options), sink, epoch)


def spawn(arguments, folder, cleanup, environment):
    """`streamgl` as a process, which `cleanup` ends. The file `.log` takes its standard error."""
    log = folder / f"service-{len(list(folder.glob('service-*.log')))}.log"
    with log.open("w") as file:
        command = [sys.executable, "-m", "streamgl", *arguments]
        process = subprocess.Popen(command, stderr=file, cwd=folder, env=os.environ | environment)
    process.log = log
    cleanup.callback(lambda: print(log.read_text()))
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    return process


def console_of(process):
    """A function of a path, and of an action to post, that asks the console of a spawned service."""
    url = wait_until(lambda: re.search(r"Console: (http://127\.0\.0\.1:\d+)", process.log.read_text()))[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, **action):
        body, headers = json.dumps(action).encode() if action else None, {"Content-Type": "application/json"}
        with opener.open(urllib.request.Request(url + path, body, headers), timeout=PATIENCE) as response:
            return response.read().decode()

    return ask
