#include "capi/custom_kernel.h"

#include <fmt/ranges.h>

#include <cstdio>

#include "capi/status.h"
#include "capi/values.h"

namespace sard::capi {
namespace {

// Up to here, allocating an output would be much of a call's cost, so its memory is kept.
constexpr int64_t kLargestSpareBytes = 4096;
// The elements of an output that is left out fit whichever type the operator takes it to have.
constexpr size_t kWidestElement = sizeof(SardString);

// Stands in where there are no elements, so that no pointer is null.
alignas(kBufferAlignment) std::byte nothing[kBufferAlignment];
constexpr int64_t kEmptyDims[] = {0};
constexpr SardView kEmptyView = {nothing, 0, kEmptyDims, 1, SARD_UNDEFINED};

SardView view_of(const Tensor& tensor) {
  const bool needs_stand_in = tensor.size() == 0 && tensor.bytes() == nullptr;
  return {needs_stand_in ? nothing : tensor.bytes(), static_cast<size_t>(tensor.size()),
          tensor.shape().begin(), static_cast<size_t>(tensor.rank()),
          static_cast<SardType>(tensor.type())};
}

const SardString* lend_strings(const Tensor& tensor, SardString* lent) {
  std::ranges::transform(tensor.elements<std::string>(), lent, [](const std::string& text) {
    return SardString{text.c_str(), text.size()};
  });
  return lent;
}

Shape output_shape(size_t index, std::span<const int64_t> dims) {
  SARD_REQUIRE(dims.size() <= kMaxRank, "output {} would have {} axes, but the limit is {}", index,
               dims.size(), kMaxRank);
  const Shape shape(dims);
  try {
    checked_mul(product(shape), static_cast<int64_t>(sizeof(std::string)));
  } catch (const Error&) {
    const bool negative = *std::ranges::min_element(shape) < 0;
    fail("output {} cannot have shape {}: {}", index, shape,
         negative ? "a dimension is negative" : "its size overflows");
  }
  return shape;
}

std::string formatted(const char* format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  const int length = std::vsnprintf(nullptr, 0, required(format, "format"), again);
  va_end(again);
  if (length < 0) return format;
  std::string text(length, '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  return text;
}

}  // namespace

CustomAttribute::CustomAttribute(std::string_view attribute_name, const Attribute& value)
    : name(attribute_name), kind_name(attribute_kind(value)) {
  const auto take = [&]<class T>(SardAttributeKind single, SardAttributeKind list) {
    if (const auto* one = std::get_if<T>(&value)) {
      kind = single;
      tensor = Tensor::scalar(*one);
    } else if (const auto* many = std::get_if<std::vector<T>>(&value)) {
      kind = list;
      tensor = Tensor::vector<T>(*many);
    }
  };
  take.operator()<int64_t>(SARD_ATTRIBUTE_INT, SARD_ATTRIBUTE_INTS);
  take.operator()<float>(SARD_ATTRIBUTE_FLOAT, SARD_ATTRIBUTE_FLOATS);
  take.operator()<std::string>(SARD_ATTRIBUTE_STRING, SARD_ATTRIBUTE_STRINGS);
  if (const auto* given = std::get_if<Tensor>(&value)) {
    kind = SARD_ATTRIBUTE_TENSOR;
    tensor = given->retained();
  }
  SARD_REQUIRE(tensor.type() != DType::kUndefined, ErrorCode::kUnsupported,
               "attribute '{}' is of kind {}, which a custom operator cannot take", name,
               kind_name);
  view = view_of(tensor);
  if (tensor.type() == DType::kString) {
    strings = Array<SardString>(tensor.size());
    view.data = lend_strings(tensor, strings.data());
  }
}

// The functions of SardHost. No exception leaves them, since their callers may be C.
struct Kernel::Host {
  static Kernel& self(SardKernel* k) { return *static_cast<Kernel*>(k); }

  template <class Result, class Body>
  static Result attempt(SardKernel* k, Result on_failure, const Body& body) {
    try {
      return body(self(k));
    } catch (const std::exception&) {
      self(k).record(std::current_exception());
      return on_failure;
    }
  }

  template <class Body>
  static SardStatus attempt(SardKernel* k, const Body& body) {
    return attempt<SardStatus>(k, SARD_FAILED, [&](Kernel& kernel) {
      body(kernel);
      return SARD_OK;
    });
  }

  static void report(SardKernel* k, const char* format, va_list arguments) {
    attempt(k, [&](Kernel&) { fail("{}", formatted(format, arguments)); });
  }

  static size_t input_count(SardKernel* k) { return self(k).input_count_; }
  static size_t output_count(SardKernel* k) { return self(k).output_count_; }

  static const SardView* input(SardKernel* k, size_t index) {
    return attempt(k, &kEmptyView, [&](Kernel& kernel) {
      SARD_REQUIRE(index < kernel.inputs_.size(), "input {} is out of range: there are {}", index,
                   kernel.inputs_.size());
      const SardView& view = kernel.inputs_[index];
      return view.type != SARD_UNDEFINED ? &view : nullptr;
    });
  }

  static int has_output(SardKernel* k, size_t index) {
    return attempt(k, 0, [&](Kernel& kernel) { return kernel.output_at(index).present; });
  }

  static SardType output_type(SardKernel* k, size_t index) {
    return attempt<SardType>(k, SARD_UNDEFINED, [&](Kernel& kernel) {
      kernel.require_stage(Stage::kCompute, "sard_output_type");
      return static_cast<SardType>(kernel.output_at(index).type);
    });
  }

  static void* output(SardKernel* k, size_t index, const int64_t* dims, size_t rank) {
    return attempt<void*>(k, nullptr,
                          [&](Kernel& kernel) { return kernel.produce(index, dims, rank); });
  }

  static SardStatus set_output_type(SardKernel* k, size_t index, SardType type) {
    return attempt(k, [&](Kernel& kernel) {
      kernel.require_stage(Stage::kCreate, "sard_set_output_type");
      Output& output = kernel.output_at(index);
      SARD_REQUIRE(kernel.definition_.outputs.type_at(index) == SARD_ANY,
                   "the type of output {} cannot be set, because it is not SARD_ANY", index);
      output.type = checked_type(type);
    });
  }

  static SardStatus set_output_dims(SardKernel* k, size_t index, const int64_t* dims, size_t rank) {
    return attempt(k, [&](Kernel& kernel) {
      kernel.require_stage(Stage::kShape, "sard_set_output_dims");
      if (rank > 0) required(dims, "dims");
      kernel.claim_output(index).dims = output_shape(index, {dims, rank});
    });
  }

  static const SardView* attribute(SardKernel* k, const char* name, SardAttributeKind kind) {
    return attempt<const SardView*>(k, nullptr, [&](Kernel& kernel) -> const SardView* {
      const auto found = std::ranges::find(
          kernel.attributes_, std::string_view(required(name, "name")), &CustomAttribute::name);
      if (found == kernel.attributes_.end()) return nullptr;
      SARD_REQUIRE(found->kind == kind,
                   "attribute '{}' is of kind {}, but the operator reads another kind", name,
                   found->kind_name);
      return &found->view;
    });
  }

  static const char* attribute_name(SardKernel* k, size_t index, SardAttributeKind* kind) {
    if (index >= self(k).attributes_.size()) return nullptr;
    const CustomAttribute& attribute = self(k).attributes_[index];
    if (kind != nullptr) *kind = attribute.kind;
    return attribute.name.c_str();
  }

  static void* scratch(SardKernel* k, size_t count, size_t item_size) {
    return attempt<void*>(k, nullptr,
                          [&](Kernel& kernel) { return kernel.scratch(count, item_size); });
  }

  static SardStatus parallel_for(SardKernel* k, size_t count, size_t grain, SardTask task,
                                 void* argument) {
    attempt(k, [&](Kernel& kernel) {
      required(task, "task");
      SARD_REQUIRE(std::cmp_less_equal(count, INT64_MAX / 2),
                   "sard_parallel_for cannot count to {}", count);
      kernel.threads_.for_range(
          static_cast<int64_t>(count), static_cast<int64_t>(std::min(grain, count)),
          [&](int64_t begin, int64_t end) {
            if (kernel.failed_) return;
            const SardStatus status = task(k, begin, end, argument);
            SARD_REQUIRE(status == SARD_OK, "a parallel task returned status {} without a message",
                         status);
          });
    });
    return self(k).failed_ ? SARD_FAILED : SARD_OK;
  }

  static constexpr SardHost kTable = {
      report,          input_count,     input,     output_count,   has_output, output_type, output,
      set_output_type, set_output_dims, attribute, attribute_name, scratch,    parallel_for};
};

Kernel::Kernel(Stage stage, const CustomDefinition& definition, const CustomAttributes& attributes,
               size_t input_count, size_t output_count)
    : SardKernel{&Host::kTable, nullptr, definition.op.context},
      stage_(stage),
      definition_(definition),
      inputs_(definition.inputs.addressable(input_count)),
      outputs_(definition.outputs.addressable(output_count)),
      attributes_(attributes),
      input_count_(input_count),
      output_count_(output_count) {}

void Kernel::set_input(size_t index, const Tensor& tensor) {
  SardView& view = inputs_[index] = view_of(tensor);
  if (tensor.type() == DType::kString && stage_ == Stage::kCompute) {
    view.data =
        lend_strings(tensor, static_cast<SardString*>(scratch(view.size, sizeof(SardString))));
  }
}

void Kernel::record(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) error_ = std::move(error);
}

inline void Kernel::require_stage(Stage stage, std::string_view helper) const {
  constexpr std::string_view kNames[] = {"create", "shape", "compute"};
  SARD_REQUIRE(stage_ == stage, "{} belongs in the {} function, but was called from {}", helper,
               kNames[static_cast<int>(stage)], kNames[static_cast<int>(stage_)]);
}

inline Kernel::Output& Kernel::output_at(size_t index) {
  SARD_REQUIRE(index < outputs_.size(), "output {} is out of range: there are {}", index,
               outputs_.size());
  return outputs_[index];
}

inline Kernel::Output& Kernel::claim_output(size_t index) {
  Output& output = output_at(index);
  SARD_REQUIRE(!std::exchange(output.produced, true), "output {} was {} twice", index,
               stage_ == Stage::kShape ? "given a shape" : "produced");
  return output;
}

void* Kernel::produce(size_t index, const int64_t* dims, size_t rank) {
  require_stage(Stage::kCompute, "sard_output");
  Output& output = claim_output(index);
  const std::span<const int64_t> wanted(rank > 0 ? required(dims, "dims") : dims, rank);
  if (!output.present) return scratch(product(output_shape(index, wanted)), kWidestElement);
  Tensor& tensor = *output.tensor;
  const bool same_shape = std::ranges::equal(wanted, tensor.shape(), std::equal_to());
  if (same_shape && output.spare_elements != nullptr) {
    tensor.point_to(output.spare_elements);
  } else if (definition_.op.shape == nullptr) {
    allocate(index, wanted);
  } else {
    SARD_REQUIRE(same_shape, "output {} has shape {}, but the shape rule gave {}", index,
                 output_shape(index, wanted), tensor.shape());
  }
  if (tensor.size() == 0) return nothing;
  if (output.type != DType::kString) return tensor.bytes();
  output.strings = static_cast<SardString*>(scratch(tensor.size(), sizeof(SardString)));
  std::uninitialized_fill_n(output.strings, tensor.size(), SardString{"", 0});
  return output.strings;
}

// Kept elements are lent, like those in the arena, so that nothing counts their owners.
void Kernel::allocate(size_t index, std::span<const int64_t> dims) {
  Output& output = outputs_[index];
  Tensor& tensor = *output.tensor;
  tensor = Tensor(output.type, output_shape(index, dims));
  const bool keep = output.type != DType::kString && tensor.byte_size() <= kLargestSpareBytes;
  output.spare = keep ? tensor : Tensor();
  output.spare_elements = output.spare.bytes();
  if (!keep) return;
  tensor.release_data();
  tensor.point_to(output.spare_elements);
}

void* Kernel::scratch(size_t count, size_t item_size) {
  int64_t bytes = 0;
  SARD_REQUIRE(!__builtin_mul_overflow(count, item_size, &bytes),
               "the size of {} scratch items of {} bytes overflows", count, item_size);
  Buffer buffer(bytes);
  const std::lock_guard lock(mutex_);
  return scratch_.emplace_back(std::move(buffer)).data();
}

void Kernel::finish(SardStatus status) {
  try {
    if (failed_) std::rethrow_exception(error_);
  } catch (Error& error) {
    // A wrong argument to a helper is the operator's fault, and not its caller's.
    if (error.code() == ErrorCode::kInvalidArgument) error.set_code(ErrorCode::kFailed);
    throw;
  }
  SARD_REQUIRE(status == SARD_OK, "the operator returned status {} without a message", status);
  if (stage_ == Stage::kCreate) return;
  for (size_t index = 0; index < outputs_.size(); ++index) {
    Output& output = outputs_[index];
    SARD_REQUIRE(std::exchange(output.produced, false) || !output.present, "output {} was never {}",
                 index, stage_ == Stage::kShape ? "given a shape" : "produced");
    if (output.strings == nullptr) continue;
    const SardString* element = std::exchange(output.strings, nullptr);
    for (std::string& text : output.tensor->elements<std::string>()) {
      SARD_REQUIRE(element->text != nullptr || element->length == 0,
                   "output {} has a string whose text is NULL", index);
      text.assign(element->text, element->text + element->length);
      ++element;
    }
  }
  scratch_.clear();
}

}  // namespace sard::capi
