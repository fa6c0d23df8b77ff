// Sard's C interface. docs/c-and-cpp.md shows it in use.
//
// A function that can fail returns a status, and sard_last_error() says what went wrong. A handle
// that arrives through a `**` parameter is the caller's to release, and is NULL after a failure.
// Pointers that are returned directly are borrowed from the handle that they came from. Accessors
// give 0 or NULL for a NULL handle, a value of another kind, or an index out of range. Paths
// are UTF-8, on Windows too.
//
// Later versions only add functions and constants, so programs keep working without a rebuild.
#ifndef SARD_SARD_H
#define SARD_SARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define SARD_EXPORT __declspec(dllexport)
#else
#define SARD_EXPORT __attribute__((visibility("default")))
#endif
#if defined(_WIN32) && !defined(SARD_BUILDING_LIBRARY)
#define SARD_API
#else
#define SARD_API SARD_EXPORT
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Errors ------------------------------------------------------------------------------------------

typedef int32_t SardStatus;
enum {
  SARD_OK = 0,
  SARD_FAILED = 1,            // an operator could not compute its result
  SARD_INVALID_ARGUMENT = 2,  // the caller's inputs or options are wrong
  SARD_INVALID_MODEL = 3,
  SARD_UNSUPPORTED = 4,  // the model is valid, but needs something that Sard lacks
  SARD_FILE_ERROR = 5,
  SARD_OUT_OF_MEMORY = 6,
  SARD_INTERNAL_ERROR = 7,
  SARD_STOPPED = 8  // the run reached its timeout, or was told to terminate
};

// The message of this thread's latest failure, valid until its next one.
SARD_API const char* sard_last_error(void);

SARD_API const char* sard_version(void);

// Element types -----------------------------------------------------------------------------------

// Numbered as in ONNX. An element narrower than a byte takes the low bits of a byte of its own.
typedef int32_t SardType;
enum {
  SARD_UNDEFINED = 0,
  SARD_FLOAT = 1,
  SARD_UINT8 = 2,
  SARD_INT8 = 3,
  SARD_UINT16 = 4,
  SARD_INT16 = 5,
  SARD_INT32 = 6,
  SARD_INT64 = 7,
  SARD_STRING = 8,
  SARD_BOOL = 9,
  SARD_FLOAT16 = 10,
  SARD_DOUBLE = 11,
  SARD_UINT32 = 12,
  SARD_UINT64 = 13,
  SARD_COMPLEX64 = 14,
  SARD_COMPLEX128 = 15,
  SARD_BFLOAT16 = 16,
  SARD_FLOAT8E4M3FN = 17,
  SARD_FLOAT8E4M3FNUZ = 18,
  SARD_FLOAT8E5M2 = 19,
  SARD_FLOAT8E5M2FNUZ = 20,
  SARD_UINT4 = 21,
  SARD_INT4 = 22,
  SARD_FLOAT4E2M1 = 23,
  SARD_FLOAT8E8M0 = 24,
  SARD_UINT2 = 25,
  SARD_INT2 = 26,
  SARD_FLOAT6E2M3 = 27,
  SARD_FLOAT6E3M2 = 28
};

SARD_API const char* sard_type_name(SardType type);  // ONNX's spelling: "float", "int64"
SARD_API size_t sard_type_size(SardType type);       // bytes in memory; 0 for strings

// Values ------------------------------------------------------------------------------------------

typedef struct SardValue SardValue;

// An optional that holds something is simply that thing; an empty one is SARD_NONE.
typedef int32_t SardKind;
enum { SARD_NONE = 0, SARD_TENSOR = 1, SARD_SEQUENCE = 2, SARD_MAP = 3 };
// It has a type and a shape, and its elements lie on a GPU: see "Devices" below.
enum { SARD_DEVICE_TENSOR = 4 };

// Elements are contiguous, in row-major order. They start as zeros or empty strings.
SARD_API SardStatus sard_tensor_create(SardType type, const int64_t* dims, size_t rank,
                                       SardValue** tensor);
// Uses the caller's elements, which Sard only reads, unless a binding says otherwise. They must be
// aligned for their type and must outlive the tensor. Not for strings.
SARD_API SardStatus sard_tensor_borrow(SardType type, const int64_t* dims, size_t rank,
                                       const void* data, SardValue** tensor);
// By the rules of ONNX's Cast, between any types but strings and complex numbers. A tensor that has
// the type already shares its elements.
SARD_API SardStatus sard_tensor_convert(const SardValue* tensor, SardType type,
                                        SardValue** converted);
// These three share their arguments' elements. The arguments can be released at once.
SARD_API SardStatus sard_sequence_create(const SardValue* const* items, size_t count,
                                         SardValue** sequence);
SARD_API SardStatus sard_map_create(const SardValue* keys, const SardValue* values,
                                    SardValue** map);
SARD_API SardStatus sard_value_share(const SardValue* value, SardValue** shared);
SARD_API SardStatus sard_none_create(SardValue** none);
SARD_API void sard_value_release(SardValue* value);

SARD_API SardKind sard_value_kind(const SardValue* value);

SARD_API SardType sard_tensor_type(const SardValue* tensor);
SARD_API size_t sard_tensor_rank(const SardValue* tensor);
SARD_API const int64_t* sard_tensor_dims(const SardValue* tensor);
SARD_API size_t sard_tensor_size(const SardValue* tensor);  // in elements
SARD_API void* sard_tensor_data(const SardValue* tensor);   // NULL for strings

// The text ends in a zero byte, and may hold others. `length` may be NULL.
SARD_API const char* sard_tensor_string(const SardValue* tensor, size_t index, size_t* length);
SARD_API SardStatus sard_tensor_set_string(SardValue* tensor, size_t index, const char* text,
                                           size_t length);

SARD_API size_t sard_sequence_size(const SardValue* sequence);
SARD_API const SardValue* sard_sequence_item(const SardValue* sequence, size_t index);

// Two tensors of rank 1 and equal length. The maps of one sequence often share their keys.
SARD_API const SardValue* sard_map_keys(const SardValue* map);
SARD_API const SardValue* sard_map_values(const SardValue* map);

// A classifier's sequence of maps as a table, which is far quicker to read than its items: the keys
// that all the maps share, and a matrix with a row per map. NULL for a sequence of another origin.
SARD_API const SardValue* sard_sequence_map_keys(const SardValue* sequence);
SARD_API const SardValue* sard_sequence_map_rows(const SardValue* sequence);

// Describing a model ------------------------------------------------------------------------------

typedef struct SardModelInfo SardModelInfo;
typedef struct SardPort SardPort;  // an input or output

// Reads a model without compiling it, so it may use operators that Sard lacks.
SARD_API SardStatus sard_model_info_read(const char* path, SardModelInfo** info);
SARD_API void sard_model_info_release(SardModelInfo* info);

// Initializers that the caller may override are among the inputs.
SARD_API size_t sard_model_input_count(const SardModelInfo* info);
SARD_API size_t sard_model_output_count(const SardModelInfo* info);
SARD_API const SardPort* sard_model_input(const SardModelInfo* info, size_t index);
SARD_API const SardPort* sard_model_output(const SardModelInfo* info, size_t index);

SARD_API const char* sard_port_name(const SardPort* port);
SARD_API const char* sard_port_type_text(const SardPort* port);  // "seq(tensor(float))"
SARD_API SardKind sard_port_kind(const SardPort* port);
SARD_API SardType sard_port_element_type(const SardPort* port);
SARD_API SardType sard_port_key_type(const SardPort* port);  // of a map, or a sequence's maps
SARD_API int sard_port_is_optional(const SardPort* port);
SARD_API int sard_port_has_default(const SardPort* port);
SARD_API int sard_port_rank(const SardPort* port);                           // -1 if unknown
SARD_API int64_t sard_port_dim(const SardPort* port, size_t axis);           // -1 if not fixed
SARD_API const char* sard_port_dim_name(const SardPort* port, size_t axis);  // "" if unnamed

// Given in arrays, so it never grows.
typedef struct SardEntry {
  const char* key;
  const char* value;
} SardEntry;

typedef int32_t SardTable;
enum {
  // ir_version, model_version, producer_name, producer_version, domain, description, graph_name
  // and graph_description
  SARD_TABLE_HEADER = 0,
  SARD_TABLE_PROPERTIES = 1,  // the model's own metadata
  SARD_TABLE_OPSETS = 2,      // domain to version; ai.onnx is ""
  // Operator ("Conv", "ai.onnx.ml.ZipMap") to its number of nodes, with those of subgraphs and
  // function bodies. Only sard_model_info_read fills it: a session has rewritten its graph.
  SARD_TABLE_NODES = 3,
  // The files of external data: the location that the model gives, to the real path that was read.
  SARD_TABLE_DATA_FILES = 4
};

SARD_API const SardEntry* sard_model_table(const SardModelInfo* info, SardTable table,
                                           size_t* count);

// Values in files ---------------------------------------------------------------------------------

// A name that ends in ".npy" is NumPy's format. Any other is ONNX's (".pb"), whose files do not say
// whether they hold a tensor, sequence, map or optional: `port` does, and NULL means a tensor.
SARD_API SardStatus sard_value_read(const char* path, const SardPort* port, SardValue** value);
// The file appears whole or not at all.
SARD_API SardStatus sard_value_write(const char* path, const SardPort* port,
                                     const SardValue* value);

// Sessions ----------------------------------------------------------------------------------------

typedef struct SardOptions SardOptions;
typedef struct SardRunOptions SardRunOptions;
typedef struct SardSession SardSession;

typedef int32_t SardOptimization;
enum {
  SARD_OPTIMIZE_NONE = 0,   // the graph runs as written
  SARD_OPTIMIZE_BASIC = 1,  // rewrites that leave standard ONNX
  SARD_OPTIMIZE_ALL = 2     // the default
};

// What the operands of float products may be rounded to. Hardware that gains nothing runs in fp32.
// Inputs and outputs keep their types. The default is what the environment variable SARD_PRECISION
// names (fp32, bf16, fp16 or fast), and else fp32.
typedef int32_t SardPrecision;
enum {
  SARD_PRECISION_FP32 = 0,
  SARD_PRECISION_BF16 = 1,  // for CPUs that have bfloat16 products
  SARD_PRECISION_FP16 = 2,  // for a GPU
  SARD_PRECISION_FAST = 3   // 16 bits, within the bound of docs/numbers.md
};

SARD_API SardStatus sard_options_create(SardOptions** options);
SARD_API void sard_options_release(SardOptions* options);
SARD_API SardStatus sard_options_set_threads(SardOptions* options, int threads);  // 0: all cores
// With 0, workers sleep as soon as they are idle. By default they stay awake for a millisecond.
SARD_API SardStatus sard_options_set_spinning(SardOptions* options, int spin);
// Where prepared models are stored, for later loads to map: see docs/deploying.md. "" is nowhere.
// The default is what the environment variable SARD_CACHE names.
SARD_API SardStatus sard_options_set_cache_folder(SardOptions* options, const char* folder);
// The bytes that it may hold. 0, the default, is SARD_CACHE_LIMIT, or else 16 GiB.
SARD_API SardStatus sard_options_set_cache_limit(SardOptions* options, int64_t bytes);
// For a session's load, its weights, its runs and those of their results that are still held. Past
// it, a call fails with SARD_OUT_OF_MEMORY. 0, the default, is the container's or machine's memory.
SARD_API SardStatus sard_options_set_memory_limit(SardOptions* options, int64_t bytes);
// By default a session keeps a large run's working memory for as long as runs stay large. With 0,
// each run gives it back as it ends.
SARD_API SardStatus sard_options_set_keep_memory(SardOptions* options, int keep);
SARD_API SardStatus sard_options_set_optimization(SardOptions* options, SardOptimization level);
SARD_API SardStatus sard_options_set_precision(SardOptions* options, SardPrecision precision);
SARD_API SardStatus sard_options_disable_pass(SardOptions* options, const char* name);
// Where a model that is given as bytes has its external data.
SARD_API SardStatus sard_options_set_data_folder(SardOptions* options, const char* folder);
// Loading then writes the graph there as ONNX, optimized but not yet fitted to the hardware.
SARD_API SardStatus sard_options_set_optimized_model_path(SardOptions* options, const char* path);
// Makes a value of the main graph a further output, after the model's own.
SARD_API SardStatus sard_options_add_output(SardOptions* options, const char* name);
// Gives the inputs' free dimensions of this name a size, to which the model is then optimized and
// its inputs are held. A name that the model lacks is ignored.
SARD_API SardStatus sard_options_fix_dim(SardOptions* options, const char* name, int64_t size);
// The same by ONNX's denotation, such as "DATA_BATCH", for dimensions whose name is not fixed.
SARD_API SardStatus sard_options_fix_denoted_dim(SardOptions* options, const char* denotation,
                                                 int64_t size);
// Takes the tensor in the place of the main graph's initializer of this name, type and shape, whose
// external data is then not needed. The tensor's elements must last until sessions have loaded.
SARD_API SardStatus sard_options_replace_initializer(SardOptions* options, const char* name,
                                                     const SardValue* tensor, int must_exist);
// One of ONNX Runtime's. It fails for those that Sard cannot honour: see docs/migrating.md.
SARD_API SardStatus sard_options_set_config_entry(SardOptions* options, const char* key,
                                                  const char* value);
// Runs then time each node of the main graph, for sard_session_take_profile.
SARD_API SardStatus sard_options_enable_profiling(SardOptions* options);

// Custom operators, for the sessions that are loaded with these options: see plugin.h. The table is
// copied. A plug-in is code that runs with the program's rights, so it must be trusted.
typedef struct SardOpTable SardOpTable;
SARD_API SardStatus sard_options_register_ops(SardOptions* options, const SardOpTable* table);
SARD_API SardStatus sard_options_load_plugin(SardOptions* options, const char* path);

// From now on, the random nodes that are loaded without a seed get theirs from this one.
SARD_API void sard_set_seed(int64_t seed);

// `options` may be NULL. Neither they nor the file or bytes are needed afterwards.
SARD_API SardStatus sard_session_load(const char* path, const SardOptions* options,
                                      SardSession** session);
SARD_API SardStatus sard_session_load_bytes(const void* bytes, size_t size,
                                            const SardOptions* options, SardSession** session);
SARD_API void sard_session_release(SardSession* session);

SARD_API const SardModelInfo* sard_session_info(const SardSession* session);
SARD_API int sard_session_threads(const SardSession* session);
SARD_API SardStatus sard_session_input_index(const SardSession* session, const char* name,
                                             size_t* index);
SARD_API SardStatus sard_session_output_index(const SardSession* session, const char* name,
                                              size_t* index);

// Limits, for any number of runs. A run checks them between nodes, on each iteration of a loop and
// between the tasks of a kernel, and fails with SARD_STOPPED. Any thread may set them at any time.
SARD_API SardStatus sard_run_options_create(SardRunOptions** options);
SARD_API void sard_run_options_release(SardRunOptions* options);
// Counted from the start of each later run. 0, the default, is no limit.
SARD_API SardStatus sard_run_options_set_timeout(SardRunOptions* options, double seconds);
// Nonzero stops the runs in flight, and later ones too until it is set to 0 again.
SARD_API SardStatus sard_run_options_set_terminate(SardRunOptions* options, int terminate);
// With 0, each later run ends by giving back the working memory that its session keeps.
SARD_API SardStatus sard_run_options_set_keep_memory(SardRunOptions* options, int keep);
// A run calls `should_stop` on its own thread, at most ten times a second, and stops if it returns
// nonzero. NULL removes it. Unlike the limits, it must not be set while a run uses the options.
typedef int (*SardStopCheck)(void* user_data);
SARD_API SardStatus sard_run_options_set_stop_check(SardRunOptions* options,
                                                    SardStopCheck should_stop, void* user_data);

// `options` may be NULL.
// Both arrays follow the model's order. An input is NULL, or past `input_count`, where it is left
// out. `output_count` is the model's. The outputs share no memory with the inputs or the session,
// and may outlive both. Safe from many threads at once; the session still works after a failure.
SARD_API SardStatus sard_session_run(const SardSession* session, const SardRunOptions* options,
                                     const SardValue* const* inputs, size_t input_count,
                                     SardValue** outputs, size_t output_count);

// A binding says which outputs a run computes, into whose memory, and from which inputs. Both
// structs are given in arrays, so they never grow; further options will be flags.
enum {
  SARD_INPUT_OVERWRITABLE = 1  // the run may use the tensor's memory, and leave anything in it
};
typedef struct SardBoundInput {
  size_t index;  // among the model's inputs
  const SardValue* value;
  uint32_t flags;
} SardBoundInput;

enum {
  SARD_OUTPUT_ON_DEVICE = 1  // the result stays on the session's GPU, if that can hold its type
};
typedef struct SardBoundOutput {
  size_t index;  // among the model's outputs
  // A SARD_TENSOR of exactly the output's type and shape, which receives its elements. Or NULL.
  const SardValue* memory;
  uint32_t flags;
  // The run sets this: a handle for the caller to release, or NULL if there is `memory`.
  SardValue* result;
} SardBoundOutput;

// Runs only the nodes that the listed outputs need. An input that none of them needs may be left
// out. Memory may overlap inputs and other memory: the effect is that of computing all outputs
// first and then copying them in their order. After a failure, it and overwritable inputs may hold
// anything. Like sard_session_run, it is safe from many threads at once.
SARD_API SardStatus sard_session_run_bound(const SardSession* session,
                                           const SardRunOptions* options,
                                           const SardBoundInput* inputs, size_t input_count,
                                           SardBoundOutput* outputs, size_t output_count);

// The nodes' times since the last call: a tensor of one string, which is a Chrome trace.
SARD_API SardStatus sard_session_take_profile(const SardSession* session, SardValue** trace);
// Measures the most float operations per second that one core can do, which takes a moment.
SARD_API SardStatus sard_measure_peak(double* operations_per_second);

// Generating tokens -------------------------------------------------------------------------------

// A language model with its KV cache; see docs/generating.md. It serves one thread at a time.
typedef struct SardGenerator SardGenerator;

// Neither struct ever grows.
typedef struct SardTokens {
  const int64_t* ids;
  size_t count;
} SardTokens;

typedef struct SardSampling {
  double temperature;         // 0 takes the likeliest token
  int64_t top_k;              // 0 keeps all
  double top_p;               // 1 keeps all
  double repetition_penalty;  // 1 is none
  uint64_t seed;
} SardSampling;

// The path is a decoder's file, or a folder as optimum or onnxruntime-genai's builder writes it.
SARD_API SardStatus sard_generator_load(const char* path, const SardOptions* options,
                                        SardGenerator** generator);
SARD_API void sard_generator_release(SardGenerator* generator);
// The most tokens of a sequence; 0 if the folder does not say.
SARD_API int64_t sard_generator_context_length(const SardGenerator* generator);

// Begins a turn, which reuses what each prompt shares with the last turn's sequence. Without
// `sampling` it is greedy, and without `stop_tokens` it has the model's. All are copied.
SARD_API SardStatus sard_generator_start(SardGenerator* generator, const SardTokens* prompts,
                                         size_t prompt_count, int64_t max_new_tokens,
                                         const SardSampling* sampling,
                                         const SardTokens* stop_tokens);
// Gives a token for each prompt, or -1 where the sequence has ended: after a stop token, after
// `max_new_tokens`, or with the context full. `options` may be NULL. A stopped call can be
// repeated.
SARD_API SardStatus sard_generator_next(SardGenerator* generator, const SardRunOptions* options,
                                        int64_t* tokens, size_t token_count, int* has_any);

// Devices -----------------------------------------------------------------------------------------

// A device is "cpu", "vulkan:N", or "vulkan" for the first usable one. See docs/gpu.md.
// Given in arrays, so it never grows.
typedef struct SardDevice {
  const char* id;    // "vulkan:0"
  const char* name;  // the maker's
  const char* kind;  // "discrete", "integrated", "virtual", "software" or "other"
  int64_t memory_bytes;
  const char* problem;  // why it cannot be used; NULL if it can
} SardDevice;

// The Vulkan devices. The list is valid until this thread's next call.
SARD_API const SardDevice* sard_devices(size_t* count);

// Fails with SARD_UNSUPPORTED, and the reason, if the device cannot be used.
SARD_API SardStatus sard_options_set_device(SardOptions* options, const char* device);
SARD_API const char* sard_session_device(const SardSession* session);

// Where each node of the optimized main graph runs ("cpu" or "vulkan"), and why.
SARD_API size_t sard_session_node_count(const SardSession* session);
SARD_API const char* sard_session_node_name(const SardSession* session, size_t index);
SARD_API const char* sard_session_node_op(const SardSession* session, size_t index);
SARD_API const char* sard_session_node_device(const SardSession* session, size_t index);
SARD_API const char* sard_session_node_reason(const SardSession* session, size_t index);

// Reads one count of the session's work on its GPU, such as "uploads", and returns its name. Past
// the last one, it returns NULL.
SARD_API const char* sard_session_counter(const SardSession* session, size_t index, int64_t* count);
SARD_API const char* sard_generator_counter(const SardGenerator* generator, size_t index,
                                            int64_t* count);

// Gives a SARD_DEVICE_TENSOR, or for "cpu" a SARD_TENSOR. One that lies there already is shared. A
// device tensor never changes, has no sard_tensor_data, and can be an input of any session.
SARD_API SardStatus sard_tensor_copy_to(const SardValue* tensor, const char* device,
                                        SardValue** copy);
SARD_API const char* sard_value_device(const SardValue* value);

// Like sard_session_run, but the outputs at the listed positions stay on the session's GPU, if it
// can hold their type.
SARD_API SardStatus sard_session_run_to_device(const SardSession* session,
                                               const SardRunOptions* options,
                                               const SardValue* const* inputs, size_t input_count,
                                               SardValue** outputs, size_t output_count,
                                               const size_t* device_outputs,
                                               size_t device_output_count);

// Built-in operators ------------------------------------------------------------------------------

// One entry per range of opsets, sorted by domain, name and first opset.
SARD_API size_t sard_operator_count(void);
SARD_API const char* sard_operator_domain(size_t index);  // "" for ai.onnx
SARD_API const char* sard_operator_name(size_t index);
SARD_API int sard_operator_since(size_t index);
// "X:T, W:T, B?:T -> Y:T", where `?` marks an optional parameter and `...` a variadic one.
SARD_API const char* sard_operator_signature(size_t index);
SARD_API const SardEntry* sard_operator_attributes(size_t index, size_t* count);  // axis: "int"
SARD_API const SardEntry* sard_operator_types(size_t index, size_t* count);  // T: "float, double"

#ifdef __cplusplus
}
#endif

#endif  // SARD_SARD_H
