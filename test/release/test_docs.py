"""The manual keeps up with the code: its commands exist and succeed, and its lists are whole."""

import itertools
import re
import shlex
import sys
from pathlib import Path

import pytest
from support import commands, tree

PAGES = [*tree.SOURCE.glob("README.md"), *sorted(tree.SOURCE.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

BLOCK = re.compile(r"^(<!-- not run -->\n)?```(?:sh|bash|shell|console)\n(.*?)^```", re.M | re.S)
HARMLESS = {"cmt", "cmt-tuner", "eval", "export", "mkdir", "cat", "head", "grep", "echo"}
PRELUDE = """
set -ex
cmt() { "$REHEARSAL_PYTHON" "$REHEARSAL" "$@"; }
cmt-tuner() { cmt tune "$@"; }
"""


def lines_of(block):
    lines = block.replace("\\\n", " ").splitlines()
    prompted = [line[2:] for line in lines if line.startswith("$ ")]
    return prompted or lines


def simple_commands(line):
    """The words of each command in a list or a pipeline, without leading assignments."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        groups = itertools.groupby(list(lexer), lambda word: word in {"&&", "||", "|", ";", "&"})
    except ValueError:  # A quotation that goes on in the next line.
        return []
    lists = (words for is_operator, words in groups if not is_operator)
    return [list(itertools.dropwhile(re.compile(r"\w+=").match, words)) for words in lists]


def uses_of_cmt(line):
    """The words after each `cmt` that is a command, wherever it stands in the line."""
    for words in simple_commands(line):
        for before, (index, word) in zip(["", *words], enumerate(words)):
            rest = words[index + 1 :]
            is_command = not before or (rest and rest[0] in commands.subcommands_of())
            if Path(word).name == "cmt-tuner":
                yield ["tune", *rest]
            elif Path(word).name == "cmt" and is_command:
                yield rest


def can_run(line):
    """Not a synopsis, and touching nothing outside the current folder."""
    parts = simple_commands(line)
    if line.startswith(" ") or not parts or not all(w and w[0] in HARMLESS for w in parts):
        return False
    code = re.sub(r"\s+#.*", "", line).replace('"$(cmt ', "")
    ours = re.sub(r" -- [^|&;]*", "", code)
    return "cmt" in line and not re.search(r"[$\[…]|\.\.\.|<<|[ =>]/| [A-Z]+( |$)", ours)


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs") / "profile.pb"
    result = tree.run(tree.CMT, "tune", "--simulate", "--search", "quick", "--output", path)
    assert result.returncode == 0, result.stderr
    return path


@every_page
def test_commands_and_flags_exist(page):
    text = page.read_text()
    lines = [line for _, block in BLOCK.findall(text) for line in lines_of(block)]
    lines += re.findall(r"`(cmt(?:-tuner)? [a-z-][^`\n]*)`", text)
    lines = [line for line in lines if not line.startswith("cmt simulated")]  # The GPU's name.
    found = {line: commands.mistakes_in(words) for line in lines for words in uses_of_cmt(line)}
    assert {line: mistakes for line, mistakes in found.items() if mistakes} == {}


@every_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def unexplained(names, page):
    assert names
    text = (tree.SOURCE / "docs" / page).read_text()
    return [name for name in names if not re.search(rf"`{name}[`=]", text)]


def test_every_reason_is_explained():
    source = (tree.SOURCE / "libcmt/base/reason.h").read_text()
    listing = re.search(r"kReasonNames = .*?\}\);", source, re.DOTALL)
    assert unexplained(re.findall(r'"(\w+)"', listing[0]), "guarantees.md") == []


def test_every_variable_is_explained():
    source = (tree.SOURCE / "libcmt/base/settings.cc").read_text()
    assert unexplained(re.findall(r'"(CMT_\w+)"', source), "reference.md") == []


def script_of(page):
    blocks = [block for left_out, block in BLOCK.findall(page.read_text()) if not left_out]
    return [line for block in blocks for line in lines_of(block) if can_run(line)]


@pytest.mark.parametrize("page", [*filter(script_of, PAGES)], ids=lambda page: page.name)
def test_commands_succeed(page, profile, tmp_path):
    env = tree.environment(
        HOME=tmp_path,
        XDG_CACHE_HOME=tmp_path / ".cache",
        PYTHONPATH=tree.SOURCE / "test",
        CMT_TEST_PREFIX=tree.PREFIX,
        REHEARSAL=Path(__file__).with_name("rehearsal.py"),
        REHEARSAL_PYTHON=sys.executable,
        REHEARSAL_PROFILE=profile,
    )
    cached = tree.run(tree.CMT, "profile", "import", profile, env=env)
    assert cached.returncode == 0, cached.stderr
    # set -e alone overlooks a failure before &&.
    script = PRELUDE + "".join(f"{{ {line}\n}} || exit\n" for line in script_of(page))
    result = tree.run("bash", "-c", script, env=env, cwd=tmp_path, input="", timeout=300)
    assert result.returncode == 0, result.stderr[-3000:]
