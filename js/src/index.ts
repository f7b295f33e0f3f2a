// The operations on typed arrays: the CPU back end, as WebAssembly with SIMD. It runs on the calling thread.
import { Call, Named, Placed, withErrorsOf } from "./call.js";
import instantiate from "./cpu.js";
import { describeAll, Description } from "./descriptions.js";
import { bytesOf, isTypedArray, itemBytes, typedArray, TypedArray } from "./dtypes.js";
import { Heap, joined, loaderOptions, LoadOptions } from "./heap.js";
import { hostTensor } from "./host_data.js";
import { Operations } from "./operations.js";
import { countOf, HostData, Tensor } from "./tensors.js";

export type { Dtype, TypedArray } from "./dtypes.js";
export type { LoadOptions } from "./heap.js";
export * from "./options.js";
export type { HostData, Tensor } from "./tensors.js";
/** Host data is always checked. `check` is only accepted, so that one call can serve both back ends. */
export type Cpu = Operations<HostData, { check?: boolean }>;

const CPU = [1, 0];

const overlap = (a: TypedArray, b: TypedArray) =>
  a.buffer === b.buffer && a.byteOffset < b.byteOffset + b.byteLength && b.byteOffset < a.byteOffset + a.byteLength;

function copyIn(heap: Heap, { data, shape, dtype }: Required<Tensor>): Placed {
  const address = heap.allocate(data.byteLength);
  heap.bytes(address, data.byteLength).set(bytesOf(data));
  return { address, dtype, shape };
}

function run(heap: Heap, description: Description, named: Named): unknown {
  const call = new Call(heap, description, named, ["check"]);
  const given = call.inputs.map(({ name, value, holdsIntegers }) => (value === undefined ? undefined : hostTensor(name, value, holdsIntegers)));
  const outs = call.outs.map((out, number) => {
    if (out === undefined) return undefined;
    if (typeof out !== "object" || Array.isArray(out)) throw new TypeError(`${call.nameOfResult(number)} must be a typed array, or { data, shape }`);
    return hostTensor(call.nameOfResult(number), out, false);
  });
  // The library sees only copies, so it cannot tell.
  outs.forEach((out, number) => {
    const other = outs.findIndex((one) => one && out && overlap(one.data, out.data));
    if (other >= 0 && other < number) throw new RangeError(`${call.nameOfResult(number)} overlaps ${call.nameOfResult(other)}`);
  });
  const inputs = given.map((tensor) => tensor && copyIn(heap, tensor));
  // With its contents, since a sort with a count writes only the front.
  const placedOuts = outs.map((tensor) => tensor && copyIn(heap, tensor));
  const types = call.resultTypes(call.store(CPU, inputs, placedOuts));
  const results = types.map((type, number) => {
    if (type?.isUpperBound && placedOuts[number]) throw new TypeError("out is given, but the data decides this result's length; leave it out");
    if (!type || placedOuts[number]) return placedOuts[number];
    const bytes = countOf(type.shape) * itemBytes(type.dtype);
    const address = heap.allocate(bytes);
    if (named.count !== undefined) heap.bytes(address, bytes).fill(0);
    return { address, ...type };
  });

  const length = heap.store([0, 0]);
  const oneThread = heap.storeSized([0, 0, 0, 0, 0, 1]);
  heap.call("ts_run", description.address, call.store(CPU, inputs, results), oneThread, length);

  const first = call.inputs[0].value;
  const wantsArrays = isTypedArray(first) || Array.isArray(first);
  return call.returned(
    results.map((result, number) => {
      if (!result) return undefined;
      const shape = types[number]?.isUpperBound ? [joined(heap.words(length, 2), 0)] : result.shape;
      const bytes = heap.bytes(result.address, countOf(shape) * itemBytes(result.dtype));
      const out = outs[number];
      if (out) {
        bytesOf(out.data).set(bytes);
        return call.outs[number];
      }
      const model = given.find((tensor) => tensor?.dtype === result.dtype)?.data;
      const data = typedArray(result.dtype, bytes.slice().buffer, model);
      return !wantsArrays ? { data, shape, dtype: result.dtype } : shape.length === 0 && data.length === 1 ? data[0] : data;
    }),
  );
}

/** Fetches and starts the WebAssembly module. Its memory grows with the largest call, and goes when it does. */
export async function load(options: LoadOptions = {}): Promise<Cpu> {
  const module = await instantiate(loaderOptions(options));
  const descriptions = describeAll(module);
  return new Operations((name, named) => {
    const description = descriptions.get(name) as Description;
    return withErrorsOf(description, () => Heap.during(module, (heap) => run(heap, description, named)));
  });
}
