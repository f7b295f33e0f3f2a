// Only compiled. The lines that expect an error must have one.
import { load, Tensor } from "tensorsort";
import { attach, GpuTensor } from "tensorsort/webgpu";

export async function calls(encoder: GPUCommandEncoder, keys: GpuTensor, matrix: Tensor<Float32Array>) {
  const cpu = await load();
  const sorted: Float32Array = cpu.sort(new Float32Array(3), { descending: true });
  const indices: Int32Array = cpu.topk(matrix, 2, { lengths: [1, 2] }).indices.data;
  const middle: number = cpu.median(sorted);
  const token: number = cpu.sample(sorted, { seed: 1 });
  const tokens: Int32Array = cpu.sample(sorted, { seed: 1, n: 2 });
  // @ts-expect-error
  cpu.sort(sorted, { nan: "first" });
  // @ts-expect-error
  cpu.sort(keys);

  const gpu = await attach();
  const moved: GpuTensor = gpu.into(encoder).sortPairs(keys, keys, { count: keys, check: false, out: { keys } }).values;
  // @ts-expect-error
  gpu.into(encoder).sort(sorted);
  // @ts-expect-error
  gpu.into(encoder).sortKeys(keys, { count: 5 });
  cpu.sortKeys(sorted, { count: 2, check: false });
  return [indices, middle, token, tokens, moved];
}
