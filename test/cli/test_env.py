import shutil

import pytest
from support import tree
from support.cli import COPIES, MIB, cmt, cmt_json


def after_env(program, flags, script, *words, **options):
    return tree.run(
        "sh", "-c", f'eval "$("$0" env {flags})" && {script}', program, *words, **options
    )


def moved_to(prefix):
    shutil.copytree(tree.SHIM_DIR, prefix / "lib/cmt", symlinks=True)
    (prefix / "bin").mkdir()
    return shutil.copy(tree.CMT, prefix / "bin")


@pytest.mark.parametrize(("before", "after"), [("", ""), ("/a b:/c", ":/a b:/c")])
def test_the_shim_goes_first_and_no_entry_is_empty(before, after):
    env = tree.environment(LD_LIBRARY_PATH=before)
    done = after_env(tree.CMT, "", 'echo "$LD_LIBRARY_PATH"', env=env)
    assert done.stdout == f"{tree.SHIM_DIR}{after}\n"


def test_it_sets_what_run_sets(tmp_path):
    flags = "--simulate --preload --disable --profile . --counters c"
    show = "env | grep -E '^(CMT|LD)_' | sort"
    by_env = after_env(tree.CMT, flags, show, cwd=tmp_path).stdout
    assert by_env == cmt("run", *flags.split(), "--", "sh", "-c", show, cwd=tmp_path).stdout
    assert f"CMT_COUNTERS={tmp_path}/c\n" in by_env
    assert "CMT_DISABLE=1\n" in by_env


def test_an_odd_install_path_works_with_env_and_run(tmp_path):
    program = moved_to(tmp_path / 'it\'s a $dir `x` "é"')
    upload = f"upload:{MIB}"
    flags = "--simulate --preload --counters c"
    after_env(program, flags, '"$@"', COPIES, upload, cwd=tmp_path)
    assert cmt_json("counters", tmp_path / "c")["total"]["staged_bytes"] == MIB
    (tmp_path / "link").symlink_to(program)
    assert (
        "staged 1 MiB"
        in tree.run(tmp_path / "link", "run", "--simulate", "--", COPIES, upload).stderr
    )


def test_a_path_that_the_loader_cannot_search_is_refused(tmp_path):
    done = tree.run(moved_to(tmp_path / "a:b"), "env")
    assert (done.returncode, done.stdout) == (2, "")
    assert "without ':'" in done.stderr


@pytest.mark.parametrize("flag", ["--profile", "--counters"])
def test_a_missing_path_prints_nothing_to_evaluate(flag):
    done = cmt("env", flag, "/no/such/path")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{flag} /no/such/path" in done.stderr
