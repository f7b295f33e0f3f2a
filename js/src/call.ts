// One call of any operation: its arguments by name become a ts_arguments, and its results what the caller gets.
import { camelCase, Description, encodeOption } from "./descriptions.js";
import { codeOf, Dtype, dtypeWithCode } from "./dtypes.js";
import { halves, Heap, joined } from "./heap.js";

export type Named = Record<string, unknown>;

/** A tensor at an address that the library knows. */
export interface Placed {
  address: number;
  dtype: Dtype;
  shape: readonly number[];
  strides?: readonly number[];
}

export interface ResultType {
  dtype: Dtype;
  shape: number[];
  /** The data decides its length, which is at most this. */
  isUpperBound: boolean;
}

const RESULT_TYPE_WORDS = 132;
const isScalar = (value: unknown) => typeof value !== "object" || value === null;

export class Call {
  /** In the order of the description, each with the name that messages use. */
  readonly inputs: { name: string; value: unknown; holdsIntegers: boolean }[];
  /** What the caller gave for each result, if anything. */
  readonly outs: unknown[];
  private readonly options: number[];

  /** `settings` are the names that the back end reads itself. */
  constructor(private readonly heap: Heap, readonly description: Description, named: Named, settings: string[]) {
    const { inputs, options, results } = description;
    const known = [...inputs, ...options].map(({ name }) => name);
    const unknown = Object.keys(named).find((name) => ![...known, "out", ...settings].includes(name));
    if (unknown !== undefined) throw new TypeError(`there is no option named ${unknown}`);

    // A parameter that may differ by row is both: an input if it is a tensor, and otherwise an option.
    const isOption = (name: string) =>
      options.some((option) => option.name === name) && (isScalar(named[name]) || !inputs.some((input) => input.name === name));
    this.options = options.flatMap((option) => encodeOption(option, isOption(option.name) ? named[option.name] : undefined));
    this.inputs = inputs.flatMap(({ name, holdsIntegers, isList }) => {
      const value = isOption(name) ? undefined : named[name];
      if (!isList) return [{ name, value, holdsIntegers }];
      if (!Array.isArray(value)) throw new TypeError(`${name} must be an array of tensors`);
      return value.map((one, number) => ({ name: `${name}[${number}]`, value: one, holdsIntegers }));
    });

    const out = named.out;
    if (out !== undefined && results[0] !== "out" && (isScalar(out) || Object.keys(out as Named).some((name) => !results.includes(name))))
      throw new TypeError(`out must be an object with some of ${results.join(", ")}`);
    this.outs = results[0] === "out" ? [out] : results.map((name) => (out as Named | undefined)?.[name]);
  }

  nameOfResult(number: number): string {
    const name = this.description.results[number];
    return name === "out" ? name : `out.${name}`;
  }

  /** Returns the address of a ts_arguments. `device` is a ts_device. */
  store(device: number[], inputs: (Placed | undefined)[], results: (Placed | undefined)[]): number {
    const { heap } = this;
    const integers = (numbers?: readonly number[]) => (numbers ? heap.store(numbers.flatMap(halves)) : 0);
    const tensor = ({ address, dtype, shape, strides }: Placed) => {
      const type = (codeOf(dtype) >> 8) | ((codeOf(dtype) & 255) << 8) | (1 << 16);
      return heap.store([address, ...device, shape.length, type, integers(shape), integers(strides), 0, 0, 0]);
    };
    const list = (tensors: (Placed | undefined)[]) => heap.store(tensors.map((one) => (one ? tensor(one) : 0)));
    const counts = [inputs.length, this.options.length / 2, results.length];
    return heap.storeSized([list(inputs), heap.store(this.options), list(results), ...counts]);
  }

  /** Checks the shapes and types. A result that the options leave out has no type. */
  resultTypes(storedArguments: number): (ResultType | undefined)[] {
    const { heap, description } = this;
    const types = heap.allocate(4 * RESULT_TYPE_WORDS * description.results.length);
    heap.call("ts_query_results", description.address, storedArguments, types);
    return description.results.map((_, number) => {
      const words = heap.words(types + 4 * RESULT_TYPE_WORDS * number, RESULT_TYPE_WORDS);
      const [type, rank, isUpperBound] = words;
      if ((rank | 0) < 0) return undefined;
      const shape = Array.from({ length: rank }, (_, axis) => joined(words, 4 + 2 * axis));
      return { dtype: dtypeWithCode(((type & 255) << 8) | ((type >> 8) & 255)), shape, isUpperBound: isUpperBound !== 0 };
    });
  }

  /** The only result, or else an object of those that are there. */
  returned(results: unknown[]): unknown {
    const names = this.description.results;
    if (names[0] === "out") return results[0];
    return Object.fromEntries(names.map((name, number) => [name, results[number]]).filter(([, one]) => one !== undefined));
  }
}

/** Runs `body`, and makes its errors start with the operation's name and spell the others as JavaScript does. */
export function withErrorsOf<T>(description: Description, body: () => T): T {
  try {
    return body();
  } catch (error) {
    if (!(error instanceof Error) || error instanceof DOMException) throw error;
    const names = [...description.inputs, ...description.options].map(({ name }) => name);
    const message = error.message
      .replace(/^\w+: /, "")
      .replace(/\b[a-z]+(_[a-z]+)+\b/g, (name) => (names.includes(camelCase(name)) ? camelCase(name) : name))
      .replace(/pass a status buffer in the context.*/, "pass `status`, or `check: false`");
    throw new (error.constructor as ErrorConstructor)(`${description.name}: ${message}`);
  }
}
