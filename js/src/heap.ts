// A WebAssembly module's memory and functions.

type Exported = (...numbers: number[]) => number;

export interface Module {
  HEAPU8: Uint8Array;
  UTF8ToString(address: number, maxBytes?: number): string;
  [exported: `_${string}`]: Exported;
}

export interface LoadOptions {
  /** Where the .wasm file is, if it is not beside this package's scripts. */
  wasmUrl?: string | URL;
}

/** @internal */
export const loaderOptions = ({ wasmUrl }: LoadOptions) => (wasmUrl ? { locateFile: () => String(wasmUrl) } : {});

// By ts_status.
const ERRORS = [Error, TypeError, RangeError, RangeError, RangeError];

/** @internal The memory of one call, which `Heap.during` frees. */
export class Heap {
  private readonly blocks: number[] = [];

  private constructor(readonly module: Module) {}

  static during<T>(module: Module, body: (heap: Heap) => T): T {
    const heap = new Heap(module);
    try {
      return body(heap);
    } finally {
      heap.blocks.forEach((block) => module._free(block));
    }
  }

  allocate(bytes: number): number {
    // Elements of 16 bytes must be aligned to that, and malloc() aligns to 8.
    const block = bytes + 16 < 2 ** 32 ? this.module._malloc(bytes + 16) >>> 0 : 0;
    if (block === 0) throw new RangeError(`out of memory for ${bytes} bytes; WebAssembly has 4 GiB at most`);
    this.blocks.push(block);
    return Math.ceil(block / 16) * 16;
  }

  // A view ends when the memory grows, so take it after the last allocation.
  bytes(address: number, count: number): Uint8Array {
    return this.module.HEAPU8.subarray(address, address + count);
  }
  words(address: number, count: number): Uint32Array {
    return new Uint32Array(this.module.HEAPU8.buffer, address, count);
  }
  text(address: number): string {
    return this.module.UTF8ToString(address);
  }

  store(words: readonly number[]): number {
    const address = this.allocate(4 * words.length);
    this.words(address, words.length).set(words);
    return address;
  }
  /** For a struct whose first word is its size. */
  storeSized(words: readonly number[]): number {
    return this.store([4 + 4 * words.length, ...words]);
  }

  /** Calls a function of the C ABI, and throws if it fails. */
  call(name: string, ...numbers: number[]): void {
    const status = this.module[`_${name}`](...numbers);
    if (status !== 0) throw new (ERRORS[status] ?? Error)(this.text(this.module._ts_last_error() >>> 0));
  }
}

/** @internal The low and the high word of an int64. */
export const halves = (integer: number | bigint): number[] => [...new Uint32Array(BigInt64Array.of(BigInt(integer)).buffer)];
/** @internal */
export const joined = (words: Uint32Array, at: number): number => words[at] + words[at + 1] * 2 ** 32;
