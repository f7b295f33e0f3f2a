// Runs the calls of cases.py, and compares the bits of their results.

function fromJson(value, place) {
  if (Array.isArray(value)) return value.map((one) => fromJson(one, place));
  if (typeof value !== "object" || value === null) return value;
  if (!("base64" in value)) return Object.fromEntries(Object.entries(value).map(([name, one]) => [name, fromJson(one, place)]));
  const text = atob(value.base64);
  const data = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return place({ data, dtype: value.dtype, shape: value.shape });
}

const byName = (results) => ("dtype" in results ? { out: results } : results);

// `run(method, inputs, options)` makes one call. `place` moves a host tensor to the back end, and `read` back.
export async function compare(cases, { run, place, read }) {
  const failures = [];
  for (const { seed, method, inputs, options, expected } of cases) {
    try {
      const results = byName(await run(method, fromJson(inputs, place), fromJson(options, place)));
      const wanted = byName(fromJson(expected, (tensor) => tensor));
      if (`${Object.keys(results)}` !== `${Object.keys(wanted)}`) throw new Error(`the results are ${Object.keys(results)}`);
      for (const [name, { data, dtype, shape }] of Object.entries(wanted)) {
        const result = results[name];
        if (result.dtype !== dtype || `${result.shape}` !== `${shape}`) throw new Error(`${name} is ${result.dtype} [${result.shape}]`);
        const bytes = new Uint8Array((await read(result)).buffer);
        const first = data.findIndex((byte, at) => byte !== bytes[at]);
        if (first >= 0 || bytes.length !== data.length) throw new Error(`${name} differs at byte ${first}`);
      }
    } catch (error) {
      failures.push(`${method}, seed ${seed}: ${error.message}`);
    }
  }
  return { ran: cases.length, failures };
}

export const onCpu = (cpu) => ({
  run: (method, inputs, options) => cpu[method](...inputs, options),
  place: (tensor) => tensor,
  read: (tensor) => tensor.data,
});
