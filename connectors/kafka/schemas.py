"""How a topic's values become JSON, and waiting for a registry to say so."""

from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.messages.avro import RegisteredSchemas, SchemaFile
from streamgl.connectors.messages.registry import Registry, RegistryError
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.records import Record


class Schemas:
    """Lasts as long as the service. Call `expect` with all records, and unwrap none until `is_ready`."""

    def __init__(self, config: ServiceConfig, journal: Journal) -> None:
        self._journal = journal
        url = config.schema_registry
        self._registered = None if url is None else RegisteredSchemas(Registry(url))
        source = self._registered if config.schema is None else SchemaFile(config.schema)
        self.unwrap = None if source is None else source.to_json

    def expect(self, records: list[Record]) -> None:
        if self._registered is not None:
            self._registered.want(record.value for record in records)

    def is_ready(self) -> bool:
        if self._registered is None:
            return True
        try:
            return self._registered.fetch()
        except RegistryError as error:
            url = self._registered.registry.url
            self._journal.warn("registry", f"no schema from {url} ({error}); messages wait until there is")
            return False
