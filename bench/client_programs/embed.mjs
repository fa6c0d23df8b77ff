import { InferenceSession, Tensor } from "onnxruntime-node";

const session = await InferenceSession.create(process.argv[2]);
const column = (at) => new Tensor(BigInt64Array.from({ length: 16 }, (_, i) => BigInt(at(i))), [1, 16]);
const inputs = {
  input_ids: column((i) => 2000 + i),
  attention_mask: column(() => 1),
  token_type_ids: column(() => 0),
};
const results = await session.run(inputs);
const start = performance.now();
for (let left = 200; left > 0; left--) await session.run(inputs);
console.log((performance.now() - start) / 200e3);
console.log(results.last_hidden_state.data.slice(0, 16).join("\n"));
