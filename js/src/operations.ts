// The typed methods of both back ends. Each only names its arguments, and passes them on.
import type { TypedArray } from "./dtypes.js";
import { halves } from "./heap.js";
import type * as O from "./options.js";
import type { DataOf, Indices, Reduced, Result, Values } from "./tensors.js";

type Named = Record<string, unknown>;
type Floats<X> = Result<X, Float32Array>;
type Sorted<X> = { values: Values<X>; indices: Indices<X> };
type Counts<X> = { index?: Indices<X>; inverse?: Indices<X>; counts?: Indices<X> };
/** One number for each row, unless `Several` says that there are more. */
type OneOr<Several, X, Data extends TypedArray> = Several extends true ? Result<X, Data> : Reduced<X, Data>;
type Draws<Options, X, Data extends TypedArray> = OneOr<Options extends { n: number } ? true : false, X, Data>;
type Quantiles = Float32Array | Float64Array;

/** What every operation takes: the back end's settings, and where to write the result or those that are named. */
export type Common<In, Settings, Results extends string = never> = Settings & {
  out?: [Results] extends [never] ? In : { [Name in Results]?: In };
};

const bitsOf = (places: readonly number[]) => places.reduce((bits, place) => bits | (BigInt(1) << BigInt(place)), BigInt(0));

/** The C ABI takes a seed for all rows as two halves. */
function randomness({ seed, uniform, ...others }: Named): Named {
  const named = { ...others, [others.n === undefined ? "uniform" : "uniforms"]: uniform };
  if (typeof seed === "object") return { ...named, seed, sharesSeed: (seed as { shape?: number[] } | null)?.shape?.length === 0 };
  if (seed === undefined) return named;
  const integer = typeof seed === "bigint" || Number.isSafeInteger(seed) ? BigInt(seed as number) : undefined;
  if (integer === undefined || ![BigInt.asIntN(64, integer), BigInt.asUintN(64, integer)].includes(integer))
    throw new TypeError(`seed is ${String(seed)}; it must be an integer of up to 64 bits`);
  const [seedLow, seedHigh] = halves(integer);
  return { ...named, sharesSeed: true, seedLow, seedHigh };
}

/** Sorts are stable, and indices are int32 unless `out` has another type. */
export class Operations<In, Settings> {
  /** @internal */
  constructor(private readonly run: (name: string, named: Named) => unknown) {}

  private call<Returned>(name: string, options: object | undefined, named: Named): Returned {
    if (options !== undefined && (typeof options !== "object" || options === null))
      throw new TypeError(`${name}: the options must be an object, such as { descending: true }`);
    const missing = Object.keys(named).find((argument) => named[argument] === undefined);
    if (missing !== undefined) throw new TypeError(`${name}: ${missing} is missing`);
    return this.run(name, { ...options, ...named }) as Returned;
  }

  sort<X extends In>(x: X, options?: O.SortOptions & Common<In, Settings>): Values<X> {
    return this.call("sort", options, { x });
  }

  argsort<X extends In>(x: X, options?: O.SortOptions & Common<In, Settings>): Indices<X> {
    return this.call("argsort", options, { x });
  }

  sortWithIndices<X extends In>(x: X, options?: O.SortOptions & Common<In, Settings, "values" | "indices">): Sorted<X> {
    return this.call("sortWithIndices", options, { x });
  }

  /** Sorts a whole tensor in C order, as one sequence. */
  sortKeys<X extends In>(keys: X, options?: O.KeyOptions<In> & Common<In, Settings>): Values<X> {
    return this.call("sortKeys", options, { keys });
  }

  /** The same, and moves a value with each key. */
  sortPairs<X extends In, Y extends In>(
    keys: X,
    values: Y,
    options?: O.KeyOptions<In> & Common<In, Settings, "keys" | "values">,
  ): { keys: Values<X>; values: Result<X, DataOf<Y>> } {
    return this.call("sortPairs", options, { keys, values });
  }

  /** Sorts each stretch of `x` between neighbouring offsets. */
  segmentedSort<X extends In>(x: X, offsets: In, options?: O.Order & Common<In, Settings, "values" | "indices">): Sorted<X> {
    return this.call("segmentedSort", options, { x, offsets });
  }

  /** The order by several keys, of which the last leads. */
  lexsort<X extends In>(keys: readonly X[], options?: O.LexsortOptions & Common<In, Settings>): Indices<X> {
    const flags = options?.descending;
    if (!Array.isArray(flags)) return this.call("lexsort", options, { keys });
    if (flags.length !== keys.length || flags.length > 63 || flags.some((flag) => typeof flag !== "boolean"))
      throw new TypeError("lexsort: descending must be true or false, or one such flag for each of up to 63 keys");
    const reversedKeys = bitsOf([...flags.keys()].filter((key) => flags[key]));
    return this.call("lexsort", options, { keys, descending: false, reversedKeys });
  }

  takeAlongAxis<X extends In>(x: X, indices: In, options?: O.Along & Common<In, Settings>): Values<X> {
    return this.call("takeAlongAxis", options, { x, indices });
  }

  /** The first k of the stable sort; by default, the largest. */
  topk<X extends In>(x: X, k: number, options?: O.TopkOptions<In> & Common<In, Settings, "values" | "indices">): Sorted<X> {
    return this.call("topk", options, { x, k });
  }

  topkIndices<X extends In>(x: X, k: number, options?: O.TopkOptions<In> & Common<In, Settings, "indices">): { indices: Indices<X> } {
    return this.call("topkIndices", options, { x, k });
  }

  /** Element k of the stable sort, from 1; or one for each of several ranks. */
  kthvalue<X extends In, K extends In | number>(
    x: X,
    k: K,
    options?: O.SortOptions & Common<In, Settings, "values" | "indices">,
  ): K extends number ? { values: Reduced<X, DataOf<X>>; indices: Reduced<X, Int32Array> } : Sorted<X> {
    return this.call("kthvalue", options, { x, k });
  }

  /** Quantile `q`, from 0 to 1; or several, whose axes come first. */
  quantile<X extends In, Q extends In | number>(
    x: X,
    q: Q,
    options?: O.QuantileOptions & { method?: O.QuantileMethod } & Common<In, Settings>,
  ): OneOr<Q extends number ? false : true, X, Quantiles> {
    const axes = options?.axis;
    if (!Array.isArray(axes)) return this.call("quantile", options, { x, q });
    const rank = (x as { shape?: number[] }).shape?.length ?? 1;
    const fromEnd = axes.map((axis) => (axis < 0 ? -1 - axis : rank - 1 - axis));
    if (axes.length === 0 || new Set(fromEnd).size < axes.length || !fromEnd.every((axis) => Number.isInteger(axis) && axis >= 0 && axis < rank))
      throw new RangeError(`quantile: axis is [${axes}]; it must name one or more of the ${rank} axes of x, each once`);
    return this.call("quantile", options, { x, q, axis: null, axes: bitsOf(fromEnd) });
  }

  median<X extends In>(x: X, options?: O.QuantileOptions & Common<In, Settings>): Reduced<X, Quantiles> {
    return this.quantile<X, number>(x, 0.5, options) as Reduced<X, Quantiles>;
  }

  /** Each element's place in its row's order, from 1: float64 for the method "average", and otherwise int32. */
  rank<X extends In>(x: X, options?: O.RankOptions & Common<In, Settings>): Result<X, TypedArray> {
    const isWhole = (options?.method ?? "average") !== "average" && options?.out === undefined;
    return this.call("rank", options, isWhole ? { x, dtype: options?.dtype ?? "int32" } : { x });
  }

  isin<X extends In>(x: X, values: In, options?: Common<In, Settings>): Result<X, Uint8Array> {
    return this.call("isin", options, { x, values });
  }

  searchsorted<X extends In>(
    sorted: X,
    values: In,
    options?: O.Order & { side?: "left" | "right" } & Common<In, Settings>,
  ): Indices<X> {
    return this.call("searchsorted", options, { sorted, values });
  }

  /** The distinct elements, ascending. Only the CPU has it, since it must wait for their number. */
  unique<X extends In>(x: X, options?: O.UniqueOptions & { returnIndex?: boolean } & Settings): { values: Values<X> } & Counts<X> {
    return this.call("unique", options, { x });
  }

  /** Where each distinct slice along an axis first is; by default, each row of a matrix. Only on the CPU. */
  uniqueSlices<X extends In>(x: X, options?: O.UniqueOptions & { axis?: number } & Settings): { index: Indices<X> } & Counts<X> {
    return this.call("uniqueSlices", options, { x });
  }

  /** The positions that hold id g are order[offsets[g]] up to order[offsets[g + 1]]. */
  groupBy<X extends In>(
    ids: X,
    numGroups: number,
    options?: { padTo?: number; returnInverse?: boolean } & Common<In, Settings, "order" | "offsets" | "inverse">,
  ): { order: Indices<X>; offsets: Indices<X>; inverse?: Indices<X> } {
    return this.call("groupBy", options, { ids, numGroups });
  }

  /** Running sums, minima or maxima. */
  scan<X extends In>(x: X, options?: O.ScanOptions & Common<In, Settings>): Result<X, TypedArray> {
    return this.call("scan", options, { x });
  }

  /** The logits, with those that the filters drop as -Infinity. */
  filterLogits<X extends In>(logits: X, options?: O.Filters<In> & Common<In, Settings>): Values<X> {
    return this.call("filterLogits", options, { logits });
  }

  /** Draws a token from each row. */
  sample<X extends In, Options extends O.SampleOptions<In> & Common<In, Settings>>(logits: X, options: Options): Draws<Options, X, Int32Array> {
    return this.call("sample", randomness({ ...options } as Named), { logits });
  }

  /** The same, with log-probabilities at the tokens and at the `top` likeliest. */
  sampleWithLogprobs<X extends In, Options extends O.SampleOptions<In> & { top?: number } & Common<In, Settings, "tokens" | "logprobs" | "ranks" | "topTokens" | "topLogprobs">>(
    logits: X,
    options: Options,
  ): {
    tokens: Draws<Options, X, Int32Array>;
    logprobs: Draws<Options, X, Float32Array>;
    ranks: Draws<Options, X, Int32Array>;
    topTokens: Indices<X>;
    topLogprobs: Floats<X>;
  } {
    return this.call("sampleWithLogprobs", randomness({ ...options } as Named), { logits });
  }

  /** Lowers the logits of the token ids in `history`, which is padded with -1. */
  penalize<X extends In>(logits: X, history: In, options?: O.Penalties<In> & Common<In, Settings>): Values<X> {
    return this.call("penalize", options, { logits, history });
  }

  /** The k best experts of each row, and their weights. */
  routeExperts<X extends In>(
    logits: X,
    k: number,
    options?: O.RoutingOptions<In> & Common<In, Settings, "weights" | "experts">,
  ): { weights: Floats<X>; experts: Indices<X> } {
    return this.call("routeExperts", options, { logits, k });
  }

  /** A matrix with `x` on diagonal `k`, or that diagonal of a matrix. */
  diag<X extends In>(x: X, options?: { k?: number } & Common<In, Settings>): Values<X> {
    return this.call("diag", options, { x });
  }

  diagEmbed<X extends In>(x: X, options?: { k?: number } & Common<In, Settings>): Values<X> {
    return this.call("diagEmbed", options, { x });
  }

  diagonal<X extends In>(x: X, options?: { k?: number; axis1?: number; axis2?: number } & Common<In, Settings>): Values<X> {
    return this.call("diagonal", options, { x });
  }
}
