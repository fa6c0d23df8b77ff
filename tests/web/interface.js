// The package's interface, on the models that package_test.py saves beside this file.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { env, InferenceSession, Tensor } from "sard-web";

env.wasm.numThreads = 2;
const floats = (...values) => new Tensor("float32", values);
const counts = (...values) => new Tensor("int64", values);

async function assertUsable() {
  const session = await InferenceSession.create("pair.onnx");
  assert.deepEqual((await session.run({ a: floats(5, 7), b: floats(1, 2) })).y, floats(4, 5));
  await session.release();
}

test("ports, fetches and release", async () => {
  const bytes = readFileSync("pair.onnx");
  const session = await InferenceSession.create(bytes.buffer, bytes.byteOffset, bytes.length);
  assert.deepEqual(
    [session.inputNames, session.outputNames],
    [
      ["a", "b"],
      ["y", "z"],
    ],
  );
  assert.deepEqual(session.inputMetadata[0], {
    name: "a",
    isTensor: true,
    type: "float32",
    shape: ["n"],
  });
  for (const fetches of [["z"], { z: null }]) {
    assert.deepEqual(await session.run({ a: floats(3) }, fetches), { z: floats(-3) });
  }
  const z = floats(0);
  assert.equal((await session.run({ a: floats(4) }, { z })).z, z);
  assert.equal(z.data[0], -4);
  await assert.rejects(session.run({ a: floats(4, 5) }, { z }), /is float32\[2\]/);
  await session.release();
  await assert.rejects(session.run({}), /released/);
});

test("bad inputs and options", async () => {
  const session = await InferenceSession.create("pair.onnx", { freeDimensionOverrides: { n: 1 } });
  const b = floats(1);
  for (const [feeds, message] of [
    [{ b }, /missing input 'a'/],
    [{ a: b, b, c: b }, /'c'/],
    [{ a: counts(1), b }, /int64/],
    [{ a: floats(1, 2), b }, /'a'/],
    [{ a: undefined, b }, /input 'a': it is no Tensor/],
    [{ a: { type: "float32", data: [1], dims: [9] }, b }, /need 9 elements/],
  ]) {
    await assert.rejects(session.run(feeds), message);
  }
  await assert.rejects(session.run({ a: b, b }, { terminate: true }), /terminate/);
  await assert.rejects(InferenceSession.create("pair.onnx", { precision: "int3" }), /fp32, fast/);
  await assert.rejects(
    InferenceSession.create("pair.onnx", { executionProviders: ["webgpu"] }),
    /webgpu/,
  );
  assert.throws(() => new Tensor("float32", new Int32Array(1)), /Float32Array/);
});

test("bad models", async () => {
  const bytes = readFileSync("pair.onnx");
  await assert.rejects(InferenceSession.create("absent.onnx"), /absent/);
  await assert.rejects(
    InferenceSession.create(new TextEncoder().encode("<!doctype html>")),
    /HTML|web page/,
  );
  await assert.rejects(InferenceSession.create(bytes.subarray(0, 40)), /truncated|cut/);
  await assert.rejects(InferenceSession.create("deep.onnx"), /nest|deep/);
  await assertUsable();
});

test("exhausted memory", async () => {
  const session = await InferenceSession.create("sum_of_ones.onnx");
  // The first fits the limit, but not what is left of the memory.
  for (const size of [2 ** 30 - 2 ** 19, 2 ** 30 + 8, 2 ** 32 + 8, 2 ** 40]) {
    await assert.rejects(session.run({ shape: counts(size) }), /out of memory/);
  }
  assert.equal((await session.run({ shape: counts(1000) })).y.data[0], 1000);
  const limited = await InferenceSession.create("sum_of_ones.onnx", { memoryLimit: 1e6 });
  await assert.rejects(limited.run({ shape: counts(1e6) }), /limit of 1000000/);
  await assertUsable();
});

test("external data", async () => {
  await assert.rejects(InferenceSession.create("apart.onnx"), /'apart.data' is missing/);
  const session = await InferenceSession.create("apart.onnx", { externalData: ["./apart.data"] });
  assert.deepEqual((await session.run({ x: floats(1, 1) })).y, floats(3, 4));
});

test("maps", async () => {
  const session = await InferenceSession.create("zip.onnx");
  const { y } = await session.run({ x: floats(0.25, 0.75).reshape([1, 2]) });
  assert.deepEqual(y, [
    new Map([
      ["né", 0.25],
      ["猫", 0.75],
    ]),
  ]);
});
