// The WebAssembly module: the functions of sard.h that the package calls, on addresses.

export interface Engine {
  _malloc(bytes: number): number;
  _free(address: number): void;
  _sard_last_error(): number;
  _sard_tensor_create(type: number, dims: number, rank: number, result: number): number;
  _sard_tensor_set_string(tensor: number, index: number, text: number, length: number): number;
  _sard_sequence_create(items: number, count: number, result: number): number;
  _sard_map_create(keys: number, values: number, result: number): number;
  _sard_none_create(result: number): number;
  _sard_value_release(value: number): void;
  _sard_value_kind(value: number): number;
  _sard_tensor_type(tensor: number): number;
  _sard_tensor_rank(tensor: number): number;
  _sard_tensor_dims(tensor: number): number;
  _sard_tensor_size(tensor: number): number;
  _sard_tensor_data(tensor: number): number;
  _sard_tensor_string(tensor: number, index: number, length: number): number;
  _sard_type_name(type: number): number;
  _sard_sequence_size(sequence: number): number;
  _sard_sequence_item(sequence: number, index: number): number;
  _sard_map_keys(map: number): number;
  _sard_map_values(map: number): number;
  _sard_model_input_count(info: number): number;
  _sard_model_output_count(info: number): number;
  _sard_model_input(info: number, index: number): number;
  _sard_model_output(info: number, index: number): number;
  _sard_port_name(port: number): number;
  _sard_port_kind(port: number): number;
  _sard_port_element_type(port: number): number;
  _sard_port_has_default(port: number): number;
  _sard_port_rank(port: number): number;
  _sard_port_dim(port: number, axis: number): bigint;
  _sard_port_dim_name(port: number, axis: number): number;
  _sard_options_create(result: number): number;
  _sard_options_release(options: number): void;
  _sard_options_set_threads(options: number, threads: number): number;
  _sard_options_set_memory_limit(options: number, bytes: bigint): number;
  _sard_options_set_optimization(options: number, level: number): number;
  _sard_options_set_precision(options: number, precision: number): number;
  _sard_options_fix_dim(options: number, name: number, size: bigint): number;
  _sard_session_load(path: number, options: number, result: number): number;
  _sard_session_release(session: number): void;
  _sard_session_info(session: number): number;
  _sard_session_input_index(session: number, name: number, result: number): number;
  _sard_session_output_index(session: number, name: number, result: number): number;
  _sard_run_options_create(result: number): number;
  _sard_run_options_release(options: number): void;
  _sard_run_options_set_timeout(options: number, seconds: number): number;
  _sard_run_options_set_terminate(options: number, terminate: number): number;
  _sard_session_run_bound(
    session: number,
    options: number,
    inputs: number,
    inputCount: number,
    outputs: number,
    outputCount: number,
  ): number;
  wasmMemory: WebAssembly.Memory;
  pthreadPoolReady?: Promise<unknown>;
  FS: {
    mkdirTree(path: string): void;
    writeFile(path: string, bytes: Uint8Array, options: { canOwn: boolean }): void;
    unlink(path: string): void;
  };
}

export default function createEngine(settings: {
  helpers: number;
  instantiateWasm(
    imports: WebAssembly.Imports,
    receive: (instance: WebAssembly.Instance, module: WebAssembly.Module) => void,
  ): void;
}): Promise<Engine>;
