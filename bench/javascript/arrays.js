// Times the JavaScript package beside the language's own sorts: the best of five calls on a million float32.
import { load } from "../../js/dist/index.js";

function best(work) {
  const times = Array.from({ length: 5 }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return Math.min(...times);
}

const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const DATA = { normal, "16 values": () => Math.floor(16 * Math.random()), "tanh(5 x)": () => Math.tanh(5 * normal()) };

load().then((cpu) => {
  console.log(`Node ${process.version}\n\n| Work | tensorsort (ms) | JavaScript (ms) | Ratio |\n|---|---:|---:|---:|`);
  for (const [name, draw] of Object.entries(DATA)) {
    const x = new Float32Array(1e6).map(draw);
    const byKey = (a, b) => x[a] - x[b];
    // Each has our call, the target, and the language's ways.
    const rows = {
      argsort: [() => cpu.argsort(x), 10, () => Int32Array.from(x.keys()).sort(byKey), () => Array.from(x.keys()).sort(byKey)],
      sort: [() => cpu.sort(x), 3, () => x.slice().sort()],
    };
    for (const [operation, [ours, target, ...peers]] of Object.entries(rows)) {
      if (ours().join() !== peers[0]().join()) throw new Error(`${operation} differs from JavaScript's, so it was not timed`);
      const [own, peer] = [best(ours), Math.min(...peers.map(best))];
      console.log(`| \`${operation}\`, ${name} | ${own.toFixed(1)} | ${peer.toFixed(0)} | ${(peer / own).toFixed(1)}x (≥ ${target}) |`);
    }
  }
});
