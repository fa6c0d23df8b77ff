// Downloads MiniLM, and ranks lines by the similarity of their embeddings to a query's.
import { env, InferenceSession, Tensor } from "./sard/index.js";
import { Tokenizer } from "./tokenizers/tokenizers.mjs";

const MOST_TOKENS = 256;

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${url}`);
  const bytes = new Uint8Array(Number(response.headers.get("Content-Length")));
  const megabytes = (count) => (count / 1e6).toFixed(0);
  const reader = response.body.getReader();
  for (let done = 0, part; (part = (await reader.read()).value);) {
    bytes.set(part, done);
    done += part.length;
    const status = `Downloading the model: ${megabytes(done)} of ${megabytes(bytes.length)} MB`;
    postMessage({ status, share: done / bytes.length });
  }
  return bytes;
}

async function load() {
  const settings = ["tokenizer.json", "tokenizer_config.json"].map(async (url) =>
    (await fetch(url)).json(),
  );
  const session = await InferenceSession.create(await download("model.onnx"));
  const tokenizer = new Tokenizer(...(await Promise.all(settings)));
  // The sum of the tokens' vectors, scaled to length 1.
  return async (text) => {
    const ids = tokenizer.encode(text).ids.slice(0, MOST_TOKENS);
    const row = (numbers) => new Tensor("int64", numbers, [1, ids.length]);
    const { last_hidden_state: hidden } = await session.run({
      input_ids: row(ids),
      attention_mask: row(ids.map(() => 1)),
      token_type_ids: row(ids.map(() => 0)),
    });
    const sum = new Float32Array(hidden.dims[2]);
    hidden.data.forEach((value, at) => (sum[at % sum.length] += value));
    const length = Math.hypot(...sum);
    return sum.map((value) => value / length);
  };
}

const known = new Map();

async function search(embed, { query, lines }) {
  for (const line of lines) if (!known.has(line)) known.set(line, await embed(line));
  const threads = env.wasm.numThreads === 1 ? "1 thread" : `${env.wasm.numThreads} threads`;
  if (!query.trim()) return { status: `Ready, on ${threads}` };
  const began = performance.now();
  const wanted = await embed(query);
  const scoreOf = (line) => known.get(line).reduce((sum, value, at) => sum + value * wanted[at], 0);
  const found = lines
    .map((line) => ({ line, score: scoreOf(line) }))
    .sort((a, b) => b.score - a.score);
  return {
    status: `${(performance.now() - began).toFixed(1)} ms, on ${threads}`,
    found: found.slice(0, 8),
  };
}

const report = (work) =>
  work.then(postMessage, (error) => postMessage({ status: `That failed: ${error.message}` }));
const loaded = load();
onmessage = ({ data }) => report(loaded.then((embed) => search(embed, data)));
report(loaded.then(() => ({ status: "Reading the lines" })));
