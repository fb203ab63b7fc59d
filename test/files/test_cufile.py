"""The choice of a route, and the cuFile route on a simulated libcufile."""

import importlib.util
from pathlib import Path

import cufile_cases as cases
import pytest
import staged_cases
from library_rig import LIBRARIES, SIM_CUFILE, Route, has_disk, in_process

EXT4, NFS, TMPFS = 0xEF53, 0x6969, 0x01021994
NFS_BIT = 1 << 2
SET_UP = '{\n  "properties": {\n    // A comment\n    "use_pci_p2pdma" : true\n  }\n}\n'


@pytest.fixture
def run(tmp_path):
    """Runs a case on a machine that seems to have GPUDirect Storage."""
    if not SIM_CUFILE.exists():
        pytest.skip("built without cufile.h")
    if not has_disk(tmp_path):
        pytest.skip("needs a temporary folder on a disk")

    def run_case(case, *arguments, configuration=SET_UP, **options):
        path = tmp_path / "cufile.json"
        path.write_text(configuration)
        defaults = {
            "libraries": [LIBRARIES],
            "CMT_LOG": "info",
            "CUFILE_ENV_PATH_JSON": path,
            "CUFILE_FORCE_COMPAT_MODE": "false",
            "FAULT_FILE_SYSTEM": EXT4,
        }
        return in_process(tmp_path, case, *arguments, **defaults | options)

    return run_case


def test_a_direct_path_is_taken(run):
    run(cases.direct_path, Route.AUTO)
    run(cases.direct_path, Route.AUTO, FAULT_FILE_SYSTEM=NFS, SIM_CUFILE_STORAGE=NFS_BIT)


def test_either_route_can_be_forced(run):
    run(cases.direct_path, Route.CUFILE, configuration="{}")
    run(cases.never_loaded, Route.STAGED)


@pytest.mark.skipif(Path("/proc/driver/nvidia-fs").exists(), reason="nvidia-fs is loaded")
@pytest.mark.parametrize("text", ['"use_pci_p2pdma": false', '// "use_pci_p2pdma": true'])
def test_libcufile_is_not_loaded_in_vain(run, text):
    assert "not set up" in run(cases.never_loaded, Route.AUTO, configuration=f"{{\n{text}\n}}")


@pytest.mark.parametrize(
    ("why", "variables"),
    [
        ("refused to start", {"SIM_CUFILE_REFUSE": "start"}),
        ("refused the file", {"SIM_CUFILE_REFUSE": "register"}),
        ("only its compatibility mode", {"SIM_CUFILE_STORAGE": 0}),
        ("only its compatibility mode", {"SIM_CUFILE_STORAGE": NFS_BIT}),
        ("only its compatibility mode", {"FAULT_FILE_SYSTEM": TMPFS}),
        ("force its compatibility mode", {"CUFILE_FORCE_COMPAT_MODE": "true"}),
        ("O_DIRECT", {"FAULT_DIRECT": "open"}),
    ],
)
def test_a_refusal_falls_back_unless_forced(run, why, variables):
    assert why in run(cases.refused, why, **variables)


def test_a_library_that_does_not_load_falls_back(run, tmp_path):
    (tmp_path / SIM_CUFILE.name).write_bytes(b"")  # It hides any that is installed.
    run(cases.refused, "cannot load", libraries=[tmp_path])


def test_a_refused_copy_falls_back(run):
    run(cases.refused_in_mid_copy, SIM_CUFILE_REFUSE="copy")


def test_order_and_errors_are_as_on_the_staged_route(run):
    run(staged_cases.stream_order, Route.CUFILE)
    run(staged_cases.bad_ranges)
    run(staged_cases.cut_short, False)
    run(staged_cases.failing_disk, False)


@pytest.mark.gpu
def test_the_real_libcufile(run):
    wheels = importlib.util.find_spec("nvidia")
    roots = [*(wheels.submodule_search_locations if wheels else []), "/usr/local"]
    found = [path for root in roots for path in Path(root).glob("*/lib*/libcufile.so.0")]
    if not found:
        pytest.skip("needs libcufile")
    print(run(cases.real_library, simulated=False, libraries=[found[0].parent]))
