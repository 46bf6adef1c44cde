"""`cuda` on mocks of NVIDIA's driver and of NVRTC: which one it takes, and what it waits for."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import planish
from support import run_python

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "metal" in planish.devices(), reason="this build has no cuda"
)

DRIVERS = Path(__file__).parents[2] / "csrc/drivers/cuda"

DRIVER = """
#include <cstdio>
#include <cstdlib>
static int setting(const char* name) { return atoi(getenv(name)); }
extern "C" {
int cuDriverGetVersion(int* version) { *version = 1000 * setting("DRIVER"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int) {
  *value = which == 75 ? setting("GPU") / 10 : setting("GPU") % 10;
  return 0;
}
int cuMemAlloc_v2(void** address, size_t bytes) { *address = malloc(bytes); return 0; }
int cuMemAllocHost_v2(void** address, size_t bytes) { *address = malloc(bytes); return 0; }

static int say(const char* what, long stream = 0) {
  return dprintf(1, "%s %ld, ", what, stream) < 0;
}
int cuEventRecord(void*, long stream) { return say("record", stream); }
int cuStreamWaitEvent(long stream) { return say("hold", stream); }
int cuCtxRecordEvent() { return setting("OLD") ? 801 : say("record", -1); }
int cuCtxWaitEvent() { return setting("OLD") ? 801 : say("hold", -1); }
int cuEventQuery() { return say("host waits"); }
int cuStreamSynchronize() { return say("host waits"); }
int cuCtxSynchronize() { return say("host waits", -1); }
"""

# It fails to compile, with its own name as the reason.
NVRTC = """
extern "C" {{
int nvrtcVersion(int* major, int* minor) {{ *major = {major}; *minor = {minor}; return 0; }}
int nvrtcGetNumSupportedArchs(int* count) {{ *count = 2; return 0; }}
int nvrtcGetSupportedArchs(int* list) {{ list[0] = {oldest}; list[1] = 90; return 0; }}
int nvrtcCreateProgram() {{ return 1; }}
const char* nvrtcGetErrorString(int) {{ return "chose {major}.{minor}"; }}
"""
WHEELS = {"12.1": ("cuda_nvrtc", 50), "12.8": ("cuda_nvrtc", 50), "13.0": ("cu13", 75)}


def build_mock(library, source, caller):
    """Each function that `caller` looks up, and `source` lacks, succeeds and does nothing."""
    names = set(re.findall(r'library\["(\w+)"\]', (DRIVERS / caller).read_text()))
    source += "".join(f"int {name}() {{ return 0; }}" for name in names if name + "(" not in source)
    library.parent.mkdir(parents=True)
    command = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-xc++", "-", "-o", library]
    subprocess.run(command, input=source + "}", text=True, check=True)


@pytest.fixture(scope="module")
def mocks(tmp_path_factory):
    root = tmp_path_factory.mktemp("cuda")
    build_mock(root / "system/libcuda.so.1", DRIVER, "api.h")
    for version, (folder, oldest) in WHEELS.items():
        major, minor = version.split(".")
        name = f"libnvrtc.so.{major}"
        source = NVRTC.format(major=major, minor=minor, oldest=oldest)
        build_mock(root / version / "nvidia" / folder / "lib" / name, source, "nvrtc.cpp")
        (root / "system" / name).touch()  # which hides one that the system has
    return root


def run_on_mocks(mocks, source, driver=13, architecture=90, installed=("13.0",)):
    """Imports planish with only the `installed` wheels in sight, and runs `source`."""
    start = f"""
        import importlib.util, os, ml_dtypes, numpy as np
        spec = importlib.util.find_spec("planish")
        sys.path = [folder for folder in sys.path if not os.path.exists(folder + "/nvidia")]
        sys.path += {[str(mocks / version) for version in installed]}
        planish = sys.modules["planish"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(planish)
    """
    env = os.environ | {"DRIVER": str(driver), "GPU": str(architecture), "PLANISH_NVRTC": ""}
    env |= {"CUDA_HOME": str(mocks), "PLANISH_CACHE_DIR": str(mocks / "cache")}
    libraries = [str(mocks / "system"), *filter(None, [env.get("LD_LIBRARY_PATH")])]
    return run_python(start + source, env | {"LD_LIBRARY_PATH": ":".join(libraries)})


@pytest.mark.parametrize(
    ("driver", "architecture", "installed", "outcome"),
    [
        (13, 90, ["12.8", "13.0"], "listed: .*chose 13.0"),
        (12, 90, ["13.0", "12.8"], "listed: .*chose 12.8"),
        (12, 90, ["12.1", "12.8"], "listed: .*chose 12.8"),
        (13, 70, ["13.0", "12.8"], "listed: .*chose 12.8"),
        (13, 90, [], r"absent: .*planish\[cuda\]"),
        (12, 90, ["13.0"], r"absent: .*planish\[cuda12\]"),
        (12, 90, ["12.1"], r"absent: .*12.3 or later.* is NVRTC 12.1.*planish\[cuda12\]"),
        (13, 70, ["13.0"], r"absent: .*cannot compile for .* 7.0.*planish\[cuda12\]"),
        (12, 61, ["12.8"], "absent: .*7.0 or more.* 6.1"),
        (11, 80, ["12.8"], "absent: .*driver for CUDA 12 or later"),
    ],
)
def test_cuda_is_listed_only_with_an_nvrtc_that_serves(
    mocks, driver, architecture, installed, outcome
):
    source = """
        try:
            planish.cast(np.ones(4, np.float32), "float16", device="cuda")
        except planish.DeviceError as error:
            print("listed:" if "cuda" in planish.devices() else "absent:", error)
    """
    assert re.search(outcome, run_on_mocks(mocks, source, driver, architecture, installed))


@pytest.mark.parametrize(
    ("is_old", "release", "taken_back"),
    [
        (False, "record 0, hold -1,", "record -1, hold 0,"),
        (True, "record 0, host waits 0,", "host waits -1, record 0, hold 0,"),
    ],
)
def test_sharing_orders_streams_and_waits_only_with_an_old_driver(
    mocks, is_old, release, taken_back
):
    source = f"""
        os.environ["OLD"] = "{is_old:d}"
        array = planish.asarray(np.ones(4, np.float32), "cuda")
        class Tensor:
            __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__
        os.write(1, b"|")
        planish.asarray(Tensor())
        os.write(1, b"|")
        capsule = array.__dlpack__(stream=77)
        os.write(1, b"|")
        del capsule
        os.write(1, b"|")
    """
    steps = [step.strip() for step in run_on_mocks(mocks, source).split("|")]
    assert steps[1:4] == [release, "record 0, hold 77,", taken_back]
