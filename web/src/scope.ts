import type { Engine } from "./engine.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** The engine's memory, and what a call holds there until it ends. */
export class Scope {
  #cleanups: (() => void)[] = [];
  #view: DataView;

  private constructor(readonly engine: Engine) {
    this.#view = new DataView(engine.wasmMemory.buffer);
  }

  static with<Result>(engine: Engine, body: (scope: Scope) => Result): Result {
    const scope = new Scope(engine);
    try {
      return body(scope);
    } finally {
      for (const cleanup of scope.#cleanups.reverse()) cleanup();
    }
  }

  defer(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  /** Any call may grow the memory, so no view of it lasts. */
  get view(): DataView {
    const { buffer } = this.engine.wasmMemory;
    return this.#view.buffer === buffer ? this.#view : (this.#view = new DataView(buffer));
  }

  // Addresses past 2 GB come back as negative numbers.
  bytes(address: number, length?: number): Uint8Array {
    return new Uint8Array(this.engine.wasmMemory.buffer, address >>> 0, length);
  }

  word(address: number): number {
    return this.view.getUint32(address >>> 0, true);
  }

  text(address: number, length = this.bytes(address).indexOf(0)): string {
    return decoder.decode(this.bytes(address, length).slice());
  }

  place(array: ArrayBufferView): number {
    const address = this.engine._malloc(array.byteLength + 1) >>> 0;
    if (address === 0) throw new Error("out of memory");
    this.defer(() => this.engine._free(address));
    this.copy(array, address);
    this.view.setUint8(address + array.byteLength, 0); // which ends a text
    return address;
  }

  copy({ buffer, byteOffset, byteLength }: ArrayBufferView, address: number): void {
    this.bytes(address, byteLength).set(new Uint8Array(buffer, byteOffset, byteLength));
  }

  /** Its address and its length in bytes. */
  placeText(text: string): [number, number] {
    const bytes = encoder.encode(text);
    return [this.place(bytes), bytes.length];
  }

  check(status: number): void {
    if (status !== 0) throw new Error(this.text(this.engine._sard_last_error()));
  }

  /** What a function stores through its last parameter. */
  result(call: (address: number) => number): number {
    const address = this.place(new Uint32Array(1));
    this.check(call(address));
    return this.word(address);
  }

  /** The same for a handle that ends with the scope. */
  handle(call: (address: number) => number, release: (handle: number) => void): number {
    const handle = this.result(call);
    this.defer(() => release(handle));
    return handle;
  }
}
