"""Usage: tidy.py BUILD JOBS FILE...

Runs clang-tidy on the given sources, and on the sources that include a given header.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The commands are GCC's, and its warnings are the build's business.
CLANG_TIDY = ["clang-tidy", "--quiet", "--extra-arg=-w", "--extra-arg=-Wno-error"]
INCLUDE_FOLDERS = [".", "include"]


def is_affected(source: Path, files: set[Path]) -> bool:
    names = re.findall(r'^#include ["<](.+?)[">]', source.read_text(), re.MULTILINE)
    headers = {Path(folder, name).resolve() for folder in INCLUDE_FOLDERS for name in names}
    return source in files or not headers.isdisjoint(files)


def select_commands(build: Path, files: set[Path]) -> dict[Path, object]:
    """One command a source: clang-tidy would check it again for each target that has it."""
    commands: dict[Path, object] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        source = (build / command["file"]).resolve()
        if build not in source.parents and source.suffix != ".S" and is_affected(source, files):
            commands.setdefault(source, command)
    return commands


def passes(source: Path, command: object) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps([command]))
        result = subprocess.run(
            [*CLANG_TIDY, "-p", folder, str(source)], capture_output=True, text=True, check=False
        )
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main(build: str, jobs: str, *files: str) -> int:
    commands = select_commands(Path(build).resolve(), {Path(file).resolve() for file in files})
    with ThreadPoolExecutor(int(jobs)) as pool:
        verdicts = list(pool.map(passes, commands, commands.values()))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
