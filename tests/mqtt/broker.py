"""A real Mosquitto on loopback. `python -m tests.mqtt.broker [PORT]` keeps one running."""

import contextlib
import getpass
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.ports import free_port, is_listening
from tests.support.waiting import wait_until

PROGRAM = shutil.which("mosquitto", path=os.environ.get("PATH", "") + os.pathsep + "/usr/sbin")
MISSING = "Mosquitto is not installed; on Debian: apt install mosquitto"


class Mosquitto:
    """A broker with its data in `folder`. `more` are further lines of its configuration."""

    def __init__(self, folder, port=None, more=()):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = Path(folder) / "mosquitto.log"
        self._config = Path(folder) / "mosquitto.conf"
        lines = ["per_listener_settings true", f"user {getpass.getuser()}", "persistence true"]
        lines += [
            f"persistence_location {folder}/",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
        ]
        self._config.write_text("\n".join([*lines, *more, ""]))

    def start(self):
        with self.log.open("a") as log:
            self._process = subprocess.Popen([PROGRAM, "-c", self._config], stderr=log)
        wait_until(lambda: self._process.poll() is not None or is_listening(self.port))
        assert self._process.poll() is None, self.log.read_text()

    def stop(self, how=signal.SIGTERM):
        """Mosquitto saves its sessions on SIGTERM, and loses them on SIGKILL."""
        self._process.send_signal(how)
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()


def main(port=1883):
    if PROGRAM is None:
        sys.exit(MISSING)
    if is_listening(port):
        sys.exit(f"port {port} is taken")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder, port) as broker,
    ):
        print(f"Mosquitto is at {broker.address}. Ctrl-C stops it and deletes its messages.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
