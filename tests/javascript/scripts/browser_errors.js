import { attach } from "tensorsort/webgpu";
import { defaultDevice } from "./default_device.js";

export default async function () {
  const device = await defaultDevice();
  const gpu = await attach(device);
  const messages = { commands: 0 };
  const operations = gpu.into({ beginComputePass: () => ++messages.commands });
  const tensor = (length, usage = GPUBufferUsage.STORAGE) => ({ buffer: device.createBuffer({ size: 4 * length, usage }), dtype: "float32" });
  const count = { ...tensor(1), dtype: "uint32" };
  const x = tensor(100);
  const withGpu = (value) => Object.defineProperty(navigator, "gpu", { value, configurable: true });
  const calls = {
    "no WebGPU": () => (withGpu(undefined), attach()),
    "no adapter": () => (withGpu({ requestAdapter: async () => null }), attach()),
    "no device": () => attach(null),
    "no encoder": () => gpu.into(device),
    "host data": () => operations.sort(new Float32Array(3)),
    "too small": () => operations.sort(x, { out: { ...tensor(10), shape: [100] } }),
    backwards: () => operations.sort({ ...x, strides: [-1] }),
    "no storage": () => operations.sortPairs(x, tensor(100, GPUBufferUsage.VERTEX)),
    "too large": () => operations.diag(tensor(20000)),
    "past a binding": () => operations.sortKeys({ ...x, shape: [4e7], strides: [0] }, { count, check: false }),
    unchecked: () => operations.sortKeys(x, { count }),
    overlap: () => operations.sort({ ...x, shape: [50] }, { out: { ...x, shape: [50], offset: 4 } }),
    unique: () => operations.unique(x),
    lost: async () => (device.destroy(), await device.lost, operations.sort(x)),
  };
  for (const [name, call] of Object.entries(calls))
    messages[name] = await Promise.resolve().then(call).then(() => "no error", String);
  return messages;
}
