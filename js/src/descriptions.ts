// The library's own description of each operation (tensorsort/generic.h), with JavaScript's spelling of names.
import { checkedDtype, codeOf } from "./dtypes.js";
import { halves, Heap, Module } from "./heap.js";

const [HOLDS_INTEGERS, INPUT_LIST] = [1, 4];
const [AXIS, FLAG, CHOICE, DTYPE, REAL, AXES] = [2, 3, 4, 5, 6, 7];
const NO_AXIS = -(2 ** 31);

export interface Option {
  name: string;
  kind: number;
  initial: number[];
  choices: string[];
}

export interface Description {
  address: number;
  name: string;
  inputs: { name: string; holdsIntegers: boolean; isList: boolean }[];
  options: Option[];
  /** "out" for the only one, or else its field in the object that holds them. */
  results: string[];
}

export const camelCase = (name: string): string => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

function describe(heap: Heap, address: number): Description {
  const [name, , inputCount, optionCount, resultCount] = heap.words(address, 5);
  const records = (firstWord: number, words: number, count: number) =>
    Array.from({ length: count }, (_, number) => heap.words(address + 4 * (firstWord + words * number), words));
  const texts = (list: number): string[] => {
    const [first] = list === 0 ? [0] : heap.words(list, 1);
    return first === 0 ? [] : [heap.text(first), ...texts(list + 4)];
  };
  return {
    address,
    name: camelCase(heap.text(name)),
    inputs: records(5, 3, inputCount).map(([name, holds, flags]) => ({
      name: camelCase(heap.text(name)),
      holdsIntegers: holds === HOLDS_INTEGERS,
      isList: (flags & INPUT_LIST) !== 0,
    })),
    options: records(42, 6, optionCount).map(([name, kind, low, high, choices]) => ({
      name: camelCase(heap.text(name)),
      kind,
      initial: [low, high],
      choices: texts(choices),
    })),
    results: records(138, 3, resultCount).map(([name]) => camelCase(heap.text(name).replace("out.", ""))),
  };
}

export function describeAll(module: Module): Map<string, Description> {
  const all = new Map<string, Description>();
  Heap.during(module, (heap) => {
    for (let address; (address = module._ts_operation_at(all.size) >>> 0) !== 0; ) {
      const description = describe(heap, address);
      all.set(description.name, description);
    }
  });
  return all;
}

/** The two words of a ts_value. */
export function encodeOption({ name, kind, initial, choices }: Option, value: unknown): number[] {
  const refuse = (needed: string) => new TypeError(`${name} is ${String(value)}; it must be ${needed}`);
  if (value === undefined) return name === "indexDtype" ? halves(codeOf("int32")) : initial;
  switch (kind) {
    case FLAG:
      if (typeof value !== "boolean") throw refuse("true or false");
      return halves(Number(value));
    case CHOICE:
      if (!choices.includes(value as string)) throw refuse(`one of "${choices.join('", "')}"`);
      return halves(choices.indexOf(value as string));
    case DTYPE:
      return halves(codeOf(checkedDtype(name, value)));
    case REAL:
      if (typeof value !== "number") throw refuse("a number");
      return [...new Uint32Array(Float64Array.of(value).buffer)];
  }
  if (kind === AXIS && value === null) return halves(NO_AXIS);
  if (typeof value === "bigint" && (kind === AXES || name === "reversedKeys")) return halves(value);
  if (!Number.isSafeInteger(value)) throw refuse("an integer");
  // The library keeps the lowest int32 for "none".
  if ((value as number) <= NO_AXIS) throw new RangeError(`${name} is ${value}, which is out of range`);
  return halves(value as number);
}
