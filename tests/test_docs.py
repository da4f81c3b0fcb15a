"""The examples in the docs, and those in the docs of each release, run as they stand."""

import re
import runpy
import shlex

import pytest
from conftest import PROJECT

from traversal.cli.arguments import parser
from traversal.settings import Settings

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
RELEASED = sorted((PROJECT / "tests/released").glob("examples-*/*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page, language):
    lines = (line for block in blocks(page, language) for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("traversal ")]


def having(examples, language):
    present = [pytest.param(page, id=page.name) for page in PAGES]
    released = [pytest.param(page, id=f"{page.parent.name}/{page.name}", marks=pytest.mark.slow) for page in RELEASED]
    return [page for page in present + released if examples(*page.values, language)]


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A working folder that has docs/example, as a clone does."""
    (tmp_path / "docs").symlink_to(PROJECT / "docs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", having(blocks, "python"))
def test_python_examples(page, elsewhere):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert "assert " in "".join(blocks(page, "python"))


@pytest.mark.parametrize("page", having(commands, "sh"))
def test_shell_examples(page, elsewhere, cli):
    for args in commands(page, "sh"):
        ran = cli(*args)
        assert ran.code == 0, (args, ran.err)


def test_examples_that_need_a_key_or_a_folder_of_ones_own_parse():
    examples = [args for page in PAGES + RELEASED for args in commands(page, "bash")]
    assert examples and all(parser().parse_args(args).command for args in examples)


def test_every_command_and_setting_is_documented_and_every_link_leads_somewhere():
    reference, settings = ((PROJECT / "docs" / name).read_text(encoding="utf-8") for name in ("cli.md", "settings.md"))
    for command in parser()._subparsers._group_actions[0].choices:
        assert f"`{command}" in reference
    assert all(f"`{name}`" in settings for name in Settings.model_fields)
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_reference_is_what_the_code_says():
    page = runpy.run_path(str(PROJECT / "docs/reference.py"))["page"]()
    assert page == (PROJECT / "docs/reference.md").read_text(encoding="utf-8"), "run `python docs/reference.py`"
