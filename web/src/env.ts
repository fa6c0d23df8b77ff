export interface Environment {
  wasm: {
    /** By default half the logical cores, up to 8. A page that is not cross-origin isolated has one. */
    numThreads?: number;
    /** The folder that holds the .wasm files, as a URL that ends in a slash. */
    wasmPaths?: string;
    /** "fixed" does without relaxed SIMD, so that every machine gives the same bits. */
    simd?: boolean | "fixed" | "relaxed";
    /** Ignored: a run takes the thread that calls it. */
    proxy?: boolean;
  };
  /** Ignored: Sard logs nothing. */
  logLevel?: string;
}

/** It is read when the first session is created. */
export const env: Environment = { wasm: {} };
