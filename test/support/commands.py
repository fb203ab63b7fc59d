"""The commands and flags that `cmt --help` lists."""

import functools
import re

from support import tree


@functools.cache
def help_of(*command):
    return tree.output_of(tree.CMT, *command, "--help")


def subcommands_of(*command):
    section = re.search(r"^Subcommands:\n((?:.+\n)+)", help_of(*command), re.M | re.I)
    return re.findall(r"^  ([a-z-]+)", section[1], re.M) if section else []


def flags_of(*command):
    lines = re.findall(r"^ {2,10}(?:(-[a-z]), *)?(--[a-z-]+)", help_of(*command), re.M)
    return {flag for line in lines for flag in line if flag}


def every_command(*command):
    """`cmt` itself, which is (), and every group and command below it."""
    yield command
    for name in subcommands_of(*command):
        yield from every_command(*command, name)


def split(words):
    """Parts the words after `cmt` into the command, its arguments, and the program after `--`."""
    end = words.index("--") if "--" in words else len(words)
    depth = 0
    while depth < end and words[depth] in subcommands_of(*words[:depth]):
        depth += 1
    return tuple(words[:depth]), words[depth:end], words[end + 1 :]


def mistakes_in(words):
    """What the help does not know, among the words after `cmt`."""
    command, arguments, _ = split(words)
    flags = [word.split("=")[0] for word in arguments if re.match(r"--?[a-z]", word)]
    unknown = [flag for flag in flags if flag not in flags_of(*command)]
    if subcommands_of(*command) and arguments and re.fullmatch(r"[a-z][a-z-]*", arguments[0]):
        unknown.append(arguments[0])
    return unknown
