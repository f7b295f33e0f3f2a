// The part of WebGPU that this package calls, for a TypeScript whose DOM library has none. It is not shipped.

interface GPUBuffer {
  readonly size: number;
  readonly usage: number;
  getMappedRange(): ArrayBuffer;
  mapAsync(mode: number): Promise<void>;
  unmap(): void;
  destroy(): void;
}

interface GPUComputePassEncoder {
  setPipeline(pipeline: object): void;
  setBindGroup(index: number, group: object): void;
  dispatchWorkgroups(count: number): void;
  dispatchWorkgroupsIndirect(buffer: GPUBuffer, offset: number): void;
  end(): void;
}

interface GPUCommandEncoder {
  beginComputePass(descriptor?: object): GPUComputePassEncoder;
  copyBufferToBuffer(from: GPUBuffer, fromOffset: number, to: GPUBuffer, toOffset: number, bytes: number): void;
  finish(): object;
}

interface GPUDevice {
  readonly limits: Record<string, number>;
  readonly adapterInfo?: { isFallbackAdapter?: boolean };
  readonly lost: Promise<{ reason: string; message: string }>;
  readonly queue: { submit(commands: object[]): void };
  createBuffer(descriptor: { size: number; usage: number; mappedAtCreation?: boolean; label?: string }): GPUBuffer;
  createBindGroup(descriptor: object): object;
  createBindGroupLayout(descriptor: object): object;
  createCommandEncoder(): GPUCommandEncoder;
  createComputePipeline(descriptor: object): object;
  createComputePipelineAsync(descriptor: object): Promise<object>;
  createPipelineLayout(descriptor: object): object;
  createShaderModule(descriptor: { code: string; label?: string }): object;
}

interface Navigator {
  readonly gpu?: {
    requestAdapter(options?: object): Promise<{
      readonly limits: Record<string, number>;
      requestDevice(descriptor?: object): Promise<GPUDevice>;
    } | null>;
  };
}

declare const GPUBufferUsage: Record<"MAP_READ" | "COPY_SRC" | "COPY_DST" | "UNIFORM" | "STORAGE" | "INDIRECT", number>;
declare const GPUMapMode: { READ: number };
declare const GPUShaderStage: { COMPUTE: number };
