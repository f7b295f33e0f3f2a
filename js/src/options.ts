// The options of each operation. `In` is what holds a tensor on the back end. They mean what the options of the
// same names do in Python.
import type { Dtype } from "./dtypes.js";

/** A tensor of one number. Host data may be that number itself. */
type Scalar<In> = In | (number[] extends In ? number : never);

/** Above +Infinity; last in both directions; or IEEE 754's total order. */
export type Nan = "largest" | "last" | "total";

export interface Order {
  descending?: boolean;
  nan?: Nan;
}

export interface Along {
  /** By default the last. `null` takes the whole tensor in C order. */
  axis?: number | null;
}

export interface SortOptions extends Order, Along {
  by?: "value" | "abs";
}

export interface KeyOptions<In> extends Order {
  /** One integer: only that many leading elements are sorted. On a GPU it stays there, in a buffer. */
  count?: Scalar<In>;
  /** Keys are compared by bits [beginBit, endBit) of their ordered form. */
  beginBit?: number;
  endBit?: number;
}

export interface TopkOptions<In> extends Along {
  largest?: boolean;
  /** If false, the results are in index order. */
  sorted?: boolean;
  nan?: Nan;
  by?: "value" | "abs";
  /** For each row, how many elements take part, and from which column. Slots left over get an index of -1. */
  lengths?: Scalar<In>;
  starts?: Scalar<In>;
  /** Bools that broadcast against the input. False elements take no part. */
  mask?: In;
}

export interface QuantileOptions {
  /** By default the whole tensor. */
  axis?: number | readonly number[] | null;
  nan?: "propagate" | "omit";
  keepdims?: boolean;
}

export type QuantileMethod = "linear" | "lower" | "higher" | "nearest" | "midpoint" | "inverted_cdf";

export interface RankOptions extends Order, Along {
  method?: "average" | "min" | "max" | "dense" | "ordinal";
  dtype?: Dtype;
}

export interface LexsortOptions extends Along {
  /** For all keys, or one flag for each. */
  descending?: boolean | readonly boolean[];
  nan?: Nan;
}

export interface UniqueOptions {
  returnInverse?: boolean;
  returnCounts?: boolean;
}

export interface ScanOptions extends Along {
  op?: "sum" | "min" | "max";
  exclusive?: boolean;
  /** By default, sums of integers have 64 bits. */
  dtype?: Dtype;
}

/** Each is a number for all rows, or a tensor with one for each. They apply in this order. */
export interface Filters<In> {
  /** int32[..., ceil(tokens / 32)], with a bit for each token that may be drawn. */
  allowed?: In;
  temperature?: In | number;
  topK?: In | number;
  topP?: In | number;
  minP?: In | number;
}

/** It needs `uniform` or `seed`. */
export interface SampleOptions<In> extends Filters<In> {
  /** A number in [0, 1) for each draw. */
  uniform?: Scalar<In>;
  seed?: In | number | bigint;
  step?: In | number;
  /** Draws from each row, along one more axis. */
  n?: number;
}

export interface Penalties<In> {
  repetition?: In | number;
  presence?: In | number;
  frequency?: In | number;
}

export interface RoutingOptions<In> {
  score?: "softmax" | "sigmoid";
  bias?: In;
  groups?: number;
  topGroups?: number;
  groupScore?: "top2" | "max";
  renormalize?: boolean;
  scale?: number;
}
