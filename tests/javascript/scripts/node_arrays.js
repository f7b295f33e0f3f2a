// What a caller may pass, what comes back, and the errors.
import { deepStrictEqual as same, strictEqual, throws } from "assert";
import test from "node:test";
import { load } from "tensorsort";

const loaded = load();
const withCpu = (name, body) => test(name, async () => body(await loaded));

withCpu("an array gives an array of its kind, and a row gives a number", (cpu) => {
  same(cpu.sort([3, NaN, -1]), Float64Array.of(-1, 3, NaN));
  same(cpu.sort(BigInt64Array.of(2n, -5n)), BigInt64Array.of(-5n, 2n));
  same(cpu.sort(Buffer.from("cab")), new TextEncoder().encode("abc"));
  same(cpu.argsort(Float32Array.of(9, 7, 5, 3).subarray(1, 3)), Int32Array.of(1, 0));
  same(cpu.sort(new Int8Array()), new Int8Array());
  same(cpu.kthvalue(Int16Array.of(8, 6, 7), 2), { values: 7, indices: 2 });
  same(cpu.quantile([1, 2, 3], [0, 0.25]), Float64Array.of(1, 1.5));
  strictEqual(cpu.median([4, 1, 2, 3]), 2.5);
  strictEqual(cpu.sample([0, 50, 0], { seed: 2n ** 64n - 1n }), 1);
});

withCpu("in place, a count leaves the rest", (cpu) => {
  const [keys, values] = [Uint8Array.of(3, 1, 0), Uint32Array.of(1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3)];
  const wide = { data: values, dtype: "uint32x4" };
  strictEqual(cpu.sortPairs(keys, wide, { count: 2, out: { keys, values: wide } }).keys, keys);
  same([...keys, values[0], values[7], values[8]], [1, 3, 0, 2, 1, 3]);
});

withCpu("memory grows, and is used again", (cpu) => {
  const x = new Uint8Array(5e7).fill(7, 0, 10);
  for (let call = 0; call < 50; ++call) strictEqual(cpu.sort(x)[x.length - 10], 7);
});

withCpu("bad input names its cause, and nothing is written", (cpu) => {
  const x = Float32Array.of(2, 1);
  const refusals = [
    [TypeError, /^sort: x must be a typed array/, () => cpu.sort("ba")],
    [TypeError, /^sort: x holds "1"; it must hold numbers/, () => cpu.sort([2, "1"])],
    [TypeError, /^sort: x holds "undefined"/, () => cpu.sort(new Array(2))],
    [TypeError, /^sort: there is no option named decending/, () => cpu.sort(x, { decending: true })],
    [TypeError, /^sort: the options must be an object/, () => cpu.sort(x, (a, b) => a - b)],
    [TypeError, /^sort: nan is first; it must be one of "largest"/, () => cpu.sort(x, { nan: "first" })],
    [TypeError, /^sort: x.dtype is "f32"/, () => cpu.sort({ data: x, dtype: "f32" })],
    [TypeError, /^sort: x is float16, but its data is float32/, () => cpu.sort({ data: x, dtype: "float16" })],
    [TypeError, /^unique: out is given, but the data decides/, () => cpu.unique(x, { out: { values: x } })],
    [TypeError, /^sortPairs: values is missing/, () => cpu.sortPairs(x)],
    [TypeError, /^sortPairs: out must be an object with some of keys, values/, () => cpu.sortPairs(x, x, { out: [x, x] })],
    [TypeError, /^topk: k is 1.5; it must be an integer/, () => cpu.topk(x, 1.5)],
    [TypeError, /^topk: k is missing/, () => cpu.topk(x)],
    [RangeError, /^sort: x has shape \[3\], but its data holds 2/, () => cpu.sort({ data: x, shape: [3] })],
    [RangeError, /^sort: axis is 1/, () => cpu.sort(x, { axis: 1, out: x })],
    [RangeError, /^sortKeys: count is 3 but keys has 2/, () => cpu.sortKeys(x, { count: 3, out: x })],
    [RangeError, /^sortPairs: out.values overlaps out.keys/, () => cpu.sortPairs(x, x, { out: { keys: x, values: x } })],
    [RangeError, /^sample: topP is 2/, () => cpu.sample(x, { seed: 1, topP: 2 })],
    [RangeError, /^diag: out of memory for 40000000000 bytes/, () => cpu.diag(new Float32Array(1e5))],
  ];
  for (const [kind, message, call] of refusals) throws(call, { name: kind.name, message });
  same(x, Float32Array.of(2, 1));
});
