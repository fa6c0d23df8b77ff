// Serves a table of custom operators to ONNX Runtime 1.16 and later, by giving SardHost a second
// implementation. plugin.h includes this when SARD_FOR_ORT is defined. Only sard_add_to_ort, at the
// end, is public.
#ifndef SARD_PLUGIN_ORT_H
#define SARD_PLUGIN_ORT_H

#include <onnxruntime_c_api.h>
#include <sard/plugin.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

// Not the header's own version, so that one binary serves older releases too.
#define SARD_ORT_API_VERSION 16
#define SARD_ORT_ALIGNMENT 64

typedef struct SardOrtOp {
  OrtCustomOp base;
  const OrtApi* api;
  SardOp row;
} SardOrtOp;

typedef struct SardOrtNode {
  const SardOrtOp* op;
  OrtKernelInfo* info;
  void* state;
} SardOrtNode;

typedef struct SardOrtOutput {
  int produced;
  OrtValue* value;
  SardString* strings;  // until they are copied into the value
  size_t size;
} SardOrtOutput;

typedef struct SardOrtCall {
  SardKernel kernel;
  const OrtApi* api;
  const SardOp* row;
  const OrtKernelInfo* info;
  OrtKernelContext* context;  // NULL in `create`
  size_t input_count, input_slots, output_count, output_slots;
  SardView* inputs;
  SardOrtOutput* outputs;
  void* scratch;  // a list: each block begins with the address of the next
  OrtStatus* error;
} SardOrtCall;

// The host's functions ----------------------------------------------------------------------------

static inline SardOrtCall* sard_ort_call(SardKernel* k) { return (SardOrtCall*)k; }

// Keeps the first error, and says whether the status was a success.
static inline int sard_ort_ok(SardOrtCall* call, OrtStatus* status) {
  if (!status) return 1;
  if (call->error) {
    call->api->ReleaseStatus(status);
  } else {
    call->error = status;
  }
  return 0;
}

static inline void sard_ort_fail(SardKernel* k, const char* format, va_list arguments) {
  char message[1024];
  vsnprintf(message, sizeof(message), format, arguments);
  sard_ort_ok(sard_ort_call(k), sard_ort_call(k)->api->CreateStatus(ORT_FAIL, message));
}

static inline void* sard_ort_scratch(SardKernel* k, size_t count, size_t item_size) {
  const size_t unit = SARD_ORT_ALIGNMENT;
  const int fits = item_size == 0 || count <= SIZE_MAX / 2 / item_size;
  void* block = fits ? aligned_alloc(unit, (count * item_size / unit + 2) * unit) : NULL;
  if (!block) {
    sard_fail(k, "there is no memory for %zu scratch items of %zu bytes", count, item_size);
    return NULL;
  }
  *(void**)block = sard_ort_call(k)->scratch;
  sard_ort_call(k)->scratch = block;
  return (char*)block + unit;
}

static inline void* sard_ort_zeros(SardKernel* k, size_t count, size_t item_size) {
  void* items = sard_ort_scratch(k, count, item_size);
  return items ? memset(items, 0, count * item_size) : NULL;
}

static inline SardType sard_ort_port_type(const SardPorts* ports, size_t index) {
  return ports->types ? ports->types[index < ports->count ? index : ports->count - 1] : ports->type;
}

// The type that a port has in this call; SARD_UNDEFINED for SARD_ANY.
static inline SardType sard_ort_resolve(const SardOrtCall* call, const SardPorts* ports,
                                        size_t index) {
  const SardType type = sard_ort_port_type(ports, index);
  if (type > 0) return type;
  const size_t source = (size_t)(SARD_SAME_AS(0) - type);
  return type != SARD_ANY && source < call->input_count ? call->inputs[source].type
                                                        : (SardType)SARD_UNDEFINED;
}

static inline size_t sard_ort_input_count(SardKernel* k) { return sard_ort_call(k)->input_count; }
static inline size_t sard_ort_output_count(SardKernel* k) { return sard_ort_call(k)->output_count; }

static inline const SardView* sard_ort_empty_view(void) {
  static const int64_t zero = 0;
  static const SardView empty = {&zero, 0, &zero, 1, SARD_UNDEFINED};
  return &empty;
}

static inline int sard_ort_in_range(SardKernel* k, const char* role, size_t index, size_t count) {
  if (index >= count) sard_fail(k, "%s %zu is out of range: there are %zu", role, index, count);
  return index < count;
}

static inline const SardView* sard_ort_input(SardKernel* k, size_t index) {
  SardOrtCall* call = sard_ort_call(k);
  if (!sard_ort_in_range(k, "input", index, call->input_slots)) return sard_ort_empty_view();
  return call->inputs[index].type != SARD_UNDEFINED ? &call->inputs[index] : NULL;
}

static inline int sard_ort_has_output(SardKernel* k, size_t index) {
  SardOrtCall* call = sard_ort_call(k);
  size_t name_size = 0;
  return sard_ort_in_range(k, "output", index, call->output_slots) && index < call->output_count &&
         sard_ort_ok(call,
                     call->api->KernelInfo_GetOutputName(call->info, index, NULL, &name_size)) &&
         name_size > 1;
}

static inline SardType sard_ort_output_type(SardKernel* k, size_t index) {
  SardOrtCall* call = sard_ort_call(k);
  if (!sard_ort_in_range(k, "output", index, call->output_slots)) return SARD_UNDEFINED;
  const SardType type = sard_ort_resolve(call, &call->row->outputs, index);
  return type == SARD_UNDEFINED && call->input_count > 0 ? call->inputs[0].type : type;
}

// Everything but the elements.
static inline int sard_ort_describe(SardOrtCall* call, const OrtValue* value, SardView* view) {
  const OrtApi* api = call->api;
  OrtTensorTypeAndShapeInfo* shape = NULL;
  if (!sard_ort_ok(call, api->GetTensorTypeAndShape(value, &shape))) return 0;
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  sard_ort_ok(call, api->GetTensorElementType(shape, &type));
  sard_ort_ok(call, api->GetTensorShapeElementCount(shape, &view->size));
  sard_ort_ok(call, api->GetDimensionsCount(shape, &view->rank));
  int64_t* dims = (int64_t*)sard_ort_scratch(&call->kernel, view->rank, sizeof(int64_t));
  if (dims) sard_ort_ok(call, api->GetDimensions(shape, dims, view->rank));
  api->ReleaseTensorTypeAndShapeInfo(shape);
  view->dims = dims;
  view->type = (SardType)type;
  if (view->type >= SARD_UINT4)
    sard_fail(&call->kernel, "element type %d does not carry over to ONNX Runtime", view->type);
  return !call->error;
}

static inline int sard_ort_view(SardOrtCall* call, const OrtValue* value, SardView* view) {
  const OrtApi* api = call->api;
  if (!sard_ort_describe(call, value, view)) return 0;
  if (view->type != SARD_STRING) {
    void* data = NULL;
    sard_ort_ok(call, api->GetTensorMutableData((OrtValue*)value, &data));
    view->data = data ? data : sard_ort_empty_view()->data;
    return !call->error;
  }
  SardString* strings = (SardString*)sard_ort_zeros(&call->kernel, view->size, sizeof(SardString));
  for (size_t i = 0; i < view->size && !call->error; i++) {
    sard_ort_ok(call, api->GetStringTensorElementLength(value, i, &strings[i].length));
    char* text = (char*)sard_ort_zeros(&call->kernel, strings[i].length + 1, 1);
    if (text) sard_ort_ok(call, api->GetStringTensorElement(value, strings[i].length, i, text));
    strings[i].text = text;
  }
  view->data = strings;
  return !call->error;
}

// The number of elements, or -1 after an error.
static inline int64_t sard_ort_size(SardKernel* k, size_t index, const int64_t* dims, size_t rank) {
  int64_t size = 1;
  for (size_t axis = 0; axis < rank; axis++) {
    if (dims[axis] < 0 || __builtin_mul_overflow(size, dims[axis], &size)) {
      sard_fail(k,
                "output %zu cannot have that shape: a dimension is negative, or its size overflows",
                index);
      return -1;
    }
  }
  return size;
}

static inline void* sard_ort_output(SardKernel* k, size_t index, const int64_t* dims, size_t rank) {
  SardOrtCall* call = sard_ort_call(k);
  if (!sard_ort_in_range(k, "output", index, call->output_slots)) return NULL;
  SardOrtOutput* output = &call->outputs[index];
  if (!call->context) sard_fail(k, "sard_output belongs in the compute function");
  if (output->produced++) sard_fail(k, "output %zu was produced twice", index);
  output->size = (size_t)sard_ort_size(k, index, dims, rank);
  if (call->error) return NULL;
  // No element is wider than a string.
  if (!sard_ort_has_output(k, index)) return sard_ort_scratch(k, output->size, sizeof(SardString));
  SardView made;
  if (!sard_ort_ok(call, call->api->KernelContext_GetOutput(call->context, index, dims, rank,
                                                            &output->value)) ||
      !sard_ort_describe(call, output->value, &made)) {
    return NULL;
  }
  if (made.type != sard_ort_output_type(k, index)) {
    sard_fail(k, "ONNX Runtime gave output %zu another type than the operator's", index);
    return NULL;
  }
  if (made.type == SARD_STRING) {
    output->strings = (SardString*)sard_ort_zeros(k, output->size, sizeof(SardString));
    return output->strings;
  }
  void* data = NULL;
  if (!sard_ort_ok(call, call->api->GetTensorMutableData(output->value, &data))) return NULL;
  return data ? data : sard_ort_scratch(k, 0, 0);
}

static inline SardStatus sard_ort_set_output_type(SardKernel* k, size_t index, SardType type) {
  return sard_fail(k, "ONNX Runtime cannot give output %zu type %d on request", index, type);
}

static inline SardStatus sard_ort_set_output_dims(SardKernel* k, size_t index, const int64_t* dims,
                                                  size_t rank) {
  (void)index, (void)dims, (void)rank;
  return sard_fail(k, "sard_set_output_dims belongs in the shape function");
}

// Without `data`, this asks for the size of a string or a list.
static inline OrtStatus* sard_ort_read_attribute(SardOrtCall* call, const char* name,
                                                 SardAttributeKind kind, void* data, size_t* size) {
  const OrtApi* api = call->api;
  int64_t unused_int = 0;
  float unused_float = 0;
  switch (kind) {
    case SARD_ATTRIBUTE_INT:
      return api->KernelInfoGetAttribute_int64(call->info, name,
                                               data ? (int64_t*)data : &unused_int);
    case SARD_ATTRIBUTE_FLOAT:
      return api->KernelInfoGetAttribute_float(call->info, name,
                                               data ? (float*)data : &unused_float);
    case SARD_ATTRIBUTE_STRING:
      return api->KernelInfoGetAttribute_string(call->info, name, (char*)data, size);
    case SARD_ATTRIBUTE_INTS:
      return api->KernelInfoGetAttributeArray_int64(call->info, name, (int64_t*)data, size);
    case SARD_ATTRIBUTE_FLOATS:
      return api->KernelInfoGetAttributeArray_float(call->info, name, (float*)data, size);
    default:
      return api->CreateStatus(ORT_NOT_IMPLEMENTED,
                               "that kind does not carry over to ONNX Runtime");
  }
}

static inline const SardView* sard_ort_attribute(SardKernel* k, const char* name,
                                                 SardAttributeKind kind) {
  SardOrtCall* call = sard_ort_call(k);
  size_t size = 1;
  OrtStatus* status = sard_ort_read_attribute(call, name, kind, NULL, &size);
  if (status) {
    // Only the message tells a missing attribute from one of another kind.
    const char* message = call->api->GetErrorMessage(status);
    if (!strstr(message, "No attribute"))
      sard_fail(k, "cannot read attribute '%s': %s", name, message);
    call->api->ReleaseStatus(status);
    return NULL;
  }
  const int is_list = kind == SARD_ATTRIBUTE_INTS || kind == SARD_ATTRIBUTE_FLOATS;
  struct SardOrtAttribute {
    SardView view;
    int64_t dim;
    SardString string;
  }* found = (struct SardOrtAttribute*)sard_ort_zeros(k, 1, sizeof(*found));
  void* data = sard_ort_scratch(k, size, kind == SARD_ATTRIBUTE_STRING ? 1 : sizeof(int64_t));
  if (!found || !data || !sard_ort_ok(call, sard_ort_read_attribute(call, name, kind, data, &size)))
    return NULL;
  found->dim = (int64_t)size;
  found->view.data = data;
  found->view.size = is_list ? size : 1;
  found->view.dims = &found->dim;
  found->view.rank = is_list ? 1 : 0;
  found->view.type =
      kind == SARD_ATTRIBUTE_INT || kind == SARD_ATTRIBUTE_INTS ? SARD_INT64 : SARD_FLOAT;
  if (kind == SARD_ATTRIBUTE_STRING) {
    found->string.text = (const char*)data;
    found->string.length = size - 1;
    found->view.data = &found->string;
    found->view.type = SARD_STRING;
  }
  return &found->view;
}

static inline const char* sard_ort_attribute_name(SardKernel* k, size_t index,
                                                  SardAttributeKind* kind) {
  (void)index, (void)kind;
  sard_fail(k, "ONNX Runtime cannot list a node's attributes");
  return NULL;
}

// This version of ONNX Runtime's interface does not lend its threads.
static inline SardStatus sard_ort_parallel_for(SardKernel* k, size_t count, size_t grain,
                                               SardTask task, void* argument) {
  for (size_t begin = 0, end = 0; begin < count && !sard_ort_call(k)->error; begin = end) {
    end = count - begin > grain ? begin + (grain > 0 ? grain : 1) : count;
    if (task(k, begin, end, argument) != SARD_OK)
      sard_fail(k, "a parallel task failed without a message");
  }
  return sard_ort_call(k)->error ? SARD_FAILED : SARD_OK;
}

// One call ----------------------------------------------------------------------------------------

static inline size_t sard_ort_slots(const SardPorts* ports, size_t on_node) {
  const size_t in_row = ports->count - (ports->variadic ? 1 : 0);
  return on_node > in_row ? on_node : in_row;
}

// Before a run, an input is empty, and only its type is known.
static inline void sard_ort_declared_input(SardOrtCall* call, size_t index) {
  const OrtApi* api = call->api;
  size_t name_size = 0;
  OrtTypeInfo* info = NULL;
  if (!sard_ort_ok(call, api->KernelInfo_GetInputName(call->info, index, NULL, &name_size)) ||
      name_size <= 1 ||
      !sard_ort_ok(call, api->KernelInfo_GetInputTypeInfo(call->info, index, &info))) {
    return;
  }
  const OrtTensorTypeAndShapeInfo* tensor = NULL;
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  sard_ort_ok(call, api->CastTypeInfoToTensorInfo(info, &tensor));
  if (tensor) sard_ort_ok(call, api->GetTensorElementType(tensor, &type));
  api->ReleaseTypeInfo(info);
  call->inputs[index] = *sard_ort_empty_view();
  call->inputs[index].type = (SardType)type;
}

static inline int sard_ort_begin(SardOrtCall* call, const SardOrtNode* node,
                                 OrtKernelContext* context) {
  static const SardHost host = {
      sard_ort_fail,         sard_ort_input_count,     sard_ort_input,
      sard_ort_output_count, sard_ort_has_output,      sard_ort_output_type,
      sard_ort_output,       sard_ort_set_output_type, sard_ort_set_output_dims,
      sard_ort_attribute,    sard_ort_attribute_name,  sard_ort_scratch,
      sard_ort_parallel_for};
  SardKernel* k = &call->kernel;
  memset(call, 0, sizeof(*call));
  call->api = node->op->api;
  call->row = &node->op->row;
  call->info = node->info;
  call->context = context;
  k->host = &host;
  k->state = node->state;
  k->context = call->row->context;
  sard_ort_ok(call, call->api->KernelInfo_GetInputCount(node->info, &call->input_count));
  sard_ort_ok(call, call->api->KernelInfo_GetOutputCount(node->info, &call->output_count));
  call->input_slots = sard_ort_slots(&call->row->inputs, call->input_count);
  call->output_slots = sard_ort_slots(&call->row->outputs, call->output_count);
  call->inputs = (SardView*)sard_ort_zeros(k, call->input_slots, sizeof(SardView));
  call->outputs = (SardOrtOutput*)sard_ort_zeros(k, call->output_slots, sizeof(SardOrtOutput));
  for (size_t i = 0; i < call->input_count && !call->error; i++) {
    const OrtValue* value = NULL;
    if (!context) {
      sard_ort_declared_input(call, i);
    } else if (sard_ort_ok(call, call->api->KernelContext_GetInput(context, i, &value)) && value) {
      sard_ort_view(call, value, &call->inputs[i]);
    }
  }
  for (size_t i = 0; i < call->input_count && !call->error; i++) {
    const SardType given = call->inputs[i].type;
    const SardType wanted = sard_ort_resolve(call, &call->row->inputs, i);
    if (given != SARD_UNDEFINED && wanted != SARD_UNDEFINED && given != wanted) {
      sard_fail(k, "input %zu has element type %d, but the operator takes %d", i, given, wanted);
    }
  }
  return !call->error;
}

static inline void sard_ort_finish_output(SardOrtCall* call, size_t index) {
  const SardOrtOutput* output = &call->outputs[index];
  if (!output->produced && sard_ort_has_output(&call->kernel, index)) {
    sard_fail(&call->kernel, "output %zu was never produced", index);
  }
  for (size_t i = 0; output->strings && i < output->size && !call->error; i++) {
    const SardString element = output->strings[i];
    char* text = NULL;
    if (element.length > 0 && sard_ort_ok(call, call->api->GetResizedStringTensorElementBuffer(
                                                    output->value, i, element.length, &text))) {
      memcpy(text, element.text, element.length);
    }
  }
}

static inline OrtStatus* sard_ort_end(SardOrtCall* call, SardStatus status) {
  if (status != SARD_OK)
    sard_fail(&call->kernel, "the operator returned status %d without a message", status);
  for (size_t i = 0; call->context && i < call->output_count && !call->error; i++)
    sard_ort_finish_output(call, i);
  while (call->scratch) {
    void* block = call->scratch;
    call->scratch = *(void**)block;
    free(block);
  }
  return call->error;
}

// OrtCustomOp's functions -------------------------------------------------------------------------

static inline void sard_ort_destroy(void* kernel) {
  SardOrtNode* node = (SardOrtNode*)kernel;
  if (node->state && node->op->row.destroy) node->op->row.destroy(node->state);
  if (node->info) node->op->api->ReleaseKernelInfo(node->info);
  free(node);
}

static inline OrtStatus* sard_ort_create(const OrtCustomOp* op, const OrtApi* api,
                                         const OrtKernelInfo* info, void** kernel) {
  SardOrtNode* node = (SardOrtNode*)calloc(1, sizeof(SardOrtNode));
  if (!node) return api->CreateStatus(ORT_FAIL, "out of memory");
  node->op = (const SardOrtOp*)op;
  OrtStatus* error = api->CopyKernelInfo(info, &node->info);
  if (!error && node->op->row.create) {
    SardOrtCall call;
    const int ready = sard_ort_begin(&call, node, NULL);
    error = sard_ort_end(
        &call, ready ? node->op->row.create(&call.kernel, &node->state) : (SardStatus)SARD_FAILED);
  }
  if (error) sard_ort_destroy(node);
  *kernel = error ? NULL : node;
  return error;
}

static inline OrtStatus* sard_ort_compute(void* kernel, OrtKernelContext* context) {
  SardOrtCall call;
  const int ready = sard_ort_begin(&call, (const SardOrtNode*)kernel, context);
  return sard_ort_end(&call, ready ? call.row->compute(&call.kernel) : (SardStatus)SARD_FAILED);
}

static inline const SardOp* sard_ort_row(const OrtCustomOp* op) {
  return &((const SardOrtOp*)op)->row;
}

static inline const char* sard_ort_name(const OrtCustomOp* op) { return sard_ort_row(op)->name; }

static inline const char* sard_ort_provider(const OrtCustomOp* op) {
  (void)op;
  return "CPUExecutionProvider";
}

static inline OrtMemType sard_ort_memory(const OrtCustomOp* op, size_t index) {
  (void)op, (void)index;
  return OrtMemTypeDefault;
}

static inline ONNXTensorElementDataType sard_ort_static_type(const SardOp* row,
                                                             const SardPorts* ports, size_t index) {
  SardType type = sard_ort_port_type(ports, index);
  if (type < SARD_ANY) type = sard_ort_port_type(&row->inputs, (size_t)(SARD_SAME_AS(0) - type));
  return (ONNXTensorElementDataType)(type > 0 ? type : 0);
}

static inline OrtCustomOpInputOutputCharacteristic sard_ort_presence(const SardPorts* ports,
                                                                     size_t index) {
  if (ports->variadic && index + 1 == ports->count) return INPUT_OUTPUT_VARIADIC;
  return index + ports->optional < ports->count ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
}

#define SARD_ORT_PORT_FUNCTIONS(side)                                                   \
  static inline size_t sard_ort_##side##_count(const OrtCustomOp* op) {                 \
    return sard_ort_row(op)->side.count;                                                \
  }                                                                                     \
  static inline ONNXTensorElementDataType sard_ort_##side##_type(const OrtCustomOp* op, \
                                                                 size_t index) {        \
    return sard_ort_static_type(sard_ort_row(op), &sard_ort_row(op)->side, index);      \
  }                                                                                     \
  static inline OrtCustomOpInputOutputCharacteristic sard_ort_##side##_presence(        \
      const OrtCustomOp* op, size_t index) {                                            \
    return sard_ort_presence(&sard_ort_row(op)->side, index);                           \
  }                                                                                     \
  static inline int sard_ort_##side##_least(const OrtCustomOp* op) {                    \
    return sard_ort_row(op)->side.optional == 0;                                        \
  }                                                                                     \
  static inline int sard_ort_##side##_alike(const OrtCustomOp* op) {                    \
    return sard_ort_port_type(&sard_ort_row(op)->side, SIZE_MAX) != SARD_ANY;           \
  }

SARD_ORT_PORT_FUNCTIONS(inputs)
SARD_ORT_PORT_FUNCTIONS(outputs)

static inline void sard_ort_fill_in(SardOrtOp* op, const OrtApi* api, const SardOpTable* table,
                                    size_t index) {
  op->api = api;
  memcpy(&op->row, (const char*)table->ops + index * table->op_size,
         table->op_size < sizeof(SardOp) ? table->op_size : sizeof(SardOp));
  OrtCustomOp* base = &op->base;
  base->version = SARD_ORT_API_VERSION;
  base->GetName = sard_ort_name;
  base->GetExecutionProviderType = sard_ort_provider;
  base->GetInputMemoryType = sard_ort_memory;
  base->GetInputTypeCount = sard_ort_inputs_count;
  base->GetInputType = sard_ort_inputs_type;
  base->GetInputCharacteristic = sard_ort_inputs_presence;
  base->GetVariadicInputMinArity = sard_ort_inputs_least;
  base->GetVariadicInputHomogeneity = sard_ort_inputs_alike;
  base->GetOutputTypeCount = sard_ort_outputs_count;
  base->GetOutputType = sard_ort_outputs_type;
  base->GetOutputCharacteristic = sard_ort_outputs_presence;
  base->GetVariadicOutputMinArity = sard_ort_outputs_least;
  base->GetVariadicOutputHomogeneity = sard_ort_outputs_alike;
  base->CreateKernelV2 = sard_ort_create;
  base->KernelComputeV2 = sard_ort_compute;
  base->KernelDestroy = sard_ort_destroy;
}

// Registering -------------------------------------------------------------------------------------

static inline int sard_ort_is_typed(const SardPorts* ports) {
  for (size_t i = 0; i < ports->count; i++) {
    if (sard_ort_port_type(ports, i) == SARD_UNDEFINED) return 0;
  }
  return 1;
}

// ONNX Runtime does not say when it has finished with a domain, so each is made once, and kept.
typedef struct SardOrtDomain {
  struct SardOrtDomain* next;
  const SardOp* rows;
  const char* name;
  size_t count;
  OrtCustomOpDomain* domain;
} SardOrtDomain;  // followed by its SardOrtOps

static inline OrtStatus* sard_ort_make_domain(const OrtApi* api, const SardOpTable* table,
                                              SardOrtDomain** result) {
  SardOrtDomain* made =
      (SardOrtDomain*)calloc(1, sizeof(SardOrtDomain) + table->count * sizeof(SardOrtOp));
  if (!made) return api->CreateStatus(ORT_FAIL, "out of memory");
  made->rows = table->ops;
  made->name = table->domain;
  made->count = table->count;
  OrtStatus* error = api->CreateCustomOpDomain(table->domain, &made->domain);
  for (size_t i = 0; i < table->count && !error; i++) {
    SardOrtOp* op = (SardOrtOp*)(made + 1) + i;
    sard_ort_fill_in(op, api, table, i);
    const int whole = op->row.name && op->row.compute && sard_ort_is_typed(&op->row.inputs) &&
                      sard_ort_is_typed(&op->row.outputs);
    error = whole ? api->CustomOpDomain_Add(made->domain, &op->base)
                  : api->CreateStatus(ORT_INVALID_ARGUMENT,
                                      "an operator lacks its name, compute function or a type");
  }
  if (error) {
    api->ReleaseCustomOpDomain(made->domain);
    free(made);
  } else {
    *result = made;
  }
  return error;
}

// Adds the table's operators to ONNX Runtime's options. Returns NULL, or an error for the caller to
// release. The rows and the domain's name must last as long as the program: make them static.
static inline OrtStatus* sard_add_to_ort(OrtSessionOptions* options, const OrtApiBase* base,
                                         const SardOpTable* table) {
  static SardOrtDomain* domains = NULL;
  const OrtApi* api = base->GetApi(SARD_ORT_API_VERSION);
  if (!api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "these operators need ONNX Runtime 1.16 or later");
  SardOrtDomain* found = __atomic_load_n(&domains, __ATOMIC_ACQUIRE);
  while (found && (found->rows != table->ops || found->name != table->domain ||
                   found->count != table->count))
    found = found->next;
  if (!found) {
    OrtStatus* error = sard_ort_make_domain(api, table, &found);
    if (error) return error;
    while (!__atomic_compare_exchange_n(&domains, &found->next, found, 1, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
  }
  return api->AddCustomOpDomain(options, found->domain);
}

SARD_EXPORT OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base);

// Calls its own table, and not the sard_plugin of a library that the process has loaded earlier.
#define SARD_ORT_ENTRY_POINT                                                         \
  OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) { \
    return sard_add_to_ort(options, base, &sard_plugin_table);                       \
  }

#ifdef __cplusplus
}
#endif

#endif  // SARD_PLUGIN_ORT_H
