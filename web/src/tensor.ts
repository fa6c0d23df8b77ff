/** Each element type's number in ONNX, and the array that holds it. */
export const TYPES = {
  float32: [1, Float32Array],
  uint8: [2, Uint8Array],
  int8: [3, Int8Array],
  uint16: [4, Uint16Array],
  int16: [5, Int16Array],
  int32: [6, Int32Array],
  int64: [7, BigInt64Array],
  string: [8, Array],
  bool: [9, Uint8Array],
  float16: [10, Uint16Array], // its bits, where there is no Float16Array
  float64: [11, Float64Array],
  uint32: [12, Uint32Array],
  uint64: [13, BigUint64Array],
} as const;

export type TensorType = keyof typeof TYPES;
export type TensorData<Type extends TensorType = TensorType> = Type extends "string"
  ? string[]
  : (typeof TYPES)[Type][1]["prototype"];
type Elements = TensorData | Uint8ClampedArray | ReadonlyArray<number | bigint | boolean | string>;

const Halves = (globalThis as { Float16Array?: Uint16ArrayConstructor }).Float16Array;

export function arrayFor(type: TensorType): Uint8ArrayConstructor {
  return ((type === "float16" && Halves) || TYPES[type][1]) as Uint8ArrayConstructor;
}

function typeOf(data: Elements): TensorType {
  if (Array.isArray(data) && typeof data[0] === "string") return "string";
  if (Array.isArray(data) && typeof data[0] === "boolean") return "bool";
  if (data instanceof Uint8ClampedArray) return "uint8";
  const names = Object.keys(TYPES) as TensorType[];
  const found = names.find((name) => name !== "string" && data instanceof arrayFor(name));
  if (!found)
    throw new TypeError("name the tensor's type, as in new Tensor('float32', data, dims)");
  return found;
}

/** The elements in the array for their type. One that is right already is not copied. */
export function elementsOf(type: TensorType, data: Elements): TensorData {
  if (!Object.hasOwn(TYPES, type)) {
    throw new TypeError(`'${type}' is no tensor type; these are: ${Object.keys(TYPES).join(", ")}`);
  }
  const Holder = arrayFor(type);
  if (data instanceof Holder) return data;
  if (type === "float16" && data instanceof Uint16Array) {
    return new Holder(data.buffer as ArrayBuffer, data.byteOffset, data.length);
  }
  if (type === "uint8" && data instanceof Uint8ClampedArray) return Uint8Array.from(data);
  if (!Array.isArray(data) || (type === "float16" && !Halves)) {
    throw new TypeError(`the elements of a ${type} tensor must be in a ${Holder.name}`);
  }
  const list: unknown[] = type === "int64" || type === "uint64" ? data.map(BigInt) : data;
  return Holder.from(list as number[]);
}

export function requireSize(dims: readonly number[], length: number): void {
  if (!Array.isArray(dims) || !dims.every((dim) => Number.isSafeInteger(dim) && dim >= 0)) {
    throw new TypeError(`a tensor's dims must be whole numbers, but are [${dims}]`);
  }
  const size = dims.reduce((product, dim) => product * dim, 1);
  if (size !== length) throw new RangeError(`dims [${dims}] need ${size} elements, not ${length}`);
}

export class Tensor<Type extends TensorType = TensorType> {
  readonly type: Type;
  readonly data: TensorData<Type>;
  readonly dims: readonly number[];
  readonly size: number;
  readonly location = "cpu";

  constructor(type: Type, data: Elements, dims?: readonly number[]);
  constructor(data: Elements, dims?: readonly number[]);
  constructor(first: Type | Elements, second?: Elements, third?: readonly number[]) {
    const isNamed = typeof first === "string";
    this.type = isNamed ? first : (typeOf(first) as Type);
    this.data = elementsOf(this.type, isNamed ? second! : first) as TensorData<Type>;
    this.size = this.data.length;
    this.dims = (isNamed ? third : (second as number[] | undefined)) ?? [this.size];
    requireSize(this.dims, this.size);
  }

  reshape(dims: readonly number[]): Tensor<Type> {
    return new Tensor(this.type, this.data, dims);
  }

  async getData(): Promise<TensorData<Type>> {
    return this.data;
  }

  /** There is nothing to release: the elements are JavaScript's. */
  dispose(): void {}
}
