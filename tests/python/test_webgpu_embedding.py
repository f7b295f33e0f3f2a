"""WebGPU on a device that is not ours: the wgpu package's, and Chromium's."""

import ctypes as c
import json
import shutil

import c_abi as abi
import numpy as np
import pytest
import tensorsort as ts
from browser import visit
from conftest import require_shaders
from numpy.testing import assert_array_equal

X = np.random.default_rng(0).integers(-500, 500, (3, 9000)).astype(np.float32)


@pytest.fixture(scope="module")
def gpu():
    require_shaders("webgpu" in ts.backends(), "no WebGPU device")
    import wgpu

    defaults = {"max-compute-workgroup-storage-size": 16384, "max-compute-invocations-per-workgroup": 256}
    return wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=defaults)


def storage(gpu, data):
    return gpu.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC")


def sort_in_place(gpu, device, handle_of, stream):
    """Returns the buffers: the values, the indices and the workspace."""
    arrays = [X, np.zeros(X.shape, np.int64)]
    buffers = [storage(gpu, array) for array in arrays]

    def address(number):
        return abi.import_buffer(device, handle_of(number, buffers[number]), buffers[number].size)

    x, indices = (abi.tensor(device, address(number), array) for number, array in enumerate(arrays))
    needed = abi.size()
    abi.call("ts_sort_with_indices", x, x, indices, None, abi.context(workspace_query=c.pointer(needed)))
    buffers.append(storage(gpu, bytes(needed.value)))
    context = abi.context(stream=stream, workspace=address(2), workspace_bytes=needed)
    abi.call("ts_sort_with_indices", x, x, indices, None, context)
    return buffers


def assert_sorted(gpu, values, indices):
    assert_array_equal(np.frombuffer(gpu.queue.read_buffer(values), np.float32), np.sort(X).ravel())
    assert_array_equal(
        np.frombuffer(gpu.queue.read_buffer(indices), np.int64), np.argsort(X, kind="stable").ravel()
    )


@pytest.mark.parametrize("specialized", [False, True])
def test_a_plan_replays_without_our_drivers(gpu, specialized):
    device, plan = abi.attach(), abi.pointer()
    abi.call("ts_plan_create", c.byref(plan))
    buffers = sort_in_place(gpu, device, lambda number, _: number + 1, plan)

    kinds = enumerate(["storage"] * 5 + ["uniform"])
    group_layout = gpu.create_bind_group_layout(
        entries=[
            {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}} for number, kind in kinds
        ]
    )
    layout = gpu.create_pipeline_layout(bind_group_layouts=[group_layout])
    encoder = gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    for dispatch in abi.dispatches(plan):
        module = gpu.create_shader_module(code=c.string_at(dispatch.code, dispatch.code_bytes).decode())
        known = {
            str(number): word for number, word in enumerate(dispatch.specialization) if word and specialized
        }
        stage = {"module": module, "entry_point": "run", "constants": known}
        resources = [
            {"buffer": buffers[b.buffer - 1], "offset": b.offset, "size": b.bytes}
            if b.buffer
            else {"buffer": storage(gpu, bytes(4))}
            for b in dispatch.bindings
        ]
        resources.append(
            {"buffer": gpu.create_buffer_with_data(data=bytes(dispatch.constants), usage="UNIFORM")}
        )
        entries = [{"binding": number, "resource": resource} for number, resource in enumerate(resources)]
        compute.set_pipeline(gpu.create_compute_pipeline(layout=layout, compute=stage))
        compute.set_bind_group(0, gpu.create_bind_group(layout=group_layout, entries=entries))
        compute.dispatch_workgroups(dispatch.workgroups)
    compute.end()
    gpu.queue.submit([encoder.finish()])
    abi.library.ts_plan_destroy(plan)
    abi.call("ts_detach", device)
    assert_sorted(gpu, *buffers[:2])


def test_every_kernel_takes_both_specialization_words(gpu):
    kernels = abi.kernels(abi.WEBGPU)
    assert len(kernels) > 50
    assert {(code.count(b"@id(0)"), code.count(b"@id(1)")) for code in kernels.values()} == {(1, 1)}


def handle(owner):
    from wgpu.backends.wgpu_native._ffi import ffi

    return int(ffi.cast("uintptr_t", owner._internal))


def test_recording_into_the_callers_open_pass(gpu):
    """The caller's own kernel follows in the same pass, and must see the sorted values."""
    device, encoder = abi.attach(handle(gpu), abi.COMPUTE_PASS), gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    values, indices, _ = sort_in_place(gpu, device, lambda _, buffer: handle(buffer), handle(compute))
    code = """@group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> least: f32;
    @compute @workgroup_size(1) fn run() { least = x[0]; }"""
    stage = {"module": gpu.create_shader_module(code=code), "entry_point": "run"}
    pipeline, least = gpu.create_compute_pipeline(layout="auto", compute=stage), storage(gpu, bytes(4))
    entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate([values, least])]
    compute.set_pipeline(pipeline)
    compute.set_bind_group(
        0, gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    )
    compute.dispatch_workgroups(1)
    compute.end()
    gpu.queue.submit([encoder.finish()])
    assert_sorted(gpu, values, indices)
    assert np.frombuffer(gpu.queue.read_buffer(least), np.float32)[0] == X[0].min() != X[0, 0]
    abi.call("ts_detach", device)


def test_recording_into_the_callers_encoder(gpu):
    device, encoder = abi.attach(handle(gpu)), gpu.create_command_encoder()
    buffers = sort_in_place(gpu, device, lambda _, buffer: handle(buffer), handle(encoder))
    assert_array_equal(np.frombuffer(gpu.queue.read_buffer(buffers[0]), np.float32), X.ravel())
    gpu.queue.submit([encoder.finish()])
    assert_sorted(gpu, *buffers[:2])
    abi.call("ts_detach", device)


PAGE = b"""<script type="module">
const errors = {};
try {
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice({requiredFeatures: ["subgroups"]});
  for (const [name, code] of Object.entries(await (await fetch("/kernels")).json())) {
    const info = await device.createShaderModule({code}).getCompilationInfo();
    errors[name] = info.messages.filter(m => m.type == "error").map(m => `${m.lineNum}: ${m.message}`);
  }
} catch (error) {
  errors.page = [String(error)];
}
await fetch("/errors", {method: "POST", body: JSON.stringify(errors)});
</script>"""

# A barrier that not all threads reach: the kind of error that only this compiler finds.
BROKEN = """@compute @workgroup_size(8)
fn run(@builtin(local_invocation_index) i: u32) { if i > 2 { workgroupBarrier(); } }"""


def test_chromium_compiles_every_kernel(tmp_path):
    require_shaders(shutil.which("chromium"), "no chromium")
    require_shaders(
        abi.library.ts_kernel(abi.WEBGPU, abi.size(), c.byref(c.c_char_p()), None, None) == 0,
        "no WGSL in this build",
    )
    kernels = {name: code.decode() for name, code in abi.kernels(abi.WEBGPU).items()}
    (tmp_path / "kernels").write_text(json.dumps(kernels | {"broken": BROKEN}))
    (tmp_path / "index.html").write_bytes(PAGE)
    errors, _ = visit(tmp_path, "")
    assert "uniform control flow" in str(errors.pop("broken", errors))
    assert len(kernels) > 50
    assert errors == {name: [] for name in kernels}
