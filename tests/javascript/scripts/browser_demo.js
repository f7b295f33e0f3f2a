// Opens the page of points in a frame, with fewer of them, and looks at what it has drawn.

export default async function () {
  const frame = Object.assign(document.createElement("iframe"), { width: 480, height: 320 });
  frame.src = "/node_modules/tensorsort/demo/?points=20000";
  document.body.append(frame);
  await new Promise((resolve) => (frame.onload = resolve));
  const page = frame.contentDocument;
  const text = (id) => page.getElementById(id).textContent;
  const canvas = page.querySelector("canvas");
  const copy = new OffscreenCanvas(480, 320).getContext("2d");
  // The page announces each frame just after submitting it, while the canvas can still be read.
  const scene = await new Promise((resolve, reject) => {
    setInterval(() => text("error") && reject(new Error(text("error"))), 100);
    canvas.addEventListener("frame", ({ detail }) => {
      if (!["ours", "theirs"].every((id) => text(id).includes("ms"))) return;
      copy.drawImage(canvas, 0, 0, 480, 320);
      resolve(detail);
    });
  });
  const [[visible], depths] = await Promise.all([scene.gpu.read(scene.count), scene.gpu.read(scene.depths)]);
  return {
    visible,
    isOrdered: depths.subarray(1, visible).every((depth, at) => depth <= depths[at]),
    litPixels: copy.getImageData(0, 0, 480, 320).data.filter((level, at) => at % 4 === 1 && level > 40).length,
    times: [text("ours"), text("theirs")],
  };
}
