"""JAX on two CPU devices: where results land, how they are sharded, and their derivatives."""

from functools import partial

import numpy as np
import pytest
import tensorsort as ts

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
import tensorsort.jax as tsj  # noqa: E402
from jax import lax  # noqa: E402
from jax.sharding import AxisType, Mesh, NamedSharding  # noqa: E402
from jax.sharding import PartitionSpec as P  # noqa: E402

set_mesh = getattr(jax, "set_mesh", None) or jax.sharding.use_mesh
needs_explicit_gather = pytest.mark.skipif(
    jax.__version_info__ < (0, 7), reason="JAX's own sort has no derivative under explicit sharding"
)

# Whole numbers keep every derivative exact, and make many ties.
X = np.random.default_rng(0).integers(1, 4, (4, 6)).astype(np.float32)
WEIGHTS = np.arange(1, 7, dtype=np.float32)
SPECS = {"rows": P("i", None), "columns": P(None, "i")}
each_spec = pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)


class Theirs:
    sort, top_k = map(staticmethod, (jnp.sort, lax.top_k))

    @staticmethod
    def argsort(x):
        """JAX 0.11's `jnp.argsort` forgets that it varies in `shard_map`, which makes gradients wrong."""
        return lax.top_k(-x, x.shape[-1])[1]


def mesh_of(kind):
    return Mesh(np.array(jax.devices("cpu")), ["i"], axis_types=(kind,))


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def assert_same(ours, theirs):
    jax.tree.map(partial(np.testing.assert_array_equal, strict=True), ours, theirs)


def results(library, x):
    return [
        library.sort(x),
        library.sort(x, descending=True),
        library.argsort(x),
        *library.top_k(x, 2),
        *library.top_k(x, 0),
    ]


def score(library, x, weights, take=lambda weights, indices: weights[indices]):
    """One number for each row. Each result has a part in its derivatives, and so has each tie's order."""
    up, down, order, values, indices, _, _ = results(library, x)
    ramp = WEIGHTS[: x.shape[-1]]
    return (
        (up * up * weights[: x.shape[-1]] + down * down * ramp**2 + take(weights, order) * x).sum(-1)
        + (values * values * ramp[:2]).sum(-1)
        + take(weights, indices[..., 0]) * x.sum(-1)
    )


def derivatives(loss, x, weights):
    """The value, and derivatives forward, reverse, forward over reverse, and reverse over reverse."""
    gradient = jax.grad(loss, (0, 1))

    def every(*arguments):
        tangents = jax.tree.map(lambda array: array * WEIGHTS, arguments)
        first, second = jax.jvp(gradient, arguments, tangents)
        twice = jax.grad(lambda x: (gradient(x, arguments[1])[0] * tangents[0]).sum())(arguments[0])
        return jax.jvp(loss, arguments, tangents), first, second, twice

    return jax.jit(every)(x, weights)


def in_shard_map(body, spec, check_vma=True):
    def total(x, weights):
        return lax.psum(body(x, weights).sum(), "i")

    mesh = mesh_of(AxisType.Auto)
    return jax.shard_map(total, mesh=mesh, in_specs=(spec, P()), out_specs=P(), check_vma=check_vma)


def test_a_replicated_weight_chosen_by_sharded_indices():
    def body(scores, weights):
        return weights[tsj.top_k(scores, 1)[1][:, 0]] * scores.sum(-1)

    scores = jnp.array([[5.0, 1, 0], [0, 2, 7]])
    assert jax.grad(in_shard_map(body, P("i")), 1)(scores, jnp.ones(3)).tolist() == [6, 0, 9]


@pytest.mark.parametrize("spec", [P("i"), P()], ids=["varying", "replicated"])
def test_results_and_tangents_vary_as_the_input_does(spec):
    def body(x):
        ours, theirs = (
            [jax.typeof(array) for array in jax.tree.leaves(jax.jvp(partial(results, library), (x,), (x,)))]
            for library in (tsj, Theirs)
        )
        assert ours == theirs
        assert jax.typeof(tsj.sort(x[:0])) == jax.typeof(x[:0])
        assert jax.typeof(tsj.sort(x[0, 0])) == jax.typeof(x[0, 0])
        assert jax.typeof(tsj.sort(x, None)) == jax.typeof(x.ravel())
        return x

    jax.eval_shape(jax.shard_map(body, mesh=mesh_of(AxisType.Auto), in_specs=spec, out_specs=spec), X)


@each_spec
@pytest.mark.parametrize("check_vma", [True, False])
def test_derivatives_in_shard_map(spec, check_vma):
    def of(library):
        body = jax.vmap(partial(score, library), (0, None))
        return derivatives(in_shard_map(body, spec, check_vma), X, WEIGHTS)

    assert_same(of(tsj), of(Theirs))


@pytest.mark.parametrize("check_vma", [True, False])
def test_loops_and_branches_in_shard_map(check_vma):
    def body(library, x, weights):
        def step(x):
            return library.sort(x + weights[library.argsort(x)], descending=True)

        x = lax.fori_loop(0, 2, lambda _, x: step(x), x)
        x, best = lax.scan(lambda x, _: (jax.checkpoint(step)(x), library.top_k(x, 2)[0]), x, length=2)
        x = lax.cond(lax.axis_index("i") == 0, library.sort, lambda x: x, x)
        return (x * weights).sum() + best.sum()

    def until(library, x, weights):
        return lax.while_loop(lambda x: x.max() < 20, lambda x: library.sort(x + weights), x) * weights

    def of(library):
        loss, forward_only = (in_shard_map(partial(f, library), P("i"), check_vma) for f in (body, until))
        return (
            jax.jit(jax.vmap(jax.value_and_grad(loss, (0, 1)), (0, None)))(np.stack([X, -X]), WEIGHTS),
            jax.jit(partial(jax.jvp, forward_only))((X, WEIGHTS), (X * WEIGHTS, WEIGHTS)),
        )

    assert_same(of(tsj), of(Theirs))


@needs_explicit_gather
@each_spec
def test_derivatives_under_explicit_sharding(spec):
    def take(weights, indices):
        return (jax.nn.one_hot(indices, len(weights)) * weights).sum(-1)

    def loss(library, x, weights):
        x = lax.fori_loop(0, 2, lambda _, x: library.sort(x[:, ::-1] + 1), x)
        return (score(library, x, weights, take) + jax.vmap(library.sort)(x)[:, 0:6].sum(-1)).sum()

    # JAX refuses to sort along a sharded axis, so its own derivatives come from one device.
    expected = derivatives(partial(loss, Theirs), X, WEIGHTS)
    mesh = mesh_of(AxisType.Explicit)
    with set_mesh(mesh):
        x = jax.device_put(X, NamedSharding(mesh, spec))
        found = derivatives(partial(loss, tsj), x, jnp.asarray(WEIGHTS))
        assert jax.typeof(found[1][0]) == jax.typeof(x)
    assert_same(found, expected)


@each_spec
def test_results_under_explicit_sharding(spec):
    mesh = mesh_of(AxisType.Explicit)
    x = jax.device_put(X, NamedSharding(mesh, spec))
    with set_mesh(mesh):
        found, flat = results(tsj, x), tsj.sort(x, None)
    assert_same((found, flat), (results(Theirs, X), np.sort(X, None)))
    assert [jax.typeof(array).sharding.spec for array in found] == [spec] * 3 + [P(spec[0], None)] * 4
    assert_same(tsj.sort(x), np.sort(X))


@each_spec
def test_derivatives_under_automatic_sharding(spec):
    def of(library, x):
        return derivatives(lambda x, weights: score(library, x, weights).sum(), x, WEIGHTS)

    assert_same(of(tsj, jax.device_put(X, NamedSharding(mesh_of(AxisType.Auto), spec))), of(Theirs, X))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize(("spec", "axis"), [(SPECS["rows"], 1), (SPECS["columns"], 0)], ids=SPECS)
def test_each_device_sorts_its_own_rows(kind, spec, axis):
    def calls(x):
        return tsj.sort(x, axis), tsj.argsort(x, axis), *tsj.top_k(x, 3, axis=axis)

    x = jax.device_put(X, NamedSharding(mesh_of(kind), spec))
    compiled = jax.jit(calls).lower(x).compile()
    assert not any(name in compiled.as_text() for name in ("all-gather", "all-reduce", "all-to-all"))
    assert all(array.sharding.is_equivalent_to(x.sharding, 2) for array in compiled(x))
    assert_same(compiled(x), calls(X))


def test_partial_sums_are_refused():
    mesh = mesh_of(AxisType.Explicit)
    partial_sums = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=NamedSharding(mesh, P(unreduced={"i"})))
    with set_mesh(mesh), pytest.raises(ValueError, match="partial sums"):
        jax.eval_shape(tsj.sort, partial_sums)


def every_operation(put):
    x, ids = put(X), put(np.array([2, 0, 1, 0], np.int32))
    row = put(WEIGHTS)
    return jax.tree.leaves(
        [
            ts.sort(x),
            ts.sort(put(X[:0])),
            ts.sort(put(X.astype(jnp.bfloat16))),
            ts.argsort(x),
            ts.sort_with_indices(x),
            ts.topk(x, 2),
            ts.kthvalue(row, 2),
            ts.sort_keys(row),
            ts.sort_pairs(row, put(WEIGHTS.astype(np.complex64))),
            ts.segmented_sort(row, put(np.array([0, 2, 6], np.int32))),
            ts.scan(x),
            ts.searchsorted(row, x),
            ts.take_along_axis(row, ids),
            ts.unique(x, return_index=True, return_inverse=True, return_counts=True),
            ts.lexsort([x, x]),
            ts.group_by(ids, 3),
            ts.sample(x, put(np.full(4, 0.5, np.float32))),
            ts.filter_logits(x, top_k=2),
            ts.diag(row),
            ts.diag_embed(row),
            ts.diagonal(x),
        ]
    )


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not (jax.default_backend() == "gpu" and "cuda" in ts.backends()):
        pytest.skip("no CUDA device")
    return jax.devices(request.param)[-1]


@pytest.fixture(params=["committed", "uncommitted", "pinned", "mesh"])
def put(request, device):
    sharding = jax.device_put(X, device).sharding
    if request.param == "pinned":
        if "pinned_host" not in [memory.kind for memory in device.addressable_memories()]:
            pytest.skip("this version of JAX has no pinned memory here")
        sharding = sharding.with_memory_kind("pinned_host")
    elif request.param == "mesh":
        sharding = NamedSharding(Mesh([device], ["i"]), P())
    with jax.default_device(device if request.param == "uncommitted" else jax.devices("cpu")[0]):
        yield jnp.asarray if request.param == "uncommitted" else partial(jax.device_put, device=sharding)


def place(array):
    return array.devices(), array.sharding.memory_kind, array.committed, type(array.sharding)


def test_results_land_where_the_input_is(put):
    found = every_operation(put)
    assert [place(array) for array in found] == [place(put(X))] * len(found)
    assert_same(found, every_operation(np.asarray))


def test_results_of_the_jax_module_land_where_the_input_is(put):
    found = [*results(tsj, put(X)), tsj.sort(put(X[:0])), tsj.sort(put(X), None)]
    assert [place(array)[::2] for array in found] == [place(put(X))[::2]] * len(found)
    # On a GPU, XLA puts what it computes from pinned memory in the device's own.
    if put(X).sharding.memory_kind != "pinned_host":
        assert [place(array) for array in found] == [place(put(X))] * len(found)
    assert_same(found, [*results(Theirs, X), X[:0], np.sort(X, None)])


def test_an_uncommitted_result_follows_other_operands(device):
    with jax.default_device(device):
        result = ts.sort(jnp.asarray(X))
    other = jax.device_put(X, jax.devices("cpu")[0])
    assert_same(result + other, np.sort(X) + X)


def test_an_uncommitted_input_follows_a_committed_one():
    second, indices = jax.devices("cpu")[1], np.array([1, 0], np.int32)
    for result in (
        ts.take_along_axis(jax.device_put(WEIGHTS, second), jnp.asarray(indices)),
        ts.take_along_axis(jnp.asarray(WEIGHTS), jax.device_put(indices, second)),
    ):
        assert (result.tolist(), result.devices(), result.committed) == ([2, 1], {second}, True)


def test_inputs_on_different_devices_are_refused():
    first, second = (jax.device_put(WEIGHTS, device) for device in jax.devices("cpu"))
    for names, call in [
        ("values is on .*1.* but sorted is on .*0", ts.searchsorted),
        ("values is on .*1.* but keys is on .*0", ts.sort_pairs),
        (r"keys\[1\] is on .*1.* but keys\[0\] is on .*0", lambda *keys: ts.lexsort(keys)),
    ]:
        with pytest.raises(ValueError, match=names):
            call(first, second)


def test_a_constant_inside_jit_is_sorted_at_once(put):
    x, found = put(X), []
    jax.jit(lambda: found.append(ts.sort(x)))()
    assert place(found[0]) == place(x)
    assert_same(found[0], np.sort(X))
