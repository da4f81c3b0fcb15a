"""The `SKILL.md` that teaches an agent with a shell to use the commands."""

import shlex
import shutil
import sys
from importlib.resources import files

from traversal.errors import UsageError
from traversal.ingest.folders import absolute
from traversal.results import Done


def text(store: str | None) -> str:
    """The skill, with the command as it can be run on this machine."""
    command = ["traversal"] if shutil.which("traversal") else [sys.executable, "-m", "traversal"]
    if store and "://" in store:
        raise UsageError("An address may hold a password, which a model would read; set TRAVERSAL_STORE instead.")
    command += ["--hosted", *(["--store", str(absolute(store))] if store else [])]
    return files(__package__).joinpath("SKILL.md").read_text(encoding="utf-8").replace("COMMAND", shlex.join(command))


def install(folder: str, store: str | None) -> Done:
    """Writes it into a folder of skills. One that is there and differs is left alone."""
    path, skill = absolute(folder), text(store)
    path = (path if path.name == "traversal" else path / "traversal") / "SKILL.md"
    try:
        if path.exists() and path.read_text(encoding="utf-8", errors="replace") != skill:
            raise UsageError(f"{path} exists, and differs; remove it first.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(skill, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path} ({error.strerror}); name a folder that you can write to.") from error
    return Done(message=f"Wrote {path}.")
