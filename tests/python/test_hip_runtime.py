"""The HIP back end beside a mock runtime that the program has loaded, as PyTorch's ROCm wheels do."""

import subprocess
import sys
from pathlib import Path

import pytest
from tensorsort import _native

pytestmark = pytest.mark.skipif(
    not Path(_native.__file__).with_name("libtensorsort_hip.so").exists(), reason="built without HIP"
)

MOCK = r"""
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <cstdio>

hipError_t hipGetDeviceCount(int* count) { return *count = 1, hipSuccess; }
hipError_t hipRuntimeGetVersion(int* version) {
  return *version = HIP_VERSION + NEWER * 10000000, hipSuccess;
}
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  return *properties = {"mock"}, hipSuccess;
}
hipError_t hipGetDevice(int* device) { return *device = 0, hipSuccess; }
hipError_t hipGetLastError() { return hipSuccess; }
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode*) { return hipSuccess; }
hipError_t hipMemPoolCreate(hipMemPool_t*, const hipMemPoolProps*) { return hipSuccess; }
hipError_t hipMemPoolSetAttribute(hipMemPool_t, hipMemPoolAttr, void* bytes) {
  std::printf("threshold %llu\n", *static_cast<unsigned long long*>(bytes));
  return hipSuccess;
}
hipError_t hipMallocFromPoolAsync(void**, size_t, hipMemPool_t, hipStream_t) { return hipErrorOutOfMemory; }
"""

PROGRAM = """
import ctypes, sys, tensorsort as ts
ctypes.CDLL(sys.argv[1])
try:
    ts.sort([2, 1], backend="hip")
except (MemoryError, RuntimeError) as error:
    print(type(error).__name__, error)
"""


def run_beside_mock(directory, newer):
    library = directory / "libamdhip64.so"
    flags = ["-shared", "-fPIC", "-w", "-D__HIP_PLATFORM_AMD__", f"-DNEWER={newer}", "-I/opt/rocm/include"]
    subprocess.run(["c++", *flags, "-xc++", "-", "-o", library], input=MOCK, text=True, check=True)
    return subprocess.run(
        [sys.executable, "-c", PROGRAM, library], capture_output=True, text=True, check=True
    ).stdout


def test_the_loaded_runtime_is_used_and_its_pool_releases_nothing(tmp_path):
    output = run_beside_mock(tmp_path, newer=0)
    assert "MemoryError sort: HIP could not allocate" in output
    assert f"threshold {2**64 - 1}" in output


def test_a_runtime_of_another_major_version_is_refused(tmp_path):
    assert "build it with the same major version" in run_beside_mock(tmp_path, newer=1)
