// The binary interface as it has been released. Nothing here may ever be changed or removed: a
// line that stops compiling means that programs or plug-ins which exist would break. What a release
// adds to the headers is added here, as abi_test.py demands.
#include <sard/plugin.h>
#include <sard/tools.h>

#define SAME(a, b) _Static_assert((a) == (b), #a " has changed")
#define TYPE(name, type) \
  _Static_assert(__builtin_types_compatible_p(name, type), #name " has changed")
#define FIELD(owner, name, offset, type) \
  SAME(offsetof(owner, name), offset);   \
  TYPE(__typeof__(((owner*)0)->name), type)

// Constants

SAME(SARD_OK, 0);
SAME(SARD_FAILED, 1);
SAME(SARD_INVALID_ARGUMENT, 2);
SAME(SARD_INVALID_MODEL, 3);
SAME(SARD_UNSUPPORTED, 4);
SAME(SARD_FILE_ERROR, 5);
SAME(SARD_OUT_OF_MEMORY, 6);
SAME(SARD_INTERNAL_ERROR, 7);
SAME(SARD_STOPPED, 8);
SAME(SARD_INPUT_OVERWRITABLE, 1);
SAME(SARD_OUTPUT_ON_DEVICE, 1);
SAME(SARD_UNDEFINED, 0);
SAME(SARD_FLOAT, 1);
SAME(SARD_UINT8, 2);
SAME(SARD_INT8, 3);
SAME(SARD_UINT16, 4);
SAME(SARD_INT16, 5);
SAME(SARD_INT32, 6);
SAME(SARD_INT64, 7);
SAME(SARD_STRING, 8);
SAME(SARD_BOOL, 9);
SAME(SARD_FLOAT16, 10);
SAME(SARD_DOUBLE, 11);
SAME(SARD_UINT32, 12);
SAME(SARD_UINT64, 13);
SAME(SARD_COMPLEX64, 14);
SAME(SARD_COMPLEX128, 15);
SAME(SARD_BFLOAT16, 16);
SAME(SARD_FLOAT8E4M3FN, 17);
SAME(SARD_FLOAT8E4M3FNUZ, 18);
SAME(SARD_FLOAT8E5M2, 19);
SAME(SARD_FLOAT8E5M2FNUZ, 20);
SAME(SARD_UINT4, 21);
SAME(SARD_INT4, 22);
SAME(SARD_FLOAT4E2M1, 23);
SAME(SARD_FLOAT8E8M0, 24);
SAME(SARD_UINT2, 25);
SAME(SARD_INT2, 26);
SAME(SARD_FLOAT6E2M3, 27);
SAME(SARD_FLOAT6E3M2, 28);
SAME(SARD_NONE, 0);
SAME(SARD_TENSOR, 1);
SAME(SARD_SEQUENCE, 2);
SAME(SARD_MAP, 3);
SAME(SARD_DEVICE_TENSOR, 4);
SAME(SARD_TABLE_HEADER, 0);
SAME(SARD_TABLE_PROPERTIES, 1);
SAME(SARD_TABLE_OPSETS, 2);
SAME(SARD_TABLE_NODES, 3);
SAME(SARD_TABLE_DATA_FILES, 4);
SAME(SARD_OPTIMIZE_NONE, 0);
SAME(SARD_OPTIMIZE_BASIC, 1);
SAME(SARD_OPTIMIZE_ALL, 2);
SAME(SARD_PRECISION_FP32, 0);
SAME(SARD_PRECISION_BF16, 1);
SAME(SARD_PRECISION_FP16, 2);
SAME(SARD_PRECISION_FAST, 3);
SAME(SARD_COLOR_BY_OPERATOR, 0);
SAME(SARD_COLOR_BY_TIME, 1);
SAME(SARD_COLOR_BY_PLACEMENT, 2);
SAME(SARD_CACHE_LIST, 0);
SAME(SARD_CACHE_VERIFY, 1);
SAME(SARD_CACHE_CLEAR, 2);
SAME(SARD_PURE, 1);
SAME(SARD_REPLACES_BUILTIN, 2);
SAME(SARD_ATTRIBUTE_FLOAT, 1);
SAME(SARD_ATTRIBUTE_INT, 2);
SAME(SARD_ATTRIBUTE_STRING, 3);
SAME(SARD_ATTRIBUTE_TENSOR, 4);
SAME(SARD_ATTRIBUTE_FLOATS, 6);
SAME(SARD_ATTRIBUTE_INTS, 7);
SAME(SARD_ATTRIBUTE_STRINGS, 8);
SAME(SARD_ANY, -1);
SAME(SARD_SAME_AS(3), -5);

// Types

TYPE(SardStatus, int32_t);
TYPE(SardType, int32_t);
TYPE(SardKind, int32_t);
TYPE(SardTable, int32_t);
TYPE(SardOptimization, int32_t);
TYPE(SardPrecision, int32_t);
TYPE(SardColoring, int32_t);
TYPE(SardCacheAction, int32_t);
TYPE(SardAttributeKind, int32_t);
TYPE(SardStopCheck, int (*)(void*));
TYPE(SardTask, SardStatus (*)(SardKernel*, size_t, size_t, void*));

FIELD(SardEntry, key, 0, const char*);
FIELD(SardEntry, value, 8, const char*);
SAME(sizeof(SardEntry), 16);  // It comes in arrays, or lies within another.

FIELD(SardDevice, id, 0, const char*);
FIELD(SardDevice, name, 8, const char*);
FIELD(SardDevice, kind, 16, const char*);
FIELD(SardDevice, memory_bytes, 24, int64_t);
FIELD(SardDevice, problem, 32, const char*);
SAME(sizeof(SardDevice), 40);  // It comes in arrays, or lies within another.

FIELD(SardBoundInput, index, 0, size_t);
FIELD(SardBoundInput, value, 8, const SardValue*);
FIELD(SardBoundInput, flags, 16, uint32_t);
SAME(sizeof(SardBoundInput), 24);  // It comes in arrays, or lies within another.

FIELD(SardBoundOutput, index, 0, size_t);
FIELD(SardBoundOutput, memory, 8, const SardValue*);
FIELD(SardBoundOutput, flags, 16, uint32_t);
FIELD(SardBoundOutput, result, 24, SardValue*);
SAME(sizeof(SardBoundOutput), 32);  // It comes in arrays, or lies within another.

FIELD(SardPorts, count, 0, size_t);
FIELD(SardPorts, type, 8, SardType);
FIELD(SardPorts, types, 16, const SardType*);
FIELD(SardPorts, optional, 24, size_t);
FIELD(SardPorts, variadic, 32, int);
SAME(sizeof(SardPorts), 40);  // It comes in arrays, or lies within another.

FIELD(SardOp, name, 0, const char*);
FIELD(SardOp, inputs, 8, SardPorts);
FIELD(SardOp, outputs, 48, SardPorts);
FIELD(SardOp, compute, 88, SardStatus (*)(SardKernel*));
FIELD(SardOp, create, 96, SardStatus (*)(SardKernel*, void**));
FIELD(SardOp, destroy, 104, void (*)(void*));
FIELD(SardOp, shape, 112, SardStatus (*)(SardKernel*));
FIELD(SardOp, first_opset, 120, int32_t);
FIELD(SardOp, last_opset, 124, int32_t);
FIELD(SardOp, flags, 128, uint64_t);
FIELD(SardOp, context, 136, void*);

FIELD(SardOpTable, abi_version, 0, uint32_t);
FIELD(SardOpTable, op_size, 8, size_t);
FIELD(SardOpTable, domain, 16, const char*);
FIELD(SardOpTable, ops, 24, const SardOp*);
FIELD(SardOpTable, count, 32, size_t);

FIELD(SardString, text, 0, const char*);
FIELD(SardString, length, 8, size_t);
SAME(sizeof(SardString), 16);  // It comes in arrays, or lies within another.

FIELD(SardView, data, 0, const void*);
FIELD(SardView, size, 8, size_t);
FIELD(SardView, dims, 16, const int64_t*);
FIELD(SardView, rank, 24, size_t);
FIELD(SardView, type, 32, SardType);

FIELD(SardHost, fail, 0, void (*)(SardKernel*, const char*, va_list));
FIELD(SardHost, input_count, 8, size_t (*)(SardKernel*));
FIELD(SardHost, input, 16, const SardView* (*)(SardKernel*, size_t));
FIELD(SardHost, output_count, 24, size_t (*)(SardKernel*));
FIELD(SardHost, has_output, 32, int (*)(SardKernel*, size_t));
FIELD(SardHost, output_type, 40, SardType (*)(SardKernel*, size_t));
FIELD(SardHost, output, 48, void* (*)(SardKernel*, size_t, const int64_t*, size_t));
FIELD(SardHost, set_output_type, 56, SardStatus (*)(SardKernel*, size_t, SardType));
FIELD(SardHost, set_output_dims, 64, SardStatus (*)(SardKernel*, size_t, const int64_t*, size_t));
FIELD(SardHost, attribute, 72, const SardView* (*)(SardKernel*, const char*, SardAttributeKind));
FIELD(SardHost, attribute_name, 80, const char* (*)(SardKernel*, size_t, SardAttributeKind*));
FIELD(SardHost, scratch, 88, void* (*)(SardKernel*, size_t, size_t));
FIELD(SardHost, parallel_for, 96, SardStatus (*)(SardKernel*, size_t, size_t, SardTask, void*));

FIELD(SardKernel, host, 0, const SardHost*);
FIELD(SardKernel, state, 8, void*);
FIELD(SardKernel, context, 16, void*);

// Functions. C refuses a second declaration that differs from the first.

const char* sard_last_error(void);
const char* sard_version(void);
const char* sard_type_name(SardType);
size_t sard_type_size(SardType);
SardStatus sard_tensor_create(SardType, const int64_t*, size_t, SardValue**);
SardStatus sard_tensor_borrow(SardType, const int64_t*, size_t, const void*, SardValue**);
SardStatus sard_tensor_convert(const SardValue*, SardType, SardValue**);
SardStatus sard_sequence_create(const SardValue* const*, size_t, SardValue**);
SardStatus sard_map_create(const SardValue*, const SardValue*, SardValue**);
SardStatus sard_value_share(const SardValue*, SardValue**);
SardStatus sard_none_create(SardValue**);
void sard_value_release(SardValue*);
SardKind sard_value_kind(const SardValue*);
SardType sard_tensor_type(const SardValue*);
size_t sard_tensor_rank(const SardValue*);
const int64_t* sard_tensor_dims(const SardValue*);
size_t sard_tensor_size(const SardValue*);
void* sard_tensor_data(const SardValue*);
const char* sard_tensor_string(const SardValue*, size_t, size_t*);
SardStatus sard_tensor_set_string(SardValue*, size_t, const char*, size_t);
size_t sard_sequence_size(const SardValue*);
const SardValue* sard_sequence_item(const SardValue*, size_t);
const SardValue* sard_map_keys(const SardValue*);
const SardValue* sard_map_values(const SardValue*);
const SardValue* sard_sequence_map_keys(const SardValue*);
const SardValue* sard_sequence_map_rows(const SardValue*);
SardStatus sard_model_info_read(const char*, SardModelInfo**);
void sard_model_info_release(SardModelInfo*);
size_t sard_model_input_count(const SardModelInfo*);
size_t sard_model_output_count(const SardModelInfo*);
const SardPort* sard_model_input(const SardModelInfo*, size_t);
const SardPort* sard_model_output(const SardModelInfo*, size_t);
const char* sard_port_name(const SardPort*);
const char* sard_port_type_text(const SardPort*);
SardKind sard_port_kind(const SardPort*);
SardType sard_port_element_type(const SardPort*);
SardType sard_port_key_type(const SardPort*);
int sard_port_is_optional(const SardPort*);
int sard_port_has_default(const SardPort*);
int sard_port_rank(const SardPort*);
int64_t sard_port_dim(const SardPort*, size_t);
const char* sard_port_dim_name(const SardPort*, size_t);
const SardEntry* sard_model_table(const SardModelInfo*, SardTable, size_t*);
SardStatus sard_value_read(const char*, const SardPort*, SardValue**);
SardStatus sard_value_write(const char*, const SardPort*, const SardValue*);
SardStatus sard_options_create(SardOptions**);
void sard_options_release(SardOptions*);
SardStatus sard_options_set_threads(SardOptions*, int);
SardStatus sard_options_set_memory_limit(SardOptions*, int64_t);
SardStatus sard_options_set_keep_memory(SardOptions*, int);
SardStatus sard_options_set_optimization(SardOptions*, SardOptimization);
SardStatus sard_options_set_precision(SardOptions*, SardPrecision);
SardStatus sard_options_disable_pass(SardOptions*, const char*);
SardStatus sard_options_set_data_folder(SardOptions*, const char*);
SardStatus sard_options_set_optimized_model_path(SardOptions*, const char*);
SardStatus sard_options_add_output(SardOptions*, const char*);
SardStatus sard_options_fix_dim(SardOptions*, const char*, int64_t);
SardStatus sard_options_set_spinning(SardOptions*, int);
SardStatus sard_options_set_cache_folder(SardOptions*, const char*);
SardStatus sard_options_set_cache_limit(SardOptions*, int64_t);
SardStatus sard_options_replace_initializer(SardOptions*, const char*, const SardValue*, int);
SardStatus sard_options_set_config_entry(SardOptions*, const char*, const char*);
void sard_set_seed(int64_t);
SardStatus sard_options_fix_denoted_dim(SardOptions*, const char*, int64_t);
SardStatus sard_options_enable_profiling(SardOptions*);
SardStatus sard_options_register_ops(SardOptions*, const SardOpTable*);
SardStatus sard_options_load_plugin(SardOptions*, const char*);
SardStatus sard_session_load(const char*, const SardOptions*, SardSession**);
SardStatus sard_session_load_bytes(const void*, size_t, const SardOptions*, SardSession**);
void sard_session_release(SardSession*);
const SardModelInfo* sard_session_info(const SardSession*);
int sard_session_threads(const SardSession*);
SardStatus sard_session_input_index(const SardSession*, const char*, size_t*);
SardStatus sard_session_output_index(const SardSession*, const char*, size_t*);
SardStatus sard_run_options_create(SardRunOptions**);
void sard_run_options_release(SardRunOptions*);
SardStatus sard_run_options_set_timeout(SardRunOptions*, double);
SardStatus sard_run_options_set_terminate(SardRunOptions*, int);
SardStatus sard_run_options_set_keep_memory(SardRunOptions*, int);
SardStatus sard_run_options_set_stop_check(SardRunOptions*, SardStopCheck, void*);
SardStatus sard_session_run(const SardSession*, const SardRunOptions*, const SardValue* const*,
                            size_t, SardValue**, size_t);
SardStatus sard_session_run_bound(const SardSession*, const SardRunOptions*, const SardBoundInput*,
                                  size_t, SardBoundOutput*, size_t);
SardStatus sard_session_take_profile(const SardSession*, SardValue**);
SardStatus sard_measure_peak(double*);
FIELD(SardTokens, ids, 0, const int64_t*);
FIELD(SardTokens, count, 8, size_t);
SAME(sizeof(SardTokens), 16);
FIELD(SardSampling, temperature, 0, double);
FIELD(SardSampling, top_k, 8, int64_t);
FIELD(SardSampling, top_p, 16, double);
FIELD(SardSampling, repetition_penalty, 24, double);
FIELD(SardSampling, seed, 32, uint64_t);
SAME(sizeof(SardSampling), 40);
SardStatus sard_generator_load(const char*, const SardOptions*, SardGenerator**);
void sard_generator_release(SardGenerator*);
int64_t sard_generator_context_length(const SardGenerator*);
SardStatus sard_generator_start(SardGenerator*, const SardTokens*, size_t, int64_t,
                                const SardSampling*, const SardTokens*);
const char* sard_generator_counter(const SardGenerator*, size_t, int64_t*);
SardStatus sard_generator_next(SardGenerator*, const SardRunOptions*, int64_t*, size_t, int*);
const SardDevice* sard_devices(size_t*);
SardStatus sard_options_set_device(SardOptions*, const char*);
const char* sard_session_device(const SardSession*);
size_t sard_session_node_count(const SardSession*);
const char* sard_session_node_name(const SardSession*, size_t);
const char* sard_session_node_op(const SardSession*, size_t);
const char* sard_session_node_device(const SardSession*, size_t);
const char* sard_session_node_reason(const SardSession*, size_t);
const char* sard_session_counter(const SardSession*, size_t, int64_t*);
SardStatus sard_tensor_copy_to(const SardValue*, const char*, SardValue**);
const char* sard_value_device(const SardValue*);
SardStatus sard_session_run_to_device(const SardSession*, const SardRunOptions*,
                                      const SardValue* const*, size_t, SardValue**, size_t,
                                      const size_t*, size_t);
size_t sard_operator_count(void);
const char* sard_operator_domain(size_t);
const char* sard_operator_name(size_t);
int sard_operator_since(size_t);
const char* sard_operator_signature(size_t);
const SardEntry* sard_operator_attributes(size_t, size_t*);
const SardEntry* sard_operator_types(size_t, size_t*);
SardStatus sard_model_check(const char*, const SardOptions*, SardValue**);
SardStatus sard_model_compare(const char*, const SardOptions*, const char*, const SardOptions*,
                              const SardValue* const*, size_t, double, double, SardValue**);
SardStatus sard_model_test(const char*, const SardOptions*, double, double, SardValue**);
SardStatus sard_tidy_options_create(SardTidyOptions**);
void sard_tidy_options_release(SardTidyOptions*);
SardStatus sard_tidy_options_inline_functions(SardTidyOptions*);
SardStatus sard_tidy_options_fold_constants(SardTidyOptions*);
SardStatus sard_tidy_options_fix_dim(SardTidyOptions*, const char*, int64_t);
SardStatus sard_tidy_options_free_dim(SardTidyOptions*, const char*, const char*);
SardStatus sard_tidy_options_add_input(SardTidyOptions*, const char*, const char*);
SardStatus sard_tidy_options_add_output(SardTidyOptions*, const char*, const char*);
SardStatus sard_model_tidy(const char*, const char*, const SardTidyOptions*, SardValue**);
SardStatus sard_model_tidy_in_place(const char*, const SardTidyOptions*, SardValue**);
SardStatus sard_model_view(const char*, const char*, const SardOptions*, SardColoring,
                           const SardValue* const*, size_t, SardValue**);
SardStatus sard_model_tune(const char*, const SardOptions*, const SardValue* const*, size_t, double,
                           void (*)(void*, size_t), void*, SardValue**);
SardStatus sard_cache_manage(const SardOptions*, SardCacheAction, SardValue**);
SardStatus sard_model_input_demands(const char*, const SardOptions*, SardValue**);
SardStatus sard_tensor_parse_npy(const void*, size_t, SardValue**);
SardStatus sard_image_options_create(SardImageOptions**);
void sard_image_options_release(SardImageOptions*);
SardStatus sard_image_options_set_size(SardImageOptions*, int64_t, int64_t);
SardStatus sard_image_options_set_short_side(SardImageOptions*, int64_t);
SardStatus sard_image_options_stretch(SardImageOptions*);
SardStatus sard_image_options_use_bgr(SardImageOptions*);
SardStatus sard_image_options_normalize(SardImageOptions*, const float*, const float*);
SardStatus sard_image_read(const char*, const SardPort*, const SardImageOptions*, SardValue**);
const SardOpTable* sard_plugin(void);
