// Reads whatever a caller passes as host data.
import { canHold, checkedDtype, dtypeOf, isTypedArray, itemBytes, TypedArray } from "./dtypes.js";
import { checkedIntegers, countOf, Tensor } from "./tensors.js";

function fromNumbers(name: string, numbers: unknown[], holdsIntegers: boolean): TypedArray {
  // By index, since other loops skip an array's holes.
  for (let at = 0; at < numbers.length; ++at) {
    if (holdsIntegers ? !Number.isSafeInteger(numbers[at]) : typeof numbers[at] !== "number")
      throw new TypeError(`${name} holds ${JSON.stringify(String(numbers[at]))}; it must hold ${holdsIntegers ? "integers" : "numbers"}`);
  }
  return holdsIntegers ? BigInt64Array.from(numbers as number[], BigInt) : Float64Array.from(numbers as number[]);
}

/** A number is a tensor with no axis. */
export function hostTensor(name: string, value: unknown, holdsIntegers: boolean): Required<Tensor> {
  if (typeof value === "number") return hostTensor(name, { data: fromNumbers(name, [value], holdsIntegers), shape: [] }, false);
  if (Array.isArray(value)) return hostTensor(name, fromNumbers(name, value, holdsIntegers), false);
  const { data, shape, dtype } = (isTypedArray(value) ? { data: value } : value ?? {}) as Tensor;
  if (!isTypedArray(data)) throw new TypeError(`${name} must be a typed array, an array of numbers, or { data, shape }`);
  if ("strides" in (value as object)) throw new TypeError(`${name} has strides; host data must be in C order`);
  const type = dtype === undefined ? dtypeOf(data) : checkedDtype(`${name}.dtype`, dtype);
  if (!canHold(data, type))
    throw new TypeError(`${name} is ${type}, but its data is ${dtypeOf(data)}; pass its bits in a Uint8Array, or in an unsigned array of its width`);
  const count = data.byteLength / itemBytes(type);
  const sizes = shape === undefined ? [Math.floor(count)] : checkedIntegers(`${name}.shape`, shape, 0);
  if (countOf(sizes) !== count) throw new RangeError(`${name} has shape [${sizes}], but its data holds ${count} elements of ${type}`);
  return { data, shape: sizes, dtype: type };
}
