// Starts the WebAssembly module, once.
import createEngine, { type Engine } from "./engine.js";
import { env } from "./env.js";

interface NodeModules {
  "node:fs/promises": { readFile(path: string | URL): Promise<Uint8Array> };
  "node:os": { availableParallelism(): number };
}

// Bundlers do not take this for an import.
const { process } = globalThis as {
  process?: { getBuiltinModule?<Name extends keyof NodeModules>(name: Name): NodeModules[Name] };
};

const isFile = (place: string | URL) =>
  process?.getBuiltinModule !== undefined && !/^(https?|blob|data):/.test(String(place));

async function download(place: string | URL): Promise<Response> {
  const response = await fetch(place);
  if (!response.ok) throw new Error(`cannot fetch '${place}': ${response.status}`);
  return response;
}

/** From a URL or, in Node, a path. */
export async function read(place: string | URL): Promise<Uint8Array> {
  if (!isFile(place)) return new Uint8Array(await (await download(place)).arrayBuffer());
  const file = String(place).startsWith("file:") ? new URL(place) : place;
  return process!.getBuiltinModule!("node:fs/promises").readFile(file);
}

// One function: (v128) -> v128, which applies f32x4.relaxed_madd to its argument.
const RELAXED_PROBE = [
  [0, 97, 115, 109, 1, 0, 0, 0],
  [1, 6, 1, 96, 1, 123, 1, 123],
  [3, 2, 1, 0],
  [10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 133, 2, 11],
].flat();

async function compile(): Promise<WebAssembly.Module> {
  const { simd, wasmPaths } = env.wasm;
  const isRelaxed = simd !== "fixed" && WebAssembly.validate(Uint8Array.from(RELAXED_PROBE));
  // Bundlers look for this very form.
  const own = isRelaxed
    ? new URL("./relaxed.wasm", import.meta.url)
    : new URL("./engine.wasm", import.meta.url);
  const name = isRelaxed ? "relaxed.wasm" : "engine.wasm";
  const place = typeof wasmPaths === "string" ? wasmPaths + name : own;
  return isFile(place)
    ? WebAssembly.compile((await read(place)) as BufferSource)
    : WebAssembly.compileStreaming(download(place));
}

function threadCount(): number {
  if (globalThis.crossOriginIsolated === false) return 1;
  const cores =
    process?.getBuiltinModule?.("node:os").availableParallelism() ?? navigator.hardwareConcurrency;
  return env.wasm.numThreads || Math.min(8, Math.ceil(cores / 2));
}

export interface Runtime {
  engine: Engine;
  threads: number;
}

let started: Promise<Runtime> | undefined;

export function runtime(): Promise<Runtime> {
  started ??= new Promise<Runtime>((resolve, reject) => {
    const threads = (env.wasm.numThreads = threadCount());
    const compiled = compile();
    compiled.catch(reject);
    createEngine({
      helpers: threads - 1,
      instantiateWasm(imports, receive) {
        compiled
          .then(async (module) => receive(await WebAssembly.instantiate(module, imports), module))
          .catch(reject);
      },
    }).then((engine) => resolve({ engine, threads }), reject);
  }).catch((error) => {
    started = undefined; // The network may be back for the next try.
    throw error;
  });
  return started;
}
