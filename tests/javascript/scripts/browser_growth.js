// The host knows the count, so each frame has a plan of its own.
import { runFrames } from "./frames.js";

export default () =>
  runFrames(70000, { generic: false }, (operations, allKeys, allValues, _, visible) => {
    const [keys, values] = [allKeys, allValues].map((tensor) => ({ ...tensor, shape: [visible] }));
    operations.sortPairs(keys, values, { descending: true, out: { keys, values } });
  });
