"""The one page, as a single HTML file. Live, it asks the console for documents; offline, it holds them."""

import base64
import gzip
import hashlib
import html
from importlib.resources import files
from string import Template

from streamgl.report.documents import Document, Documents, text, to_json

# In order of dependence. They share one scope, since a page opened from a file can import nothing.
_SCRIPTS = (
    "words",
    "dom",
    "source",
    "changes",
    "chart",
    "map",
    "lists",
    "panels",
    "state",
    "commands",
    "main",
)


def render(title: str, documents: Documents | None = None) -> bytes:
    """The live page, or with `documents` the offline one."""
    assets = files(__package__) / "assets"
    script = "".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    page = Template((assets / "page.html").read_text("utf-8")).substitute(
        title=html.escape(text(title)),
        style=(assets / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        connect="'none'" if documents else "'self'",
        # Without "<", no name can end the script element or open a comment.
        data=to_json(documents and _everything(documents)).decode().replace("<", "\\u003c"),
    )
    return page.encode()


def _everything(documents: Documents) -> list[tuple[str, object, Document | str]]:
    """(path, key, document) for all that the page can ask. A packed one is unpacked only if shown."""
    overview = documents.overview()
    names = [sensor["node"] for sensor in overview["sensors"]]
    frames = [(kind, frame["sample"]) for kind, film in overview["frames"].items() for frame in film]
    return [
        ("overview", None, overview),
        ("history", None, documents.history()),
        *(("sensor", name, _packed(documents.sensor(name))) for name in names),
        *((kind, sample, _packed(documents.edges(kind, sample))) for kind, sample in frames),
    ]


def _packed(document: Document) -> str:
    return base64.b64encode(gzip.compress(to_json(document), compresslevel=4, mtime=0)).decode()
