"""Running cmt, and a program that copies."""

import contextlib
import json
import os
import subprocess

from support import tree

MIB = 1 << 20

# copies.cc lists the steps that these take as arguments.
COPIES = tree.PROGRAMS / "copies"
COPIES_WITH_RPATH = tree.PROGRAMS / "copies-with-rpath"


def cmt(*words, **options):
    return tree.run(tree.CMT, *words, **options)


def cmt_json(*words, **options):
    done = cmt(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def under_shim(**variables):
    """On the simulated driver, and by the built-in table to the letter."""
    return tree.environment(
        shim=True, simulated=True, CMT_ADAPT=0, XDG_CACHE_HOME=os.devnull, **variables
    )


@contextlib.contextmanager
def started(*command, env=None, **options):
    """Gives the process once it has printed a line, and kills it afterwards."""
    with subprocess.Popen(
        [str(word) for word in command],
        env=tree.environment() if env is None else env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    ) as process:
        try:
            process.first_line = process.stdout.readline().strip()
            assert process.first_line, process.stderr.read()
            yield process
        finally:
            process.kill()
