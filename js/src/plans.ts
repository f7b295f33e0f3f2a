// Asks the library for a call's dispatches. It makes no WebGPU call, except through the `Memory` that it is given.
// The arrays of words are the structs of tensorsort/shader.h, whose layouts native/layouts.cpp checks.
import { Call, Named, Placed, withErrorsOf } from "./call.js";
import { describeAll, Description } from "./descriptions.js";
import { checkedDtype, itemBytes } from "./dtypes.js";
import { halves, Heap, joined, Module } from "./heap.js";
import { checkedIntegers, countOf, GpuTensor } from "./tensors.js";

const WEBGPU = 15;
const CHECK_NEVER = -1;
const BINDINGS = 5;

/** As ts_dispatch. */
export interface Dispatch {
  kernel: string;
  code: () => string;
  workgroups: number;
  constants: Uint32Array;
  specialization: number[];
  bindings: ({ buffer: GPUBuffer; offset: number; size: number } | undefined)[];
  kind: "direct" | "sizing" | "indirect";
  indirectOffset: number;
}

export interface Memory {
  result(name: string, bytes: number): GPUBuffer;
  /** At least this large. */
  workspace(bytes: number): GPUBuffer;
}

/** Gives one call's buffers the addresses that the library works with. */
class Imports {
  readonly buffers: GPUBuffer[] = [];
  private readonly addresses: number[] = [];

  constructor(private readonly heap: Heap, readonly device: number[]) {}

  address(buffer: GPUBuffer): number {
    if (!this.buffers.includes(buffer)) {
      if (buffer.size >= 2 ** 32) throw new RangeError("a call's buffers may have 4 GiB in all");
      const address = this.heap.store([0]);
      // A buffer's handle is its place in the list, from 1, since 0 marks an unused binding.
      this.heap.call("ts_import_buffer", this.heap.store(this.device), this.buffers.length + 1, buffer.size - (buffer.size % 4), address);
      this.buffers.push(buffer);
      this.addresses.push(this.heap.words(address, 1)[0]);
    }
    return this.addresses[this.buffers.indexOf(buffer)];
  }

  place(name: string, value: unknown): Placed {
    const { buffer, dtype, shape, offset = 0, strides } = (value ?? {}) as GpuTensor;
    if (typeof buffer?.usage !== "number") throw new TypeError(`${name} must be on the GPU: { buffer, dtype, shape }, with a GPUBuffer`);
    if ((buffer.usage & GPUBufferUsage.STORAGE) === 0) throw new TypeError(`${name} is in a buffer that lacks the usage STORAGE`);
    const item = itemBytes(checkedDtype(`${name}.dtype`, dtype));
    if (!Number.isSafeInteger(offset) || offset < 0 || offset > buffer.size || offset % item !== 0)
      throw new RangeError(`${name}.offset is ${offset}; it must be a multiple of ${item} within the buffer's ${buffer.size} bytes`);
    const sizes = shape === undefined ? [Math.floor((buffer.size - offset) / item)] : checkedIntegers(`${name}.shape`, shape, 0);
    if (strides !== undefined && checkedIntegers(`${name}.strides`, strides, -Infinity).length !== sizes.length)
      throw new TypeError(`${name} has ${strides.length} strides for ${sizes.length} axes`);
    const placed = { address: 0, dtype, shape: sizes, strides };
    if (countOf(sizes) === 0) return placed;
    // Checked here, because addresses of 32 bits would wrap around.
    const reach = (sign: number) => sizes.reduce((sum, size, axis) => sum + Math.max(sign * (size - 1) * (strides?.[axis] ?? countOf(sizes.slice(axis + 1))), 0), 0);
    const [begin, end] = [offset - item * reach(-1), offset + item * (reach(1) + 1)];
    // Shaders work on whole words.
    const usable = buffer.size - (buffer.size % 4);
    if (begin < 0 || end > usable)
      throw new RangeError(`${name} takes bytes ${begin} to ${end} of a buffer that has ${usable}${usable < buffer.size ? " in whole words" : ""}`);
    return { ...placed, address: this.address(buffer) + offset };
  }

  forget(): void {
    for (const address of this.addresses) this.heap.call("ts_free", this.heap.store(this.device), address);
  }
}

function readDispatch(heap: Heap, address: number, buffers: GPUBuffer[]): Dispatch {
  const { module } = heap;
  const words = heap.words(address, 72);
  const [kernel, code, codeBytes, , workgroups] = words;
  return {
    kernel: heap.text(kernel),
    code: () => module.UTF8ToString(code, codeBytes),
    workgroups,
    constants: words.slice(5, 37),
    specialization: [words[37], words[38]],
    bindings: Array.from({ length: BINDINGS }, (_, number) => {
      const at = 40 + 6 * number;
      return words[at] === 0 ? undefined : { buffer: buffers[words[at] - 1], offset: joined(words, at + 2), size: joined(words, at + 4) };
    }),
    kind: (["direct", "sizing", "indirect"] as const)[words[70]],
    indirectOffset: words[71],
  };
}

export class Planner {
  private readonly descriptions: Map<string, Description>;
  private readonly device: number[];

  constructor(private readonly module: Module, limits: Record<string, number>, generic: boolean, private readonly memory: Memory) {
    this.descriptions = describeAll(module);
    this.device = Heap.during(module, (heap) => {
      const threads = Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX);
      const stored = heap.storeSized([
        0, ...halves(limits.maxStorageBufferBindingSize), limits.minStorageBufferOffsetAlignment,
        limits.maxComputeWorkgroupStorageSize, threads, limits.maxComputeWorkgroupsPerDimension, 0, Number(generic),
      ]);
      const device = heap.store([0, 0]);
      heap.call("ts_attach", heap.storeSized([WEBGPU, 0, 0, 0, 0, 0, stored]), device);
      return [...heap.words(device, 2)];
    });
  }

  /** With `shortest`, there is one dispatch for each pipeline that the call needs at any length from that one up. */
  plan(name: string, named: Named, shortest?: number): { returned: unknown; dispatches: Dispatch[] } {
    const description = this.descriptions.get(name) as Description;
    return withErrorsOf(description, () =>
      Heap.during(this.module, (heap) => {
        const imports = new Imports(heap, this.device);
        try {
          return this.planWith(heap, imports, new Call(heap, description, named, ["check", "status"]), named, shortest);
        } finally {
          imports.forget();
        }
      }),
    );
  }

  private planWith(heap: Heap, imports: Imports, call: Call, { check, status }: Named, shortest?: number) {
    if (call.description.name.startsWith("unique")) throw new TypeError("it would have to wait for the GPU; use the CPU's");
    if (check !== undefined && typeof check !== "boolean") throw new TypeError(`check is ${String(check)}; it must be true or false`);
    const inputs = call.inputs.map(({ name, value }) => (value === undefined ? undefined : imports.place(name, value)));
    const placeResults = (tensors: unknown[]) => tensors.map((one, number) => (one === undefined ? undefined : imports.place(call.nameOfResult(number), one)));
    const results = call.resultTypes(call.store(this.device, inputs, placeResults(call.outs))).map((type, number) => {
      if (call.outs[number] !== undefined || !type) return call.outs[number];
      const { dtype, shape } = type;
      return { buffer: this.memory.result(call.nameOfResult(number), countOf(shape) * itemBytes(dtype)), dtype, shape };
    });
    const stored = call.store(this.device, inputs, placeResults(results));
    const statusWord = status === undefined ? 0 : imports.place("status", { ...(status as object), dtype: "uint32", shape: [], strides: undefined }).address;
    const run = (plan: number, workspace: number, workspaceBytes: number, query: number) => {
      const prepareFrom = halves(shortest === undefined ? 0 : Math.max(shortest, 1));
      const context = [0, plan, workspace, workspaceBytes, query, 0, check === false ? CHECK_NEVER : 0, statusWord];
      const callbacksAndMethod = new Array<number>(7).fill(0);
      heap.call("ts_run", call.description.address, stored, heap.storeSized([...context, ...callbacksAndMethod, ...prepareFrom]), 0);
    };

    const [query, newPlan] = [heap.store([0]), heap.store([0])];
    // With a query, it only stores the workspace's size.
    run(0, 0, 0, query);
    const [bytes] = heap.words(query, 1);
    const workspace = bytes === 0 ? 0 : imports.address(this.memory.workspace(bytes));
    heap.call("ts_plan_create", newPlan);
    const [plan] = heap.words(newPlan, 1);
    try {
      run(plan, workspace, bytes, 0);
      const dispatches: Dispatch[] = [];
      for (let address; (address = this.module._ts_plan_dispatch(plan, dispatches.length) >>> 0) !== 0; )
        dispatches.push(readDispatch(heap, address, imports.buffers));
      return { returned: call.returned(results), dispatches };
    } finally {
      this.module._ts_plan_destroy(plan);
    }
  }
}
