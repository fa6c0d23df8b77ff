// Copies values into the engine and out of it.
import type { Scope } from "./scope.js";
import { arrayFor, elementsOf, requireSize, Tensor, TYPES, type TensorType } from "./tensor.js";

/** A sequence is an array, and an empty optional is null. */
export type Value = Tensor | Value[] | Map<string | bigint, string | number | bigint> | null;

export const KIND = { none: 0, tensor: 1, sequence: 2, map: 3 };

export const TYPE_NAMES = new Map<number, TensorType>(
  Object.entries(TYPES).map(([name, [number]]) => [number, name as TensorType]),
);

function create(scope: Scope, call: (result: number) => number): number {
  return scope.handle(call, scope.engine._sard_value_release);
}

// It may be another library's tensor, or have been changed since it was made.
function writeTensor(scope: Scope, { type, data, dims }: Tensor): number {
  const { engine } = scope;
  const elements = elementsOf(type, data);
  requireSize(dims, elements.length);
  const shape = scope.place(BigInt64Array.from(dims, BigInt));
  const tensor = create(scope, (result) =>
    engine._sard_tensor_create(TYPES[type][0], shape, dims.length, result),
  );
  if (Array.isArray(elements)) {
    elements.forEach((text, index) => {
      scope.check(engine._sard_tensor_set_string(tensor, index, ...scope.placeText(text)));
    });
  } else {
    scope.copy(elements, engine._sard_tensor_data(tensor));
  }
  return tensor;
}

/** A handle that ends with the scope. The values of a map are floats if they are numbers. */
export function writeValue(scope: Scope, value: Value): number {
  const { engine } = scope;
  if (value === null) return create(scope, engine._sard_none_create);
  if (Array.isArray(value)) {
    const items = scope.place(Uint32Array.from(value, (item) => writeValue(scope, item)));
    return create(scope, (result) => engine._sard_sequence_create(items, value.length, result));
  }
  if (value instanceof Map) {
    const [keys, values] = [[...value.keys()], [...value.values()]].map((list) => {
      const type =
        typeof list[0] === "string" ? "string" : typeof list[0] === "bigint" ? "int64" : "float32";
      return writeTensor(scope, new Tensor(type, list));
    });
    return create(scope, (result) => engine._sard_map_create(keys, values, result));
  }
  if (value?.dims === undefined) throw new TypeError("it is no Tensor");
  return writeTensor(scope, value);
}

export function listOf<Item>(length: number, item: (index: number) => Item): Item[] {
  return Array.from({ length }, (_, index) => item(index));
}

function readTensor(scope: Scope, tensor: number): Tensor {
  const { engine } = scope;
  const number = engine._sard_tensor_type(tensor);
  const type = TYPE_NAMES.get(number);
  if (!type) throw new Error(`JavaScript has no ${scope.text(engine._sard_type_name(number))}`);
  const shape = engine._sard_tensor_dims(tensor) >>> 0;
  const dims = listOf(engine._sard_tensor_rank(tensor), (axis) =>
    Number(scope.view.getBigInt64(shape + 8 * axis, true)),
  );
  const size = engine._sard_tensor_size(tensor) >>> 0;
  if (type === "string") {
    const length = scope.place(new Uint32Array(1));
    const textAt = (index: number) =>
      scope.text(engine._sard_tensor_string(tensor, index, length), scope.word(length));
    return new Tensor(type, listOf(size, textAt), dims);
  }
  const Holder = arrayFor(type);
  const bytes = scope.bytes(engine._sard_tensor_data(tensor), size * Holder.BYTES_PER_ELEMENT);
  return new Tensor(type, new Holder(bytes.slice().buffer), dims);
}

export function readValue(scope: Scope, value: number): Value {
  const { engine } = scope;
  switch (engine._sard_value_kind(value)) {
    case KIND.none:
      return null;
    case KIND.sequence:
      return listOf(engine._sard_sequence_size(value), (index) =>
        readValue(scope, engine._sard_sequence_item(value, index)),
      );
    case KIND.map: {
      const keys = readTensor(scope, engine._sard_map_keys(value)).data as string[];
      const values = readTensor(scope, engine._sard_map_values(value)).data;
      return new Map(listOf(keys.length, (index) => [keys[index], values[index]]));
    }
    default:
      return readTensor(scope, value);
  }
}
