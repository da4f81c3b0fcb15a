"""Draws docs/trace.svg from a real run. From the project's root: `python docs/picture.py`."""

import io
import re
import tempfile
from pathlib import Path

from rich.console import Console

from traversal import Memory
from traversal.cli import display

with tempfile.TemporaryDirectory() as store, Memory(store) as memory:
    result = memory.ask("Where was the man who poisoned Queen Ysolde born?", within="docs/example")
    console = Console(file=io.StringIO(), record=True, width=100)
    display.agents(console, memory.trace().events)
    display.result(console, result)
# Without the web fonts, the picture loads nothing.
picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="traversal ask", unique_id="trace"), flags=re.S)
Path("docs/trace.svg").write_text(picture, encoding="utf-8")
