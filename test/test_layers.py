"""The shape of the source tree: what may include what."""

import re

import pytest
from support import tree

# From the bottom up.
LAYERS = [
    "include/cmt",
    "libcmt/base",
    "libcmt/host",
    "libcmt/kernels",
    "libcmt/driver",
    "libcmt/telemetry",
    "libcmt/workers",
    "libcmt/staging",
    "libcmt/policy",
    "libcmt/profiles",
    "libcmt/engine",
    "libcmt/files",
    "libcmt/api",
    "shim/sim",
    "shim/preload",
    "shim",
    "tuner/store",
    "tuner/measure",
    "tuner/search",
    "tuner/report",
    "tuner/report/page",
    "tuner/doctor",
    "tuner/commands",
]
SOURCES = {
    str(path.relative_to(tree.SOURCE)): path.read_text()
    for top in ("include", "libcmt", "shim", "tuner")
    for path in (tree.SOURCE / top).rglob("*")
    if path.suffix in {".h", ".c", ".cc", ".S"}
}


def layer_of(file):
    return file.rpartition("/")[0]


def includes(file):
    names = re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', SOURCES.get(file, ""), re.MULTILINE)
    return {f"include/{name}" if name.startswith("cmt/") else name for name in names}


def reached_from(layer):
    """Every header that a layer includes, directly or not."""
    reached, fresh = set(), {file for file in SOURCES if layer_of(file) == layer}
    assert fresh
    while fresh:
        reached |= fresh
        fresh = set().union(*map(includes, fresh)) - reached
    return reached


def test_each_layer_includes_only_those_below_it():
    assert {layer_of(file) for file in SOURCES} <= set(LAYERS)
    upward = [
        f"{file} includes {header}"
        for file in SOURCES
        for header in includes(file) & SOURCES.keys()
        if LAYERS.index(layer_of(header)) > LAYERS.index(layer_of(file))
    ]
    assert upward == []


def test_includes_go_by_path_from_the_root():
    # Any other spelling would slip past the test above.
    stray = [
        f"{file} includes {header}"
        for file, text in SOURCES.items()
        for header in re.findall(r'#\s*include\s*"(.*?)"', text)
        if not re.match(r"(cmt|libcmt|proto|shim|tuner)/\w", header)
    ]
    assert stray == []


@pytest.mark.parametrize("layer", ["libcmt/host", "libcmt/workers"])
def test_a_layer_knows_nothing_of_cuda(layer):
    assert [header for header in reached_from(layer) if header.startswith("cuda")] == []
