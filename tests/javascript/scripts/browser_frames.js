// The count stays on the GPU. The longest frames take two merge passes.
import { runFrames } from "./frames.js";

export default () =>
  runFrames(70000, { generic: false }, (operations, keys, values, count) =>
    operations.sortPairs(keys, values, { count, descending: true, check: false, out: { keys, values } }),
  );
