"""The manual's commands are ones that the tool takes, its Python runs, and its links lead somewhere."""

import re
import runpy
import shlex
from itertools import takewhile

import pytest
from gen_support import ROOT
from native_support import run_command
from typer.main import get_command

from forge25519.bench.calls import CALLS
from forge25519.gen.cli.main import app
from forge25519.gen.search import modelled
from forge25519.gen.source import load_routines
from forge25519.gen.uarch import find_models

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMANDS = get_command(app).commands
STAND_INS = {r"\$\(.*?\)|\bMODEL\b": "skylake", r"\$kernel|\bKERNEL\b": "mul", r"\b(N|COUNT|SECONDS)\b": "1"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, *languages):
    return [code for language, code in FENCED.findall(text) if language in languages]


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCED.sub("", text))]


def shell_words(line):
    """The words of the first command in a line."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(takewhile(lambda word: not word.startswith(tuple(";&|<>")), lexer))


def commands(text):
    """The words after each `forge25519` in a shell block or a span, with values for what stands for one."""
    shell = "\n".join([*blocks(text, "sh", ""), *spans(text)]).replace("\\\n", " ")
    for pattern, value in STAND_INS.items():
        shell = re.sub(pattern, value, shell)
    return list(map(shell_words, re.findall(r"(?:^|[\s/])forge25519 +(?=([a-z].*))", shell)))


def check(name, *words):
    """Parse a command as the tool does, and look up the models, kernels and files of ours that it names."""
    command = COMMANDS[name]
    if not words:  # prose may name a command alone
        return
    given = command.make_context(name, list(words)).params
    if isinstance(uarch := given.get("uarch"), str) and not uarch.endswith(".toml"):
        find_models(uarch)
    if not given.get("source"):
        load_routines([kernel for kernel in given.get("kernels") or () if kernel not in CALLS] or ["mul"])
    for word in words:
        assert not word.startswith(("out/", "docs/")) or (ROOT / word).exists(), word


@each_page
def test_commands_parse(page):
    for words in commands(page.read_text()):
        check(*words)


@each_page
def test_options_in_prose_exist(page):
    known = {name for c in COMMANDS.values() for p in c.params for name in (*p.opts, *p.secondary_opts)}
    for script in ROOT.glob("tests/*/*.py"):
        known.update(re.findall(r'add_argument\("(--[\w-]+)"', script.read_text()))
    assert {span.split()[0] for span in spans(page.read_text()) if re.match(r"--\w", span)} <= known


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("`forge25519 generat`", "generat"),
        ("```sh\ncd x && .venv/bin/forge25519 tune \\\n  --budgit 3  # why\n```", "budgit"),
        ("```\nforge25519 tune --judge nobody\n```", "nobody"),
        ("`forge25519 generate\n--uarch pentium`", "pentium"),
        ("`forge25519 bench --kernel cube`", "cube"),
        ("`forge25519 verify out/absent.S`", "absent"),
    ],
)
def test_a_wrong_command_is_noticed(text, complaint):
    [words] = commands(text)
    with pytest.raises(Exception, match=complaint):
        check(*words)


def test_every_command_is_in_the_manual():
    assert {words[0] for page in PAGES for words in commands(page.read_text())} == set(COMMANDS)


def test_the_cheap_commands_run(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(modelled, "STEPS", dict.fromkeys(modelled.STEPS, 2))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "power.py").write_text(blocks((ROOT / "docs" / "dsl.md").read_text(), "python")[0])
    documented = [words for page in PAGES for words in commands(page.read_text())]
    for start, expected in {
        "models": "This CPU",
        "generate --source power.py": "proved",
        "verify build/neoverse-v1/power.S": "proved: power",
    }.items():
        words = next(words for words in documented if shlex.join(words).startswith(start))
        status, printed, _ = run_command(monkeypatch, capsys, *words)
        assert (status, expected in printed) == (0, True), words


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page.name}-{n}")
        for page in PAGES
        for n, code in enumerate(blocks(page.read_text(), "python", "py"))
    ],
)
def test_python_examples_run(code, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").symlink_to(ROOT / "out")
    (tmp_path / "example.py").write_text(code)
    assert any(not name.startswith("__") for name in runpy.run_path("example.py"))


@each_page
def test_pages_are_linked_and_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
