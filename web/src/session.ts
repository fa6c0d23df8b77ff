import type { Engine } from "./engine.js";
import { read, runtime } from "./runtime.js";
import { Scope } from "./scope.js";
import { elementsOf, type Tensor, type TensorType } from "./tensor.js";
import { KIND, listOf, readValue, TYPE_NAMES, type Value, writeValue } from "./values.js";

/** A URL, a path in Node, or the bytes. */
export type Source = string | URL | Blob | Uint8Array | ArrayBufferLike;

export interface SessionOptions {
  /** Must have "wasm" or "cpu" among them. */
  executionProviders?: readonly (string | { name: string })[];
  /** The files that hold the model's weights, each under the name that the model gives it. */
  externalData?: readonly (string | { path: string; data: Source })[];
  freeDimensionOverrides?: Readonly<Record<string, number>>;
  graphOptimizationLevel?: keyof typeof LEVELS;
  /** At most `env.wasm.numThreads`. */
  intraOpNumThreads?: number;
  /** In bytes, for the load, the weights and the runs. */
  memoryLimit?: number;
  precision?: keyof typeof PRECISIONS;
  /** ONNX Runtime's other options are ignored. */
  [other: string]: unknown;
}

export interface RunOptions {
  /** In seconds. */
  timeout?: number;
  terminate?: boolean;
}

export interface ValueMetadata {
  name: string;
  isTensor: boolean;
  type?: TensorType;
  /** A free dimension is its name. */
  shape?: (number | string)[];
}

type Feeds = Readonly<Record<string, Value>>;

const LEVELS = { disabled: 0, basic: 1, extended: 2, layout: 2, all: 2 };
const PRECISIONS = { fp32: 0, fast: 3 };
const FOLDER = "/model/";

function choose(choices: Record<string, number>, option: string, name: string): number {
  if (Object.hasOwn(choices, name)) return choices[name];
  throw new TypeError(
    `${option} is '${name}', but must be one of: ${Object.keys(choices).join(", ")}`,
  );
}

async function bytesOf(source: Source): Promise<Uint8Array> {
  if (typeof source === "string" || source instanceof URL) return read(source);
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  return source instanceof Uint8Array ? source : new Uint8Array(source);
}

function writeOptions(scope: Scope, options: SessionOptions, threads: number): number {
  const { engine } = scope;
  const handle = scope.handle(engine._sard_options_create, engine._sard_options_release);
  const level = choose(LEVELS, "graphOptimizationLevel", options.graphOptimizationLevel ?? "all");
  const precision = choose(PRECISIONS, "precision", options.precision ?? "fp32");
  scope.check(engine._sard_options_set_optimization(handle, level));
  scope.check(engine._sard_options_set_precision(handle, precision));
  scope.check(
    engine._sard_options_set_threads(
      handle,
      Math.min(options.intraOpNumThreads || threads, threads),
    ),
  );
  scope.check(engine._sard_options_set_memory_limit(handle, BigInt(options.memoryLimit ?? 0)));
  for (const [name, size] of Object.entries(options.freeDimensionOverrides ?? {})) {
    scope.check(engine._sard_options_fix_dim(handle, scope.placeText(name)[0], BigInt(size)));
  }
  return handle;
}

// The files stay in JavaScript's memory, from where each weight is copied straight into its place.
function lendFile(scope: Scope, name: string, bytes: Uint8Array): void {
  const { FS } = scope.engine;
  const path = FOLDER + name.replace(/^\.\//, "");
  if (name.split("/").includes("..")) throw new Error(`'${name}' is outside the model's folder`);
  FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
  FS.writeFile(path, bytes, { canOwn: true });
  scope.defer(() => FS.unlink(path));
}

function describe(scope: Scope, port: number): ValueMetadata {
  const { engine } = scope;
  const name = scope.text(engine._sard_port_name(port));
  if (engine._sard_port_kind(port) !== KIND.tensor) return { name, isTensor: false };
  const shape = listOf(Math.max(engine._sard_port_rank(port), 0), (axis) => {
    const size = Number(engine._sard_port_dim(port, axis));
    return size >= 0 ? size : scope.text(engine._sard_port_dim_name(port, axis));
  });
  return {
    name,
    isTensor: true,
    type: TYPE_NAMES.get(engine._sard_port_element_type(port)),
    shape,
  };
}

function naming<Result>(what: string, call: () => Result): Result {
  try {
    return call();
  } catch (error) {
    if (error instanceof Error) error.message = `${what}: ${error.message}`;
    throw error;
  }
}

function fill(given: Tensor, result: Tensor): Tensor {
  const [has, needs] = [given, result].map(({ type, dims }) => `${type}[${dims}]`);
  if (has !== needs) throw new TypeError(`it is ${needs}, but the tensor for it is ${has}`);
  const elements = elementsOf(given.type, given.data);
  for (let index = 0; index < result.size; ++index) elements[index] = result.data[index];
  return given;
}

export class InferenceSession {
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly #engine: Engine;
  #handle: number;

  private constructor(scope: Scope, handle: number) {
    const engine = (this.#engine = scope.engine);
    this.#handle = handle;
    const info = engine._sard_session_info(handle);
    this.inputMetadata = listOf(engine._sard_model_input_count(info), (index) =>
      engine._sard_model_input(info, index),
    )
      .filter((port) => !engine._sard_port_has_default(port))
      .map((port) => describe(scope, port));
    this.outputMetadata = listOf(engine._sard_model_output_count(info), (index) =>
      describe(scope, engine._sard_model_output(info, index)),
    );
    this.inputNames = this.inputMetadata.map(({ name }) => name);
    this.outputNames = this.outputMetadata.map(({ name }) => name);
  }

  static create(model: Source, options?: SessionOptions): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: SessionOptions,
  ): Promise<InferenceSession>;
  static async create(
    model: Source,
    options: SessionOptions | number = {},
    length?: number,
    last?: SessionOptions,
  ): Promise<InferenceSession> {
    if (typeof options === "number") {
      return InferenceSession.create(new Uint8Array(model as ArrayBuffer, options, length), last);
    }
    const providers = (options.executionProviders ?? []).map((one) =>
      typeof one === "string" ? one : one.name,
    );
    if (providers.length > 0 && !providers.some((name) => name === "wasm" || name === "cpu")) {
      throw new Error(`Sard has the execution provider 'wasm', but not ${providers.join(", ")}`);
    }
    const files = (options.externalData ?? []).map((one) =>
      typeof one === "string" ? { path: one, data: one } : one,
    );
    const [{ engine, threads }, graph, ...weights] = await Promise.all([
      runtime(),
      bytesOf(model),
      ...files.map(({ data }) => bytesOf(data)),
    ]);
    const session = Scope.with(engine, (scope) => {
      const settings = writeOptions(scope, options, threads);
      lendFile(scope, "model.onnx", graph);
      files.forEach(({ path }, index) => lendFile(scope, path, weights[index]));
      const [path] = scope.placeText(FOLDER + "model.onnx");
      const load = (result: number) => engine._sard_session_load(path, settings, result);
      return new InferenceSession(scope, scope.result(load));
    });
    await engine.pthreadPoolReady; // Workers start only while this thread is idle.
    return session;
  }

  /** Only the nodes that `fetches` need are run. A tensor among them receives its output. */
  run<Output extends Value = Tensor>(
    feeds: Feeds,
    options?: RunOptions,
  ): Promise<Record<string, Output>>;
  run<Output extends Value = Tensor>(
    feeds: Feeds,
    fetches: readonly string[] | Feeds,
    options?: RunOptions,
  ): Promise<Record<string, Output>>;
  async run(
    feeds: Feeds,
    second: object = {},
    options?: RunOptions,
  ): Promise<Record<string, Value>> {
    if (this.#handle === 0) throw new Error("the session has been released");
    const named = Array.isArray(second)
      ? second
      : Object.keys(second).filter((name) => this.outputNames.includes(name));
    const limits = options ?? (named.length > 0 ? {} : (second as RunOptions));
    const outputs = Scope.with(this.#engine, (scope) =>
      this.#run(scope, feeds, named.length > 0 ? named : this.outputNames, limits),
    );
    for (const name of Array.isArray(second) ? [] : named) {
      const given = (second as Feeds)[name] as Tensor | null;
      if (given)
        outputs[name] = naming(`output '${name}'`, () => fill(given, outputs[name] as Tensor));
    }
    return outputs;
  }

  async release(): Promise<void> {
    this.#engine._sard_session_release(this.#handle);
    this.#handle = 0;
  }

  #run(
    scope: Scope,
    feeds: Feeds,
    names: readonly string[],
    options: RunOptions,
  ): Record<string, Value> {
    const engine = this.#engine;
    const indexOf = (find: Engine["_sard_session_input_index"], name: string) =>
      scope.result((result) => find(this.#handle, scope.placeText(name)[0], result));
    // The words of SardBoundInput and of SardBoundOutput. The inputs are copies, and so may be overwritten.
    const inputs = Object.entries(feeds).map(([name, value]) => [
      indexOf(engine._sard_session_input_index, name),
      naming(`input '${name}'`, () => writeValue(scope, value)),
      1,
    ]);
    const outputs = names.map((name) => [
      indexOf(engine._sard_session_output_index, name),
      0,
      0,
      0,
    ]);
    const [given, wanted] = [inputs, outputs].map((rows) =>
      scope.place(Uint32Array.from(rows.flat())),
    );
    const limits = scope.handle(engine._sard_run_options_create, engine._sard_run_options_release);
    scope.check(engine._sard_run_options_set_timeout(limits, options.timeout ?? 0));
    scope.check(engine._sard_run_options_set_terminate(limits, options.terminate ? 1 : 0));
    scope.check(
      engine._sard_session_run_bound(
        this.#handle,
        limits,
        given,
        inputs.length,
        wanted,
        names.length,
      ),
    );
    const results = names.map((_, index) => scope.word(wanted + 16 * index + 12));
    scope.defer(() => results.forEach((result) => engine._sard_value_release(result)));
    return Object.fromEntries(
      names.map((name, index) => [
        name,
        naming(`output '${name}'`, () => readValue(scope, results[index])),
      ]),
    );
  }
}
