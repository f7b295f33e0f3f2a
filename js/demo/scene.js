// The points, and the passes that cull and draw them.

// A cloud around a trefoil knot.
function knot(count) {
  const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
  const points = new Float32Array(4 * count);
  for (let at = 0; at < points.length; at += 4) {
    const t = 2 * Math.PI * Math.random();
    const middle = [Math.sin(t) + 2 * Math.sin(2 * t), Math.cos(t) - 2 * Math.cos(2 * t), -1.2 * Math.sin(3 * t)];
    points.set([...middle.map((coordinate) => 0.9 * coordinate + 0.13 * normal()), t], at);
  }
  return points;
}

export async function makeScene(device, format, total) {
  const { STORAGE, COPY_SRC, COPY_DST, UNIFORM, VERTEX, INDIRECT } = GPUBufferUsage;
  const camera = device.createBuffer({ size: 12, usage: UNIFORM | COPY_DST });
  const points = device.createBuffer({ size: 16 * total, usage: STORAGE | COPY_DST });
  const depths = device.createBuffer({ size: 4 * total, usage: STORAGE | COPY_SRC });
  const listed = device.createBuffer({ size: 4 * total, usage: STORAGE | VERTEX });
  const draw = device.createBuffer({ size: 16, usage: STORAGE | INDIRECT | COPY_SRC | COPY_DST });
  device.queue.writeBuffer(points, 0, knot(total));

  const module = device.createShaderModule({ code: await (await fetch("points.wgsl")).text() });
  const over = { srcFactor: "one", dstFactor: "one-minus-src-alpha" };
  const indices = { arrayStride: 4, stepMode: "instance", attributes: [{ shaderLocation: 0, offset: 0, format: "uint32" }] };
  const culling = await device.createComputePipelineAsync({ layout: "auto", compute: { module } });
  const drawing = await device.createRenderPipelineAsync({
    layout: "auto",
    vertex: { module, buffers: [indices] },
    fragment: { module, targets: [{ format, blend: { color: over, alpha: over } }] },
    primitive: { topology: "triangle-strip" },
  });
  const bind = (pipeline, buffers) =>
    device.createBindGroup({
      layout: pipeline.getBindGroupLayout(0),
      entries: buffers.map((buffer, binding) => ({ binding, resource: { buffer } })),
    });
  const cullingGroup = bind(culling, [camera, points, depths, listed, draw]);
  const drawingGroup = bind(drawing, [camera, points]);

  return {
    // What cull() leaves for the sort: a depth and a number for each point in view, and how many those are.
    depths: { buffer: depths, dtype: "float32" },
    listed: { buffer: listed, dtype: "uint32" },
    count: { buffer: draw, dtype: "uint32", offset: 4, shape: [] },

    cull(encoder, angle, aspect) {
      device.queue.writeBuffer(camera, 0, Float32Array.of(angle, aspect, 20 / Math.sqrt(total)));
      device.queue.writeBuffer(draw, 0, Uint32Array.of(4, 0, 0, 0));
      const pass = encoder.beginComputePass();
      pass.setPipeline(culling);
      pass.setBindGroup(0, cullingGroup);
      pass.dispatchWorkgroups(Math.ceil(total / 256));
      pass.end();
    },

    draw(encoder, view) {
      const pass = encoder.beginRenderPass({
        colorAttachments: [{ view, clearValue: [0.02, 0.03, 0.05, 1], loadOp: "clear", storeOp: "store" }],
      });
      pass.setPipeline(drawing);
      pass.setBindGroup(0, drawingGroup);
      pass.setVertexBuffer(0, listed);
      pass.drawIndirect(draw, 0);
      pass.end();
    },
  };
}
