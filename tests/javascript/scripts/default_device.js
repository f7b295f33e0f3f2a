// A device with WebGPU's default limits, which counts the pipelines that it compiles.

export async function defaultDevice() {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  device.compiled = 0;
  for (const name of ["createComputePipeline", "createComputePipelineAsync"]) {
    const create = device[name].bind(device);
    device[name] = (descriptor) => (++device.compiled, create(descriptor));
  }
  return device;
}

// Submits what `record(encoder)` records, and throws WebGPU's complaint if it has one.
export async function submit(device, record) {
  device.pushErrorScope("validation");
  const encoder = device.createCommandEncoder();
  const returned = record(encoder);
  device.queue.submit([encoder.finish()]);
  const error = await device.popErrorScope();
  if (error) throw new Error(error.message);
  return returned;
}
