import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import tree
from support.cli import COPIES, COPIES_WITH_RPATH, MIB, cmt, started

both_modes = pytest.mark.parametrize("mode", [[], ["--quiet"]], ids=["parent", "quiet"])
SLEEPER = ["sh", "-c", "echo $$; exec sleep 60"]


def python(code):
    return [sys.executable, "-S", "-u", "-c", code]


@both_modes
@pytest.mark.parametrize(
    ("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -signal.SIGTERM)]
)
def test_the_exit_status_is_the_programs(mode, script, status):
    assert cmt("run", *mode, "--", "sh", "-c", script).returncode == status


@both_modes
@pytest.mark.parametrize(("program", "status"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_program_that_cannot_start_gets_one_line(mode, program, status):
    done = cmt("run", *mode, "--", program)
    assert done.returncode == status
    assert done.stderr.startswith(f"cmt: cannot run {program}")
    assert done.stderr.count("\n") == 1


def test_a_program_must_be_named():
    assert cmt("run").returncode == 2


@both_modes
def test_input_output_and_arguments_pass_untouched(mode):
    words = ["a b", "", "--", "--help", "$HOME", "'\"*", "é\n"]
    script = 'cat; printf "[%s]" "$@"'
    done = cmt("run", *mode, "--", "sh", "-c", script, "sh", *words, input="in")
    assert done.stdout == "in" + "".join(f"[{word}]" for word in words)


def test_the_program_inherits_what_it_would_without_cmt():
    def inherit():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for probe in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        done = cmt("run", "--", *probe, preexec_fn=inherit)
        assert done.returncode == 0
        assert done.stdout == tree.run(*probe, preexec_fn=inherit).stdout


def test_quiet_becomes_the_program():
    with started(tree.CMT, "run", "--quiet", "--", "sh", "-c", "echo $$") as run:
        assert int(run.first_line) == run.pid
        assert run.stderr.read() == ""


def test_output_ends_when_the_program_closes_it():
    with started(tree.CMT, "run", "--", "sh", "-c", "echo hello; exec sleep 60 >&-") as run:
        assert run.stdout.read() == ""
        assert run.poll() is None
        run.terminate()
        run.wait(30)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_passed_on(number):
    script = f"trap 'exit 9' {int(number)}; echo ready; while :; do sleep 0.05; done"

    def catchable():
        signal.signal(number, signal.SIG_DFL)

    with started(tree.CMT, "run", "--", "sh", "-c", script, preexec_fn=catchable) as run:
        run.send_signal(number)
        assert run.wait(30) == 9


def test_control_c_arrives_once():
    count = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready")
signal.sigwait([signal.SIGINT])
raise SystemExit(8 if signal.sigtimedwait([signal.SIGINT], 0.3) else 7)
"""
    ours, terminal = pty.openpty()

    def take_terminal():
        os.setsid()
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    with started(tree.CMT, "run", "--", *python(count), preexec_fn=take_terminal) as run:
        os.write(ours, b"\x03")
        assert run.wait(30) == 7
    os.close(ours)
    os.close(terminal)


def test_suspending_stops_both():
    with started(tree.CMT, "run", "--", *SLEEPER, preexec_fn=os.setpgrp) as run:
        run.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
        assert ") T " in Path(f"/proc/{run.first_line}/stat").read_text()
        run.send_signal(signal.SIGCONT)
        run.terminate()
        assert run.wait(30) == -signal.SIGTERM


def test_killing_cmt_kills_the_program_and_a_later_run_clears_up():
    script = "echo $CMT_COUNTERS; exec sleep 600"
    with started(tree.CMT, "run", "--", "sh", "-c", script) as run:
        folder = Path(run.first_line).parent
        os.utime(folder, (0, 0))
        cmt("run", "--", "true")
        assert folder.exists()
        run.kill()
        run.communicate(timeout=30)
    cmt("run", "--", "true")
    assert not folder.exists()


def test_as_process_1_it_reaps_orphans_and_passes_signals_on():
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or tree.run(*unshare, "true").returncode != 0:
        pytest.skip("needs process namespaces")
    script = """orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.05; done
        echo $PPID; sh -c 'kill -TERM 1'; exec sleep 60"""
    done = tree.run(*unshare, tree.CMT, "run", "--", "sh", "-c", script, timeout=30)
    assert (done.stdout, done.returncode) == ("1\n", 128 + signal.SIGTERM)


def test_the_closing_line_sums_all_processes_even_killed_ones():
    script = (
        f'"$0" fork upload:{MIB}:2; "$0" download:{4 * MIB} upload:100 kill; echo $CMT_COUNTERS'
    )
    done = cmt("run", "--simulate", "--", "sh", "-c", script, COPIES)
    last = done.stderr.splitlines()[-1]
    assert last.startswith("cmt: staged 8 MiB in 5 copies, ")
    assert "estimated" in last
    assert last.endswith("; forwarded 100 B (reason: small); 3 processes")
    assert not Path(done.stdout.strip()).parent.exists()


def test_a_named_folder_is_kept_and_earlier_runs_are_not_counted(tmp_path):
    for _ in range(2):
        done = cmt("run", "--simulate", "--counters", tmp_path / "c", "--", COPIES, f"upload:{MIB}")
        assert "staged 1 MiB in 1 copy," in done.stderr
    assert len(list((tmp_path / "c").iterdir())) == 2


def test_a_hint_follows_when_nothing_can_be_pinned():
    env = tree.environment(CMT_PINNED_MIB=0)
    done = cmt("run", "--simulate", "--", COPIES, f"upload:{MIB}", env=env)
    assert "1 MiB found no pinned memory" in done.stderr


def test_preload_catches_a_program_with_an_rpath():
    program = ["--", COPIES_WITH_RPATH, f"upload:{MIB}"]
    assert "bypassed cmt: try --preload" in cmt("run", "--simulate", *program).stderr
    assert "staged 1 MiB" in cmt("run", "--simulate", "--preload", *program).stderr


def test_closed_standard_error_does_not_change_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.call([tree.CMT, "run", "--", "sh", "-c", "exit 5"], stderr=writer) == 5
    os.close(writer)
