"""What a forwarded call runs on its way to the driver, instruction by instruction."""

import re
from pathlib import Path

import pytest
from shim_support import HOOKED
from support import tree

LINE = 64
PAGE = 4096
LINEAR_COPIES = [name for name in HOOKED if re.match("cuMemcpy(?![23]D)", name)]


class Steps:
    def __init__(self, name):
        env = tree.environment(shim=True, simulated=True)
        output = tree.output_of(tree.PROGRAMS / "step-through", name, env=env)
        rows = (line.split(maxsplit=2) for line in output.splitlines())
        self.steps = [(what, int(address), Path(library)) for what, address, library in rows]

    def addresses(self, what, library):
        return [step[1] for step in self.steps if (step[0], step[2]) == (what, library)]

    def lines(self, what, library):
        return {address // LINE for address in self.addresses(what, library)}


def test_a_call_that_is_not_hooked_costs_one_jump():
    steps = Steps("cuCtxSynchronize")
    assert len(steps.addresses("run", tree.SHIM)) == 3  # endbr64, mov and jmp.
    assert steps.addresses("run", tree.LIBCMT) == []
    assert steps.addresses("run", tree.SIM) != []


@pytest.mark.parametrize("name", LINEAR_COPIES)
def test_a_small_copy_runs_one_page_of_our_code_and_prefetches_the_drivers(name):
    steps = Steps(name)
    assert len({address // PAGE for address in steps.addresses("run", tree.SHIM)}) == 1
    assert steps.addresses("run", tree.LIBCMT) == []
    # A trail that has learnt nothing holds one line.
    assert len(steps.lines("prefetch", tree.SIM) & steps.lines("run", tree.SIM)) > 1
