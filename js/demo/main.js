// Each frame culls the points, sorts those in view from far to near, and draws them. Their number stays on the GPU.
import { attach } from "tensorsort/webgpu";
import { makeScene } from "./scene.js";

const POINTS = Number(new URLSearchParams(location.search).get("points")) || 1e6;
const element = (id) => document.getElementById(id);
const show = (id, text) => (element(id).textContent = text);
const milliseconds = (time) => `${time.toFixed(time < 10 ? 2 : 0)} ms`;

// Times one compute pass by the GPU's own clock.
function makeClock(gpu) {
  const querySet = gpu.device.createQuerySet({ type: "timestamp", count: 2 });
  const buffer = gpu.device.createBuffer({ size: 16, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
  return {
    timestampWrites: { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 },
    resolve: (encoder) => encoder.resolveQuerySet(querySet, 0, 2, buffer, 0),
    read: () => gpu.read({ buffer, dtype: "uint64" }).then(([start, end]) => Number(end - start) / 1e6),
  };
}

async function main() {
  const adapter = navigator.gpu && (await navigator.gpu.requestAdapter({ powerPreference: "high-performance" }));
  if (!adapter) throw new Error("This browser has no WebGPU, or no adapter for it.");
  const requiredFeatures = ["timestamp-query"].filter((name) => adapter.features.has(name));
  const device = await adapter.requestDevice({ requiredFeatures });
  device.onuncapturederror = ({ error }) => show("error", error.message);
  show("device", `tensorsort, on ${adapter.info.isFallbackAdapter ? "a software GPU" : "the GPU"}`);
  const canvas = document.querySelector("canvas");
  const context = canvas.getContext("webgpu");
  const format = navigator.gpu.getPreferredCanvasFormat();
  context.configure({ device, format });

  const gpu = await attach(device);
  const scene = await makeScene(device, format, POINTS);
  const { depths, listed, count } = scene;
  const sort = (operations) =>
    operations.sortPairs(depths, listed, { count, descending: true, check: false, out: { keys: depths, values: listed } });
  await gpu.prepare(sort);

  const clock = requiredFeatures.length > 0 && makeClock(gpu);
  const rival = new Worker("array_sort.js");
  rival.onmessage = ({ data }) => show("theirs", milliseconds(data));
  // The count is read back only to display it.
  const report = async (frame) => {
    const [[visible], time] = await Promise.all([gpu.read(count), clock && clock.read()]);
    show("visible", `${visible.toLocaleString("en")} of ${POINTS.toLocaleString("en")}`);
    show("ours", clock ? milliseconds(time) : "this browser has no GPU clock");
    if (frame % 600 === 0) rival.postMessage(visible);
  };

  for (let frame = 0, reported; ; ++frame) {
    const now = await new Promise(requestAnimationFrame);
    if (canvas.width !== innerWidth || canvas.height !== innerHeight) [canvas.width, canvas.height] = [innerWidth, innerHeight];
    const encoder = device.createCommandEncoder();
    scene.cull(encoder, 0.5 * Math.sin(now / 4000), canvas.width / canvas.height);
    const pass = encoder.beginComputePass({ timestampWrites: clock ? clock.timestampWrites : undefined });
    if (element("sorts").checked) sort(gpu.into(pass));
    pass.end();
    if (clock) clock.resolve(encoder);
    scene.draw(encoder, context.getCurrentTexture().createView());
    device.queue.submit([encoder.finish()]);
    canvas.dispatchEvent(new CustomEvent("frame", { detail: { gpu, depths, count } }));
    // One frame runs while the next is recorded; a slow device must not fall further behind.
    const earlier = reported;
    reported = report(frame);
    await earlier;
  }
}

main().catch((error) => show("error", error.message));
