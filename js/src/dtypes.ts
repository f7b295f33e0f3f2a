// Element types, and the typed arrays that hold them.

export type TypedArray =
  | Int8Array | Uint8Array | Uint8ClampedArray | Int16Array | Uint16Array | Int32Array | Uint32Array
  | BigInt64Array | BigUint64Array | Float32Array | Float64Array;

// DLPack's code, the bits, and the array that holds the elements or else their bits.
const DTYPES = {
  int8: [0, 8, Int8Array],
  int16: [0, 16, Int16Array],
  int32: [0, 32, Int32Array],
  int64: [0, 64, BigInt64Array],
  uint8: [1, 8, Uint8Array],
  uint16: [1, 16, Uint16Array],
  uint32: [1, 32, Uint32Array],
  uint64: [1, 64, BigUint64Array],
  float32: [2, 32, Float32Array],
  float64: [2, 64, Float64Array],
  float16: [2, 16, Uint16Array],
  bfloat16: [4, 16, Uint16Array],
  bool: [6, 8, Uint8Array],
  float8_e4m3fn: [10, 8, Uint8Array],
  float8_e5m2: [12, 8, Uint8Array],
  uint32x4: [3, 128, Uint32Array],
} as const;

/** `uint32x4` is any 16 bytes. It has no order, so it serves only where elements are moved. */
export type Dtype = keyof typeof DTYPES;
const NAMES = Object.keys(DTYPES) as Dtype[];

/** @internal */
export function checkedDtype(argument: string, name: unknown): Dtype {
  if (NAMES.includes(name as Dtype)) return name as Dtype;
  throw new TypeError(`${argument} is ${JSON.stringify(name)}; use one of ${NAMES.join(", ")}`);
}

/** @internal As TS_OPTION_DTYPE has it. */
export const codeOf = (dtype: Dtype): number => (DTYPES[dtype][0] << 8) | DTYPES[dtype][1];
/** @internal */
export const dtypeWithCode = (code: number): Dtype => NAMES.find((name) => codeOf(name) === code) as Dtype;
/** @internal */
export const itemBytes = (dtype: Dtype): number => DTYPES[dtype][1] / 8;

// The tag names the built-in class, also for a subclass such as Node's Buffer, or an array of another realm.
const className = (array: TypedArray): string => array[Symbol.toStringTag];

/** @internal */
export const isTypedArray = (value: unknown): value is TypedArray =>
  ArrayBuffer.isView(value) && "BYTES_PER_ELEMENT" in value;

/** @internal */
export function dtypeOf(array: TypedArray): Dtype {
  if (className(array) === "Float16Array") return "float16";
  return NAMES.find((name) => DTYPES[name][2].name === className(array)) ?? "uint8";
}

/** @internal Whether an array holds elements of `dtype`, or else their bits. */
export const canHold = (array: TypedArray, dtype: Dtype): boolean =>
  [dtype, "uint8", `uint${dtype === "uint32x4" ? 32 : DTYPES[dtype][1]}`].includes(dtypeOf(array));

/** @internal An array of `dtype` over `bytes`. It has the class of `model` if that holds the same type. */
export function typedArray(dtype: Dtype, bytes: ArrayBuffer, model?: TypedArray): TypedArray {
  const classes = globalThis as unknown as Record<string, new (bytes: ArrayBuffer) => TypedArray>;
  return new classes[model && dtypeOf(model) === dtype ? className(model) : DTYPES[dtype][2].name](bytes);
}

/** @internal */
export const bytesOf = (array: TypedArray): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
