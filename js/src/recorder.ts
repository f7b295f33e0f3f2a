// Turns dispatches into WebGPU's commands, and keeps their pipelines.
import type { Dispatch } from "./plans.js";

const BINDINGS = 5;
const INDIRECT_BINDING = 2;
const INDIRECT_BYTES = 2048;
// No device asks more of a binding's offset.
const SPACING = 256;

const keyOf = ({ kernel, specialization }: Dispatch) => `${kernel} ${specialization}`;

export class Recorder {
  private readonly groupLayout: object;
  private readonly layout: object;
  /** A part of it for each binding that a dispatch leaves alone. */
  private readonly unused: GPUBuffer;
  private readonly indirect: GPUBuffer;
  private readonly modules = new Map<string, object>();
  private readonly pipelines = new Map<string, object>();

  constructor(private readonly device: GPUDevice) {
    const entries = Array.from({ length: BINDINGS + 1 }, (_, binding) => ({
      binding,
      visibility: GPUShaderStage.COMPUTE,
      buffer: { type: binding < BINDINGS ? "storage" : "uniform" },
    }));
    this.groupLayout = device.createBindGroupLayout({ entries });
    this.layout = device.createPipelineLayout({ bindGroupLayouts: [this.groupLayout] });
    this.unused = device.createBuffer({ size: BINDINGS * SPACING, usage: GPUBufferUsage.STORAGE });
    this.indirect = device.createBuffer({ size: INDIRECT_BYTES, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.INDIRECT });
  }

  private descriptor({ kernel, code, specialization }: Dispatch): object {
    if (!this.modules.has(kernel)) this.modules.set(kernel, this.device.createShaderModule({ label: kernel, code: code() }));
    const compute = { module: this.modules.get(kernel), entryPoint: "run", constants: { ...specialization } };
    return { label: kernel, layout: this.layout, compute };
  }

  async compile(dispatches: Dispatch[]): Promise<void> {
    const missing = new Map(dispatches.filter((one) => !this.pipelines.has(keyOf(one))).map((one) => [keyOf(one), one]));
    await Promise.all(
      [...missing].map(async ([key, dispatch]) => this.pipelines.set(key, await this.device.createComputePipelineAsync(this.descriptor(dispatch)))),
    );
  }

  record(target: GPUCommandEncoder | GPUComputePassEncoder, dispatches: Dispatch[]): void {
    if (dispatches.length === 0) return;
    const { device } = this;
    // WebGPU has no push constants.
    const constants = device.createBuffer({ size: dispatches.length * SPACING, usage: GPUBufferUsage.UNIFORM, mappedAtCreation: true });
    const mapped = new Uint32Array(constants.getMappedRange());
    const groups = dispatches.map((dispatch, number) => {
      if (!this.pipelines.has(keyOf(dispatch))) this.pipelines.set(keyOf(dispatch), device.createComputePipeline(this.descriptor(dispatch)));
      mapped.set(dispatch.constants, (number * SPACING) / 4);
      const resources = dispatch.bindings.map((range, binding) => range ?? { buffer: this.unused, offset: binding * SPACING, size: 4 });
      if (dispatch.kind === "sizing") resources[INDIRECT_BINDING] = { buffer: this.indirect, offset: 0, size: INDIRECT_BYTES };
      resources.push({ buffer: constants, offset: number * SPACING, size: dispatch.constants.byteLength });
      return device.createBindGroup({ layout: this.groupLayout, entries: resources.map((resource, binding) => ({ binding, resource })) });
    });
    constants.unmap();

    // Nothing has been recorded so far, and nothing from here on throws.
    const pass = "beginComputePass" in target ? target.beginComputePass({ label: "tensorsort" }) : target;
    dispatches.forEach((dispatch, number) => {
      pass.setPipeline(this.pipelines.get(keyOf(dispatch)) as object);
      pass.setBindGroup(0, groups[number]);
      if (dispatch.kind === "indirect") pass.dispatchWorkgroupsIndirect(this.indirect, dispatch.indirectOffset);
      else pass.dispatchWorkgroups(dispatch.workgroups);
    });
    if (pass !== target) pass.end();
  }

  destroy(): void {
    this.unused.destroy();
    this.indirect.destroy();
  }
}
