// Sorts pairs in place in an open pass, frame after frame, with a different number of them each time.
import { attach } from "tensorsort/webgpu";
import { defaultDevice, submit } from "./default_device.js";

const FRAMES = 120;

// `sort(operations, keys, values, count, visible)` sorts the first `visible` pairs, a number that `count` holds too.
export async function runFrames(length, options, sort) {
  const device = await defaultDevice();
  const gpu = await attach(device, options);
  const depths = new Float32Array(length).map((_, at) => Math.round(1000 * Math.sin(at * at)) + 0.5);
  const numbers = Uint32Array.from(depths.keys());
  const [keys, values, count] = [depths, numbers, new Uint32Array(1)].map((array) => gpu.upload(array));
  await gpu.prepare((operations) => sort(operations, keys, values, count, length));
  const prepared = device.compiled;
  let wrong = 0;
  for (let frame = 0; frame < FRAMES; ++frame) {
    const visible = Math.round((length + 1) ** (frame / (FRAMES - 1))) - 1;
    for (const [tensor, array] of [[keys, depths], [values, numbers], [count, Uint32Array.of(visible)]])
      device.queue.writeBuffer(tensor.buffer, 0, array);
    await submit(device, (encoder) => {
      const pass = encoder.beginComputePass();
      sort(gpu.into(pass), keys, values, count, visible);
      pass.end();
    });
    const expected = numbers.slice();
    expected.subarray(0, visible).sort((a, b) => depths[b] - depths[a] || a - b);
    wrong += (await gpu.read(values)).some((number, at) => number !== expected[at]);
  }
  return { frames: FRAMES, wrong, prepared, compiledLater: device.compiled - prepared };
}
