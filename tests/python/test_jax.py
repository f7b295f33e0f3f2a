import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import tensorsort as ts
from tensorsort._dtypes import KEYS

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
import tensorsort.jax as tsj  # noqa: E402
from tensorsort._libraries.jax import enable_x64  # noqa: E402

CALLS = {
    "sort": (partial(tsj.sort, axis=0, descending=True), partial(jnp.sort, axis=0, descending=True)),
    "flat sort": (partial(tsj.sort, axis=None), partial(jnp.sort, axis=None)),
    "argsort": (partial(tsj.argsort, axis=-2), partial(jnp.argsort, axis=-2)),
    "top_k": (partial(tsj.top_k, k=3), lambda x: tuple(jax.lax.top_k(x, 3))),
}
each_call = pytest.mark.parametrize(("ours", "theirs"), CALLS.values(), ids=CALLS)


@pytest.fixture(params=["cpu", "cuda"], autouse=True)
def device(request):
    if request.param == "cuda" and not (jax.default_backend() == "gpu" and "cuda" in ts.backends()):
        pytest.skip("no CUDA device")
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


def normal(*shape):
    return jnp.asarray(np.random.default_rng(0).standard_normal(shape, np.float32))


def assert_same(ours, theirs):
    jax.tree.map(partial(np.testing.assert_array_equal, strict=True), ours, theirs)


@each_call
@pytest.mark.parametrize("x64", [False, True])
def test_results_are_jaxs_with_and_without_jit(ours, theirs, x64):
    with enable_x64(x64):
        for x in (normal(6, 40_000).round(1) + 9, normal(0, 5)):
            assert_same(ours(x), theirs(x))
            assert_same(jax.jit(lambda x: ours(x + 1))(x), theirs(x + 1))


@pytest.mark.parametrize("dtype", KEYS)
@pytest.mark.parametrize("nan", ["largest", "last", "total"])
def test_every_type_has_the_librarys_bits(dtype, nan):
    bits = np.random.default_rng(0).integers(2 if dtype == "bool" else 256, size=(3, 4000), dtype=np.uint8)
    x = bits.view(jnp.dtype(dtype))
    with enable_x64(True):
        values = np.asarray(tsj.sort(x, descending=True, nan=nan))
        assert values.tobytes() == ts.sort(x, descending=True, nan=nan).tobytes()
        assert_same(
            tsj.argsort(x, 0, nan=nan, dtype="uint32"), ts.argsort(x, 0, nan=nan, index_dtype="uint32")
        )
        assert_same(tsj.top_k(x, 2, axis=0, nan=nan)[1], ts.topk(x, 2, 0, nan=nan, index_dtype="int32")[1])


@each_call
def test_vmap_is_one_call(ours, theirs):
    def batched(call):
        return jax.jit(jax.vmap(jax.vmap(call, in_axes=2), in_axes=1))

    x = normal(4, 3, 5, 6)
    assert_same(batched(ours)(x), batched(theirs)(x))
    text = batched(ours).lower(x).as_text()
    assert text.count("custom_call @tensorsort") == 1
    assert "while" not in text


@each_call
def test_derivatives(ours, theirs):
    def derivatives(call):
        def loss(x):
            return (jax.tree.leaves(call(x))[0].cumsum() ** 2).sum() * x[0, 0]

        return jax.jit(jax.vmap(jax.grad(loss)))(x), jax.jvp(loss, (x[0],), (x[1],)), jax.hessian(loss)(x[0])

    x = normal(3, 4, 5)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4), derivatives(ours), derivatives(theirs))


def test_integers_inside_a_derivative():
    def loss(x):
        return (x[:2] * tsj.top_k(tsj.sort(x.astype(int)), 2)[0]).sum()

    assert jax.grad(loss)(jnp.array([1.0, 7.0, 3.0])).tolist() == [7, 3, 0]


def test_no_axes_and_no_results():
    assert_same(tsj.sort(jnp.float32(3)), np.float32(3))
    assert_same(tsj.argsort(jnp.float32(3)), np.int32(0))
    assert_same(tsj.top_k(normal(2, 3), 0), tuple(jax.lax.top_k(normal(2, 3), 0)))


def test_top_k_takes_is_stable():
    for is_stable in (False, True):
        assert tsj.top_k(jnp.ones(40), 3, is_stable=is_stable)[1].tolist() == [0, 1, 2]


@each_call
def test_export_with_symbolic_shapes(ours, theirs):
    def with_gradient(call, x):
        return call(x), jax.grad(lambda x: (jax.tree.leaves(call(x))[0][1] * x[0, 0]).sum())(x)

    shape = jax.export.symbolic_shape("rows, columns", constraints=["rows >= 2", "columns >= 3"])
    exported = export(partial(with_gradient, ours), shape)
    for x in (normal(2, 3).round(), normal(5, 70).round() + 9):
        assert_same(exported.call(x), with_gradient(theirs, x))


def test_export_with_a_symbolic_k():
    n, k = jax.export.symbolic_shape("n, k")
    exported = export(lambda x, like: tsj.top_k(x, like.shape[0]), [n], [k])
    assert_same(exported.call(normal(9), normal(4)), tuple(jax.lax.top_k(normal(9), 4)))
    with pytest.raises(Exception, match="k is 10 but the axis has 9"):
        jax.block_until_ready(exported.call(normal(9), normal(10)))


def export(function, *shapes):
    arguments = [jax.ShapeDtypeStruct(shape, "float32") for shape in shapes]
    return jax.export.export(
        jax.jit(function),
        platforms=["cpu" if normal(1).device.platform == "cpu" else "cuda"],
        disabled_checks=[jax.export.DisabledSafetyCheck.custom_call("tensorsort")],
    )(*arguments)


@pytest.mark.parametrize(
    "numbers",
    [[2**40, 2**32 + 1, 5], [2**63 + 2, 2**63 + 1, 2**63], [1 + 2e-12, 1 + 1e-12, 1.0], [1e301, 1e300, 0]],
)
@pytest.mark.parametrize("kind", ["list", "numpy", "jax"])
def test_numbers_that_need_64_bits_are_never_narrowed(numbers, kind):
    with enable_x64(True):
        x = {"list": list, "numpy": np.array, "jax": lambda x: jnp.asarray(np.array(x))}[kind](numbers)
    assert_same(tsj.argsort(x), np.int32([2, 1, 0]))
    assert_same(jax.jit(lambda: tsj.argsort(x))(), np.int32([2, 1, 0]))
    if isinstance(numbers[0], float):
        assert tsj.sort(x).tolist() == tsj.sort(x, None).tolist() == numbers[::-1]
        assert [array.tolist() for array in tsj.top_k(x, 2)] == [numbers[:2], [0, 1]]
        assert tsj.sort(numbers[0]).tolist() == numbers[0]
    else:
        for call in (tsj.sort, partial(tsj.top_k, k=2)):
            with pytest.raises(ValueError, match="holds integers that need 64 bits; enable x64"):
                call(x)


def test_numbers_that_fit_32_bits_get_jaxs_types():
    for x in (np.array([3, 1, 2]), np.array([0.5, np.nan, -1])):
        assert_same(tsj.sort(x), jnp.sort(x))
    assert_same(tsj.sort([jnp.float32(2), 0.1]), np.float32([0.1, 2]))
    with pytest.raises(ValueError, match="a mixes JAX arrays with numbers that need 64 bits"):
        tsj.sort([jnp.arange(2), np.array([2**40, 1])])


def test_bad_calls_fail_while_tracing():
    for error, message, call in [
        (ValueError, "k is 6 but the axis has 5", lambda x: tsj.top_k(x, 6)),
        (TypeError, "k is .*must be an integer", lambda x: tsj.top_k(x, x[0, 0].astype(int))),
        (ValueError, "operand has no axes", lambda x: tsj.top_k(x[0, 0], 1)),
        (IndexError, "axis is 2 but x has shape", lambda x: tsj.sort(x, 2)),
        (TypeError, "a has type complex64", lambda x: tsj.sort(x + 1j)),
        (TypeError, "dtype is float32", lambda x: tsj.argsort(x, dtype="float32")),
        (ValueError, "nan is 'first'", lambda x: tsj.sort(x, nan="first")),
        (ValueError, "int32, too narrow", lambda x: tsj.argsort(jnp.broadcast_to(x[0, 0], [2**31 + 1]))),
    ]:
        with pytest.raises(error, match=message):
            jax.eval_shape(call, normal(4, 5))


def run(program, **environment):
    prelude = "import jax, numpy as np, tensorsort.jax as tsj\n"
    command = [sys.executable, "-c", prelude + program]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"} | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_failure_at_run_time_keeps_its_message():
    assert "TENSORSORT_ISA" in run("tsj.sort(np.ones(3)).tolist()", TENSORSORT_ISA="none").stderr


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_arrays_over_several_devices():
    program = """
mesh, rows = jax.sharding.Mesh(np.array(jax.devices()), ["i"]), jax.sharding.PartitionSpec("i")
x = jax.device_put(np.random.default_rng(0).random((8, 6)), jax.sharding.NamedSharding(mesh, rows))
assert len(x.devices()) == 4
assert np.array_equal(jax.jit(tsj.sort, static_argnums=1)(x, 0), np.sort(x, 0))
assert np.array_equal(jax.shard_map(tsj.sort, mesh=mesh, in_specs=rows, out_specs=rows)(x), np.sort(x))
"""
    done = run(program, JAX_NUM_CPU_DEVICES="4")
    assert done.returncode == 0, done.stderr
