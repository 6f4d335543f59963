"""The manual agrees with the code, and its links lead somewhere."""

import ast
import inspect
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer

import bathypod
from bathypod.cli.main import app

ROOT = Path(__file__).parents[2]
CORE = ROOT / "src/bathypod/bathypod"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
REFERENCE = (ROOT / "docs/api.md").read_text()
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def leads_somewhere(file, anchor):
    return file.exists() and (not anchor or anchors(file).count(anchor) == 1)


@pytest.mark.parametrize("name", ["settings", "sensors"])
def test_a_generated_page_is_what_make_docs_writes(name):
    page = runpy.run_path(str(ROOT / f"tools/{name}_page.py"))["page"]()
    assert (ROOT / f"docs/{name}.md").read_text() == page


@each_page
def test_every_link_has_one_target(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page.parent / (link[0] or page), link[1])] == []


def test_every_page_that_the_code_names_is_there():
    folders = "src", "config", "launch", "examples", "benchmarks", "tools", "test/ros"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")]
    texts = [file.read_text() for file in files if file.suffix in (".py", ".yaml", ".msg")]
    links = {link for text in texts for link in re.findall(r"\bdocs/([\w-]+\.md)#?([\w-]*)", text)}
    assert links
    assert [link for link in links if not leads_somewhere(ROOT / "docs" / link[0], link[1])] == []


def test_the_readme_lists_every_page_and_some_page_shows_every_image():
    readme, manual = (ROOT / "README.md").read_text(), "".join(map(prose, PAGES))
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
    assert [image.name for image in ROOT.glob("docs/images/*") if f"/{image.name})" not in manual] == []


@each_page
def test_every_file_and_module_that_a_page_names_is_there(page):
    paths = re.findall(r"`((?:\w+/)+(?:[\w.]+\.(?:py|pyi|yaml|rviz))?)[` ]", prose(page))
    not_files = "hardware/", "replay/", "rehearsal/", "left/"
    paths = [path for path in paths if path not in not_files]
    assert [path for path in paths if not (ROOT / path).exists() and not (CORE / path).exists()] == []
    for name in re.findall(r"`(bathypod(?:\.[a-z_]\w*)+(?:\.[A-Z][a-z]\w*)?)`", prose(page)):
        pkgutil.resolve_name(name)


@each_page
def test_every_command_that_a_page_shows_has_those_options(page):
    commands, text = typer.main.get_command(app).commands, page.read_text().replace("\\\n", " ")
    for line in re.findall(r"(?:^|`|\$ |&& )bathypod ([a-z][^`\n&]*)", text, re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        known = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert {word.split("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= known, line


def test_the_reference_has_every_public_name():
    assert [name for name in bathypod.__all__ if not re.search(rf"`{name}\b", REFERENCE)] == []


def test_the_reference_gives_every_functions_parameters_and_defaults():
    blocks = "".join(re.findall(r"```text\n(.*?)```", REFERENCE, re.DOTALL))
    shown = {}
    exec(re.sub(r"^(\w.*?\))$", r"def \1: ...", blocks, flags=re.MULTILINE | re.DOTALL), shown)

    def parameters(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    for name in bathypod.__all__:
        if inspect.isfunction(function := getattr(bathypod, name)):
            assert parameters(shown[name]) == parameters(function), name


def test_the_reference_lists_each_code_that_a_problem_is_made_with_and_no_stale_one():
    nodes = [node for file in ROOT.glob("src/**/*.py") for node in ast.walk(ast.parse(file.read_text()))]
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", 0) == "Problem"
    ]
    made = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    section = REFERENCE.split("\n## Problems\n")[1].split("\n## ")[0]
    listed = set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\|.*\|(.*)\|$", section, re.MULTILINE))))
    assert made - listed == set()
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert listed - texts - {"over_pressure", "under_pressure"} == set()  # Those two are put together.
