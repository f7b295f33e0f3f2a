// A worker that times the usual way to depth-sort in JavaScript, for as many points as it is sent.
self.onmessage = ({ data: count }) => {
  const depths = new Float32Array(count).map(Math.random);
  const order = Array.from(depths.keys());
  const start = performance.now();
  order.sort((a, b) => depths[b] - depths[a]);
  self.postMessage(performance.now() - start);
};
