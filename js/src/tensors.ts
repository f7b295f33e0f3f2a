// What the operations take and return, on the CPU and on a GPU.
import type { Dtype, TypedArray } from "./dtypes.js";

// Empty, so that these types also load in a project that has none for WebGPU.
declare global {
  interface GPUBuffer {}
  interface GPUCommandEncoder {}
  interface GPUComputePassEncoder {}
  interface GPUDevice {}
}

/** Elements in C order. By default it has one axis, and the type of `data`. */
export interface Tensor<Data extends TypedArray = TypedArray> {
  data: Data;
  shape?: readonly number[];
  /** For a type that has no typed array: `data` then holds its bits. */
  dtype?: Dtype;
}

/** Elements in a buffer with the STORAGE usage. */
export interface GpuTensor {
  buffer: GPUBuffer;
  dtype: Dtype;
  /** By default, one axis that reaches the end of the buffer. */
  shape?: readonly number[];
  /** In bytes. */
  offset?: number;
  /** In elements. By default, C order. */
  strides?: readonly number[];
}

/** A plain array counts as float64, or as integers where those are needed. */
export type HostData = TypedArray | Tensor | readonly number[];

/** A result of an input `X`: a typed array for a typed or a plain one, and otherwise a tensor like `X`. */
export type Result<X, Data extends TypedArray> = X extends TypedArray | readonly number[]
  ? Data
  : X extends Tensor
  ? Required<Tensor<Data>>
  : GpuTensor & { shape: readonly number[] };

/** The same where a row gives one number, which for an array is that number itself. */
export type Reduced<X, Data extends TypedArray> = X extends TypedArray | readonly number[]
  ? Data[number]
  : Result<X, Data>;

export type DataOf<X> = X extends TypedArray
  ? X
  : X extends Tensor<infer Data>
  ? Data
  : X extends readonly number[]
  ? Float64Array
  : TypedArray;

/** A result that holds elements of `X`. */
export type Values<X> = Result<X, DataOf<X>>;
export type Indices<X> = Result<X, Int32Array>;

/** @internal */
export const countOf = (shape: readonly number[]): number => shape.reduce((count, size) => count * size, 1);

/** @internal */
export function checkedIntegers(argument: string, numbers: unknown, least: number): number[] {
  if (Array.isArray(numbers) && numbers.every((one) => Number.isSafeInteger(one) && one >= least)) return numbers;
  throw new TypeError(`${argument} must be an array of integers${least === 0 ? ", none negative" : ""}`);
}
