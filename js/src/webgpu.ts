// The operations on GPUBuffers. They are recorded into the caller's commands, and nothing waits for the GPU.
import { bytesOf, checkedDtype, itemBytes, typedArray, TypedArray } from "./dtypes.js";
import { loaderOptions, LoadOptions, Module } from "./heap.js";
import { hostTensor } from "./host_data.js";
import { Operations } from "./operations.js";
import instantiate from "./planner.js";
import { Dispatch, Planner } from "./plans.js";
import { Recorder } from "./recorder.js";
import { countOf, GpuTensor, HostData } from "./tensors.js";

export type { Dtype, TypedArray } from "./dtypes.js";
export * from "./options.js";
export type { GpuTensor } from "./tensors.js";

/** A call that takes integers in a buffer, such as a count or indices, cannot wait to check them. It needs one of these. */
export interface Checks {
  /** A bad one makes its first word nonzero. Nothing else changes that word, so clear it yourself. */
  status?: { buffer: GPUBuffer; offset?: number };
  /** False does without a status. Either way, a bad count or length is clamped. */
  check?: boolean;
}

export type GpuOperations = Omit<Operations<GpuTensor, Checks>, "unique" | "uniqueSlices">;

export interface AttachOptions extends LoadOptions {
  /** Compiles far fewer pipelines, which are slower. By default, only on a software device. */
  generic?: boolean;
}

// The limits that make long rows faster or possible.
const WANTED_LIMITS = [
  "maxBufferSize", "maxStorageBufferBindingSize", "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup", "maxComputeWorkgroupSizeX",
];

const inWords = (bytes: number) => Math.max(Math.ceil(bytes / 4) * 4, 4);

export class Gpu {
  private readonly planner: Planner;
  private readonly recorder: Recorder;
  private workspace?: GPUBuffer;
  private endedBecause?: string;

  /** @internal */
  constructor(readonly device: GPUDevice, module: Module, generic: boolean) {
    this.planner = new Planner(module, device.limits, generic, {
      result: (name, bytes) => this.makeBuffer(name, bytes),
      workspace: (bytes) => this.workspaceOf(bytes),
    });
    this.recorder = new Recorder(device);
    device.lost.then(({ reason, message }) => (this.endedBecause = `the device is lost (${reason}): ${message}`));
  }

  private requireDevice(): void {
    if (this.endedBecause !== undefined) throw new Error(this.endedBecause);
  }

  private makeBuffer(name: string, bytes: number, mappedAtCreation = false): GPUBuffer {
    const most = this.device.limits.maxBufferSize;
    if (inWords(bytes) > most) throw new RangeError(`${name} needs ${bytes} bytes, and this device's maxBufferSize is ${most}`);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    return this.device.createBuffer({ label: `tensorsort ${name}`, size: inWords(bytes), usage, mappedAtCreation });
  }

  // One serves all calls, since they run in order. Commands may still use the old one, so it is only dropped.
  private workspaceOf(bytes: number): GPUBuffer {
    if (this.workspace && this.workspace.size >= bytes) return this.workspace;
    const roomy = Math.min(Math.ceil(1.25 * (this.workspace?.size ?? 0)), this.device.limits.maxBufferSize - 4);
    return (this.workspace = this.makeBuffer("the workspace", Math.max(bytes, roomy)));
  }

  /**
   * The operations, which record into an encoder that has no open pass, or into an open compute pass. There they
   * replace the pipeline and bind group 0. A result that `out` does not give gets a new buffer.
   */
  into(target: GPUCommandEncoder | GPUComputePassEncoder): GpuOperations {
    if (typeof target !== "object" || !target || !("beginComputePass" in target || "dispatchWorkgroups" in target))
      throw new TypeError("into: pass a GPUCommandEncoder or an open GPUComputePassEncoder");
    return new Operations((name, named) => {
      this.requireDevice();
      const { returned, dispatches } = this.planner.plan(name, named);
      this.recorder.record(target, dispatches);
      return returned;
    });
  }

  /**
   * Compiles the pipelines of the calls that `calls` makes, and makes room for their workspace, without blocking.
   * That covers the same calls with the first tensor's longest axis at any length down to `shortest`: by default 1,
   * except for a call with a `count`, which needs no other length.
   */
  async prepare(calls: (operations: GpuOperations) => unknown, { shortest }: { shortest?: number } = {}): Promise<void> {
    if (shortest !== undefined && !Number.isSafeInteger(shortest)) throw new TypeError(`shortest is ${shortest}; it must be an integer`);
    this.requireDevice();
    const wanted: Dispatch[] = [];
    await calls(
      new Operations((name, named) => {
        const usual = named.count === undefined ? 1 : Number.MAX_SAFE_INTEGER;
        const { returned, dispatches } = this.planner.plan(name, named, shortest ?? usual);
        wanted.push(...dispatches);
        return returned;
      }),
    );
    await this.recorder.compile(wanted);
    this.requireDevice();
  }

  /** Copies host data into a new buffer. */
  upload(host: HostData): GpuTensor & { shape: readonly number[] } {
    this.requireDevice();
    const { data, shape, dtype } = hostTensor("the data", host, false);
    const buffer = this.makeBuffer("the data", data.byteLength, true);
    new Uint8Array(buffer.getMappedRange()).set(bytesOf(data));
    buffer.unmap();
    return { buffer, dtype, shape };
  }

  /** Copies a tensor in C order to the host, after the commands that have been submitted. */
  async read({ buffer, dtype, shape, offset = 0, strides }: GpuTensor): Promise<TypedArray> {
    this.requireDevice();
    if ((buffer.usage & GPUBufferUsage.COPY_SRC) === 0) throw new TypeError("read: the buffer lacks the usage COPY_SRC");
    if (strides !== undefined) throw new TypeError("read: the tensor has strides; it must be in C order");
    const item = itemBytes(checkedDtype("read: dtype", dtype));
    const bytes = item * (shape ? countOf(shape) : Math.floor((buffer.size - offset) / item));
    const [skew, size] = [offset % 4, Math.ceil(((offset % 4) + bytes) / 4) * 4];
    if (!(offset >= 0 && bytes >= 0 && offset - skew + size <= buffer.size))
      throw new RangeError(`read: the tensor takes bytes ${offset} to ${offset + bytes} of a buffer that has ${buffer.size}`);
    const staging = this.device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    try {
      const encoder = this.device.createCommandEncoder();
      encoder.copyBufferToBuffer(buffer, offset - skew, staging, 0, size);
      this.device.queue.submit([encoder.finish()]);
      await staging.mapAsync(GPUMapMode.READ);
      return typedArray(dtype, staging.getMappedRange().slice(skew, skew + bytes));
    } finally {
      staging.destroy();
    }
  }

  /** Frees the workspace. Submit what has been recorded first. The device stays the caller's. */
  destroy(): void {
    this.endedBecause = "this attachment has been destroyed";
    this.workspace?.destroy();
    this.recorder.destroy();
  }
}

async function requestDevice(): Promise<GPUDevice> {
  const gpu = globalThis.navigator?.gpu;
  if (!gpu) throw new Error("WebGPU is not available here; a browser offers it only to pages from https or localhost");
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("WebGPU has no adapter for this machine's GPU");
  return adapter.requestDevice({ requiredLimits: Object.fromEntries(WANTED_LIMITS.map((name) => [name, adapter.limits[name]])) });
}

/** Fetches the planner, for your device or else for a new one with the adapter's highest limits. */
export async function attach(device?: GPUDevice, options: AttachOptions = {}): Promise<Gpu> {
  const attached = device === undefined ? await requestDevice() : device;
  if (typeof attached?.createComputePipeline !== "function") throw new TypeError("attach: device must be a GPUDevice, or left out");
  const generic = options.generic ?? attached.adapterInfo?.isFallbackAdapter ?? false;
  return new Gpu(attached, await instantiate(loaderOptions(options)), generic);
}
