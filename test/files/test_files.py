"""The C API on the staged route."""

import re
from pathlib import Path

import pytest
import staged_cases as cases
from library_rig import has_disk, in_process

DRIVERS = pytest.mark.parametrize(
    "simulated",
    [pytest.param(True, id="sim"), pytest.param(False, id="real", marks=pytest.mark.gpu)],
)
SOURCES = pytest.mark.parametrize("cached", [True, False], ids=["cache", "disk"])


def need_disk(folder):
    if not has_disk(folder):
        pytest.skip("needs a temporary folder on a disk")


@DRIVERS
@SOURCES
@pytest.mark.parametrize("case", [cases.any_range, cases.cut_short, cases.failing_disk])
def test_from_either_source(tmp_path, case, cached, simulated):
    if not cached:
        need_disk(tmp_path)
    in_process(tmp_path, case, cached, simulated=simulated)


@DRIVERS
@pytest.mark.parametrize(
    "case",
    [
        cases.extends_the_file,
        cases.many_threads,
        cases.stream_order,
        cases.memory_copies,
        cases.bad_ranges,
        cases.bad_descriptors,
        cases.no_context_or_a_capture,
        cases.size_limit,
        cases.steady_memory,
    ],
)
def test_case(tmp_path, case, simulated):
    in_process(tmp_path, case, simulated=simulated, CMT_ADAPT=0)


def test_the_descriptor_is_left_alone(tmp_path):
    need_disk(tmp_path)
    in_process(tmp_path, cases.leaves_the_descriptor_alone)


def test_a_driver_failure_is_reported(tmp_path):
    in_process(tmp_path, cases.driver_failure)


@pytest.mark.parametrize("refused_by", ["open", "io"])
def test_a_file_system_without_o_direct_uses_the_cache(tmp_path, refused_by):
    in_process(tmp_path, cases.without_direct, FAULT_DIRECT=refused_by)


def test_the_cache_is_seen_when_mincore_hides_it(tmp_path):
    in_process(tmp_path, cases.one_read_from_the_cache, FAULT_MINCORE=1)


@DRIVERS
def test_a_short_read_takes_the_demoting_plan_if_the_cpu_can(tmp_path, simulated):
    can_demote = {"avx512f", "cldemote"} <= set(Path("/proc/cpuinfo").read_text().split())
    log = in_process(tmp_path, cases.one_read_from_the_cache, simulated=simulated, CMT_LOG="debug")
    loops = re.findall(rf"upload of {cases.SIZE} bytes: \d+ threads, (\w+)", log)
    assert loops == ["avx512_demoting" if can_demote else "rep_movsb"]


@pytest.mark.parametrize(
    "variables",
    [
        {"CMT_PINNED_MIB": 0},
        {"CMT_DISABLE": 1},
        {"CMT_SIM_FAIL": "cuMemHostRegister_v2:801"},
        {"CMT_SIM_ATTRIBUTES": "100=1"},
    ],
    ids=lambda variables: next(iter(variables)),
)
def test_a_copy_without_slots_completes(tmp_path, variables):
    in_process(tmp_path, cases.without_slots, **variables)
