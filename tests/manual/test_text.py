"""What can be checked in the manual without running it."""

import ast
import inspect
import re
import runpy
import shlex
import tomllib

import pytest
import typer
from manual.pages import BENCHMARKS, CHANGELOG, PAGES, ROOT, blocks, name, prose

import harken
from harken.cli.app import build
from harken.training.recipes.load import load_recipe

each_page = pytest.mark.parametrize("page", PAGES, ids=name)


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build()).commands


def links(page):
    found = re.findall(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(command):
    """Those of its subcommands too."""
    own = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(["--help"], *map(options, getattr(command, "commands", {}).values()))


def test_the_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "Run: python docs/make_reference.py"


@each_page
def test_links_lead_somewhere(page):
    broken = [(to, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize("page", [page for page in PAGES if page not in (BENCHMARKS, CHANGELOG)], ids=name)
def test_options_in_the_text_exist(page, commands):
    every = set().union(*map(options, commands.values()))
    for quoted in re.findall(r"`([^`]+)`", prose(page)):
        first, *rest = quoted.removeprefix("harken ").split()
        if first in commands or first.startswith("--"):
            known = options(commands[first]) if first in commands else every
            assert {word for word in (first, *rest) if word.startswith("--")} <= known, quoted


@each_page
def test_blocks_parse_even_if_they_cannot_run(page, commands):
    for block in blocks(page):
        assert block.language in ("sh", "python", "toml", "csv", "text", "r"), block.text
        if block.language == "toml":
            load_recipe(tomllib.loads(block.text))
        elif block.language == "python":
            check_calls(block.text)
        elif block.language == "sh":
            for line in block.text.replace("\\\n", " ").splitlines():
                for part in line.split("&&"):
                    check_command(
                        shlex.split(part.strip().removeprefix("python -m "), comments=True), commands
                    )


def check_calls(code):
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Call(ast.Attribute(ast.Name("harken"), verb), given, named):
                inspect.signature(getattr(harken, verb)).bind(*given, **{k.arg: k for k in named})


def check_command(words, commands):
    match words:
        case ["harken", verb, *rest]:
            commands[verb].make_context(verb, rest)
        case ["pip", "install", *rest]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
            for extras in re.findall(r"\.\[(.+?)\]", " ".join(rest)):
                assert set(extras.split(",")) <= set(project["optional-dependencies"])
        case [_, script, *rest] if script.endswith(".py"):
            source = (ROOT / script).read_text("utf-8")
            assert not [word for word in rest if word.startswith("--") and f'"{word}"' not in source], script
