// What web.py does in a page, with either engine, and the values of browser.py.

export function fromJson(engine, value) {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map((item) => fromJson(engine, item));
  const { type, data, dims } = value;
  if (type === "string") return new engine.Tensor(type, data, dims);
  const Holder = type === "float16" ? Uint16Array : new engine.Tensor(type, []).data.constructor;
  const text = atob(data);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new engine.Tensor(type, new Holder(bytes.buffer), dims);
}

export function toJson(value) {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map(toJson);
  const { type, data, dims } = value;
  if (type === "string") return { type, data, dims };
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192)
    text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return { type, data: btoa(text), dims };
}

let run;

/** Gives the seconds from importing the engine to its first result, and the output `compared`. */
export async function start({ module, threads, options, compared }) {
  const given = await (await fetch("feeds.json")).json();
  const model = await (await fetch("model.onnx")).arrayBuffer();
  const began = performance.now();
  const engine = await import(module);
  engine.env.wasm.numThreads = threads;
  const session = await engine.InferenceSession.create(model, options);
  let seconds = (performance.now() - began) / 1000;
  const feeds = Object.fromEntries(
    session.inputNames.map((name) => [name, fromJson(engine, given[name])]),
  );
  run = () => session.run(feeds);
  seconds += await time(0);
  return [seconds, toJson((await run())[session.outputNames[compared]])];
}

/** The mean of as many runs as begin within that time. */
export async function time(seconds) {
  const began = performance.now();
  for (let runs = 1; ; ++runs) {
    await run();
    const passed = (performance.now() - began) / 1000;
    if (passed >= seconds) return passed / runs;
  }
}
