"""Spin visits every state of each model, and finds each fault that a FAULT_ switch plants in it."""

import re
import shutil
from pathlib import Path

import pytest
from support import tree

MODELS = Path(__file__).parent
WRONG = "assertion violated"
STUCK = "invalid end state"

FAULTS = {
    "slots": {
        "FREE_UNDER_DMA": WRONG,
        "REFILL_WHEN_SENT": WRONG,
        "RECLAIM_WITHOUT_OWNING": WRONG,
        "FORGET_UNFINISHED": WRONG,
        "LAY_AFTER_SENDING": WRONG,
        "FREE_WITHOUT_AN_EVENT": WRONG,
    },
    "lap": {
        "LENGTHEN_AFTER_WRAPPING": WRONG,
        "WRAP_WHILE_IT_MAY_GROW": WRONG,
        "SHAPE_IN_TWO_WORDS": WRONG,
        "OUTGROW_THE_RING": WRONG,
    },
    "jobs": {
        "LOOK_BEFORE_PARKING": STUCK,
        "SLEEP_WITHOUT_COMPARING": STUCK,
        "PARK_WHEN_STOPPED": STUCK,
        "CLAIM_IN_TWO_STEPS": WRONG,
        "END_WITHOUT_WAITING": WRONG,
    },
    "handout": {
        "CLAIM_IN_TWO_STEPS": WRONG,
        "SHARE_THE_HANDOUT": WRONG,
        "CLAIM_FOR_AN_OLD_JOB": WRONG,
        "OFFER_BEFORE_THE_TASK": WRONG,
        "END_WITHOUT_WITHDRAWING": STUCK,
        "END_WITHOUT_WAITING": WRONG,
    },
    "cue": {
        "GIVE_WITHOUT_COMPARING": WRONG,
        "LEAVE_WITHOUT_CALLING_OFF": WRONG,
        "WAIT_FOR_EVER": STUCK,
        "SHIFT_EVERY_TURN": WRONG,
        "COUNT_PART_OF_A_ROUND": WRONG,
        "COUNT_WITHOUT_THE_CUE": WRONG,
    },
    "gate": {
        "LOOK_BEFORE_NAMING_THE_STREAM": WRONG,
        "PEEK_BEFORE_CLOSING": WRONG,
        "IGNORE_TEARDOWN": STUCK,
        "WAIT_FOR_THE_DRIVER": STUCK,
    },
}

pytestmark = pytest.mark.skipif(not shutil.which("spin"), reason="needs Spin")


def verify(folder, model, switches, *search):
    """What the verifier that Spin makes of the model reports."""
    for command in (
        ["spin", *(f"-D{switch}" for switch in switches), "-a", MODELS / f"{model}.pml"],
        ["cc", "-O0", "-w", "-DSAFETY", "-DNOFAIR", "-o", "pan", "pan.c"],
        [folder / "pan", "-n", "-m1000000", *search],
    ):
        result = tree.run(*command, cwd=folder, timeout=300)
        assert result.returncode == 0, result.stdout + result.stderr
    print(result.stdout)
    return result.stdout


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        ("slots", ""),
        ("lap", ""),
        ("jobs", "OWNERS=1 WORKERS=1 JOBS=2 PIECES=3"),
        ("jobs", "OWNERS=1 WORKERS=2 JOBS=1 PIECES=2"),
        ("jobs", "OWNERS=2 WORKERS=1 JOBS=1 PIECES=1"),
        ("jobs", "OWNERS=2 WORKERS=1 JOBS=1 PIECES=1 SECOND=1"),
        ("handout", ""),
        ("cue", ""),
        ("gate", ""),
    ],
)
def test_no_state_is_wrong_or_stuck(tmp_path, model, sizes):
    report = verify(tmp_path, model, sizes.split())
    assert "errors: 0" in report
    assert "Search not completed" not in report
    assert "max search depth too small" not in report


@pytest.mark.parametrize(
    ("model", "fault"), [(model, fault) for model in FAULTS for fault in FAULTS[model]]
)
def test_fault_is_found(tmp_path, model, fault):
    symptom = FAULTS[model][fault]
    only_that = "-E" if symptom == WRONG else "-A"
    report = verify(tmp_path, model, [f"FAULT_{fault}"], only_that)
    assert f"pan:1: {symptom}" in report


@pytest.mark.parametrize("model", FAULTS)
def test_every_switch_is_tried(model):
    switches = re.findall(r"\bFAULT_(\w+)", (MODELS / f"{model}.pml").read_text())
    assert set(switches) == set(FAULTS[model])
