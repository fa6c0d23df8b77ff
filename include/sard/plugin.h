// Custom operators: a row in a table and one function, with nothing to release and nothing to link.
// docs/custom-operators.md shows them in use. Define SARD_FOR_ORT to serve ONNX Runtime too.
//
// A plug-in that is built today loads in every later Sard: the structs here grow only at their
// ends, and SardPorts and SardString never do.
#ifndef SARD_PLUGIN_H
#define SARD_PLUGIN_H

#include <sard/sard.h>
#include <stdarg.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// Rises whenever SardHost grows. An older Sard refuses the plug-in, and says why.
#define SARD_PLUGIN_ABI 1

// One call of one node. It and all that it gives are valid until the function returns.
typedef struct SardKernel SardKernel;

// Describing an operator --------------------------------------------------------------------------

// An input of this type takes any element type. An output gets its type from sard_set_output_type,
// or else from the model's declaration, or else from the first input.
#define SARD_ANY (-1)
// The type of a required input. On that input itself, it means SARD_ANY.
#define SARD_SAME_AS(input) (-2 - (input))

// An operator's inputs, or its outputs.
typedef struct SardPorts {
  size_t count;
  SardType type;          // of all of them, unless `types` is given instead
  const SardType* types;  // one each
  size_t optional;        // so many of the last ones may be left out
  int variadic;           // the last one may repeat
} SardPorts;

enum {
  SARD_PURE = 1,             // equal inputs give equal outputs, so nodes may be folded or merged
  SARD_REPLACES_BUILTIN = 2  // takes the place of a built-in operator of its name, if there is one
};

// A field that is left out has its default.
typedef struct SardOp {
  const char* name;
  SardPorts inputs;
  SardPorts outputs;
  // Produces every output. Concurrent runs call it at once, with the same state.
  SardStatus (*compute)(SardKernel* k);
  // Runs for each node at load, where inputs have their types but are empty.
  SardStatus (*create)(SardKernel* k, void** state);
  // Gets every state that is not NULL, even from a `create` that failed.
  void (*destroy)(void* state);
  // Calls sard_set_output_dims for every output. Inputs have types and dims here, but no data.
  SardStatus (*shape)(SardKernel* k);
  int32_t first_opset;  // of the operator's domain; 0: from the first
  int32_t last_opset;   // 0: without end
  uint64_t flags;
  void* context;  // for sard_context; must outlive the sessions
} SardOp;

// Fill it in with SARD_OP_TABLE or SARD_OP_LIST.
struct SardOpTable {
  uint32_t abi_version;
  size_t op_size;
  const char* domain;
  const SardOp* ops;
  size_t count;
};

#define SARD_OP_LIST(domain, first_op, count) \
  { SARD_PLUGIN_ABI, sizeof(SardOp), domain, first_op, count }
#define SARD_OP_TABLE(domain, array) SARD_OP_LIST(domain, array, sizeof(array) / sizeof(SardOp))

// What a plug-in exports. SARD_PLUGIN(domain, array) defines it.
SARD_EXPORT const SardOpTable* sard_plugin(void);

#define SARD_PLUGIN(domain, array)                                           \
  static const SardOpTable sard_plugin_table = SARD_OP_TABLE(domain, array); \
  const SardOpTable* sard_plugin(void) { return &sard_plugin_table; }        \
  SARD_ORT_ENTRY_POINT

// What an operator sees ---------------------------------------------------------------------------

// An element of type SARD_STRING. Those of inputs and attributes are followed by a zero byte.
typedef struct SardString {
  const char* text;
  size_t length;
} SardString;

// A tensor: `size` contiguous elements in row-major order.
typedef struct SardView {
  const void* data;
  size_t size;
  const int64_t* dims;
  size_t rank;
  SardType type;
} SardView;

// Numbered as in ONNX.
typedef int32_t SardAttributeKind;
enum {
  SARD_ATTRIBUTE_FLOAT = 1,
  SARD_ATTRIBUTE_INT = 2,  // int64
  SARD_ATTRIBUTE_STRING = 3,
  SARD_ATTRIBUTE_TENSOR = 4,
  SARD_ATTRIBUTE_FLOATS = 6,
  SARD_ATTRIBUTE_INTS = 7,
  SARD_ATTRIBUTE_STRINGS = 8
};

typedef SardStatus (*SardTask)(SardKernel* k, size_t begin, size_t end, void* argument);

// The host's side of the helpers below.
typedef struct SardHost {
  void (*fail)(SardKernel*, const char*, va_list);
  size_t (*input_count)(SardKernel*);
  const SardView* (*input)(SardKernel*, size_t);
  size_t (*output_count)(SardKernel*);
  int (*has_output)(SardKernel*, size_t);
  SardType (*output_type)(SardKernel*, size_t);
  void* (*output)(SardKernel*, size_t, const int64_t*, size_t);
  SardStatus (*set_output_type)(SardKernel*, size_t, SardType);
  SardStatus (*set_output_dims)(SardKernel*, size_t, const int64_t*, size_t);
  const SardView* (*attribute)(SardKernel*, const char*, SardAttributeKind);
  const char* (*attribute_name)(SardKernel*, size_t, SardAttributeKind*);
  void* (*scratch)(SardKernel*, size_t, size_t);
  SardStatus (*parallel_for)(SardKernel*, size_t, size_t, SardTask, void*);
} SardHost;

struct SardKernel {
  const SardHost* host;
  void* state;
  void* context;
};

// Helpers -----------------------------------------------------------------------------------------
// A helper that is misused records an error. The first recorded error fails the node, whatever the
// function returns.

// Records an error, and returns SARD_FAILED.
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
static inline SardStatus
sard_fail(SardKernel* k, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  k->host->fail(k, format, arguments);
  va_end(arguments);
  return SARD_FAILED;
}

static inline void* sard_state(SardKernel* k) { return k->state; }
static inline void* sard_context(SardKernel* k) { return k->context; }

// How many this node has.
static inline size_t sard_input_count(SardKernel* k) { return k->host->input_count(k); }
static inline size_t sard_output_count(SardKernel* k) { return k->host->output_count(k); }

// NULL only for an optional input that is left out. An index out of range gives an empty view.
static inline const SardView* sard_input(SardKernel* k, size_t index) {
  return k->host->input(k, index);
}

// In `compute`: the output's elements, to be filled. NULL only after an error, so never for an
// empty tensor, nor for an optional output that the node leaves out, whose elements are thrown
// away. Strings start empty. They are copied after `compute` returns, so their text must last until
// then: it may be a literal, a part of an input, or come from sard_copy_string.
static inline void* sard_output(SardKernel* k, size_t index, const int64_t* dims, size_t rank) {
  return k->host->output(k, index, dims, rank);
}

static inline int sard_has_output(SardKernel* k, size_t index) {
  return k->host->has_output(k, index);
}

// In `compute`.
static inline SardType sard_output_type(SardKernel* k, size_t index) {
  return k->host->output_type(k, index);
}

// In `create`, for an output of type SARD_ANY.
static inline SardStatus sard_set_output_type(SardKernel* k, size_t index, SardType type) {
  return k->host->set_output_type(k, index, type);
}

// In `shape`.
static inline SardStatus sard_set_output_dims(SardKernel* k, size_t index, const int64_t* dims,
                                              size_t rank) {
  return k->host->set_output_dims(k, index, dims, rank);
}

// NULL if the node lacks the attribute. One of another kind is an error.
static inline const SardView* sard_attribute(SardKernel* k, const char* name,
                                             SardAttributeKind kind) {
  return k->host->attribute(k, name, kind);
}

// Lists the node's attributes, and gives NULL past the last. `kind` may be NULL.
static inline const char* sard_attribute_name(SardKernel* k, size_t index,
                                              SardAttributeKind* kind) {
  return k->host->attribute_name(k, index, kind);
}

static inline int64_t sard_attribute_int(SardKernel* k, const char* name, int64_t fallback) {
  const SardView* found = sard_attribute(k, name, SARD_ATTRIBUTE_INT);
  return found ? *(const int64_t*)found->data : fallback;
}

static inline float sard_attribute_float(SardKernel* k, const char* name, float fallback) {
  const SardView* found = sard_attribute(k, name, SARD_ATTRIBUTE_FLOAT);
  return found ? *(const float*)found->data : fallback;
}

static inline const char* sard_attribute_string(SardKernel* k, const char* name,
                                                const char* fallback) {
  const SardView* found = sard_attribute(k, name, SARD_ATTRIBUTE_STRING);
  return found ? ((const SardString*)found->data)->text : fallback;
}

// Uninitialized room for `count` items, aligned to 64 bytes. NULL only after an error.
static inline void* sard_scratch(SardKernel* k, size_t count, size_t item_size) {
  return k->host->scratch(k, count, item_size);
}

// Sets an element of a string output to a copy of the text.
static inline SardStatus sard_copy_string(SardKernel* k, SardString* element, const char* text,
                                          size_t length) {
  char* copy = (char*)sard_scratch(k, length, 1);
  if (!copy) return SARD_FAILED;
  if (length > 0) memcpy(copy, text, length);
  element->text = copy;
  element->length = length;
  return SARD_OK;
}

// Calls `task` on the session's threads for the pieces of [0, count) that begin at multiples of
// `grain`, and waits for them. Tasks may use every helper.
static inline SardStatus sard_parallel_for(SardKernel* k, size_t count, size_t grain, SardTask task,
                                           void* argument) {
  return k->host->parallel_for(k, count, grain, task, argument);
}

#ifdef __cplusplus
}
#endif

#ifdef SARD_FOR_ORT
#include <sard/plugin_ort.h>
#else
#define SARD_ORT_ENTRY_POINT
#endif

#endif  // SARD_PLUGIN_H
