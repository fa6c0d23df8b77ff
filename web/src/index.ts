import { env } from "./env.js";
import { InferenceSession } from "./session.js";
import { Tensor } from "./tensor.js";

export { env, InferenceSession, Tensor };
export type { RunOptions, SessionOptions, ValueMetadata } from "./session.js";
export type { TensorData, TensorType } from "./tensor.js";
export type { Value } from "./values.js";
export default { env, InferenceSession, Tensor };
