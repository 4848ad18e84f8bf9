"""A real schema registry on loopback: Apicurio's, through its Confluent-compatible API."""

import json
import subprocess
import tarfile
import urllib.request
from pathlib import Path

from tests.kafka.broker import JAVA, require_java
from tests.support.ports import free_port, is_listening
from tests.support.prerequisites import class_path
from tests.support.waiting import PATIENCE, wait_until


class Apicurio:
    """It keeps its schemas in memory."""

    def __init__(self, folder):
        require_java()
        self._folder, self._port = folder, free_port()
        self.url = f"http://127.0.0.1:{self._port}/apis/ccompat/v6"

    def __enter__(self):
        with tarfile.open(class_path(Path(__file__).with_name("pom.xml"))) as archive:
            archive.extractall(self._folder, filter="data")
        (jar,) = self._folder.glob("*-runner.jar")
        address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self._port}"]
        log = self._folder / "registry.log"
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*JAVA, *address, "-jar", jar], stdout=file, stderr=file, cwd=self._folder
            )
        wait_until(lambda: self.process.poll() is not None or is_listening(self._port))
        assert self.process.poll() is None, log.read_text()
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def register(self, subject, schema, **more):
        """The header of a message that is written with `schema`."""
        entry = json.dumps({"schema": schema if isinstance(schema, str) else json.dumps(schema), **more})
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        request = urllib.request.Request(f"{self.url}/subjects/{subject}/versions", entry.encode(), headers)
        with urllib.request.urlopen(request, timeout=PATIENCE) as response:
            return b"\0" + json.load(response)["id"].to_bytes(4)
