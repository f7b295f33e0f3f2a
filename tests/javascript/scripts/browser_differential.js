import { load } from "tensorsort";
import { attach } from "tensorsort/webgpu";
import { defaultDevice, submit } from "./default_device.js";
import { compare, onCpu } from "./differential.js";

export default async function () {
  const cases = await (await fetch("cases.json")).json();
  const gpu = await attach(await defaultDevice());
  const onGpu = {
    run: (method, inputs, options) =>
      submit(gpu.device, (encoder) => gpu.into(encoder)[method](...inputs, { ...options, check: false })),
    place: (tensor) => gpu.upload(tensor),
    read: (tensor) => gpu.read(tensor),
  };
  return {
    cpu: await compare(cases, onCpu(await load())),
    gpu: await compare(cases.filter(({ method }) => !method.startsWith("unique")), onGpu),
  };
}
