// usage: node run_cases.js SIMD CASES RESULTS
import { readFileSync, writeFileSync } from "node:fs";
import * as sard from "sard-web";
import { fromJson, toJson } from "./web_page.js";

const [simd, cases, results] = process.argv.slice(2);
Object.assign(sard.env.wasm, { simd, numThreads: 2 });

async function run({ model, inputs }) {
  const session = await sard.InferenceSession.create(Buffer.from(model, "base64"));
  const outputs = await session.run(
    Object.fromEntries(session.inputNames.map((name, at) => [name, fromJson(sard, inputs[at])])),
  );
  await session.release();
  return session.outputNames.map((name) => toJson(outputs[name]));
}

const found = {};
for (const [name, one] of Object.entries(JSON.parse(readFileSync(cases)))) {
  found[name] = await run(one).catch((error) => error.message);
}
writeFileSync(results, JSON.stringify(found));
