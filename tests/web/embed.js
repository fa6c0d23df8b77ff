// usage: node embed.js FOLDER SENTENCE...
import { pipeline } from "@huggingface/transformers";

const [folder, ...sentences] = process.argv.slice(2);
const embed = await pipeline("feature-extraction", folder, {
  local_files_only: true,
  dtype: "fp32",
});
console.log(
  JSON.stringify((await embed(sentences, { pooling: "mean", normalize: true })).tolist()),
);
