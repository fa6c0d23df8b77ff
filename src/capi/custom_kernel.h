// The host's side of SardKernel: what a custom operator's functions see, and what they leave.
#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <mutex>

#include "capi/custom_definition.h"

namespace sard::capi {

struct CustomAttribute {
  CustomAttribute(std::string_view attribute_name, const Attribute& value);
  CustomAttribute(const CustomAttribute&) = delete;
  CustomAttribute& operator=(const CustomAttribute&) = delete;

  std::string name;
  std::string_view kind_name;
  SardAttributeKind kind;
  Tensor tensor;
  Array<SardString> strings;
  SardView view;
};

using CustomAttributes = std::deque<CustomAttribute>;

// Serves one call at a time, and keeps its lists from one to the next.
class Kernel : public SardKernel {
 public:
  enum class Stage { kCreate, kShape, kCompute };

  struct Output {
    DType type = DType::kUndefined;
    bool present = false;
    bool produced = false;
    Tensor* tensor = nullptr;  // In `compute` only, and null where the node leaves the output out.
    SardString* strings = nullptr;        // until they are copied into the tensor
    std::byte* spare_elements = nullptr;  // set if `spare` fits the tensor's shape
    Tensor spare;                         // the last call's elements, if they are few
    Shape dims;                           // from the shape rule
  };

  Kernel(Stage stage, const CustomDefinition& definition, const CustomAttributes& attributes,
         size_t input_count, size_t output_count);

  // An input that is never set is absent. `tensor` must outlive the call.
  void set_input(size_t index, const Tensor& tensor);
  std::span<Output> outputs() { return outputs_; }
  void set_threads(Threads threads) { threads_ = threads; }

  // Follows the call of one of the operator's functions. Throws unless it has done its part.
  void finish(SardStatus status);

 private:
  struct Host;

  void record(std::exception_ptr error);
  void require_stage(Stage stage, std::string_view helper) const;
  Output& output_at(size_t index);
  Output& claim_output(size_t index);
  void* produce(size_t index, const int64_t* dims, size_t rank);
  void allocate(size_t index, std::span<const int64_t> dims);
  void* scratch(size_t count, size_t item_size);

  // What every call touches comes first, and so shares cache lines.
  Stage stage_;
  std::atomic<bool> failed_ = false;
  const CustomDefinition& definition_;
  std::vector<SardView> inputs_;
  std::vector<Output> outputs_;
  std::vector<Buffer> scratch_;
  const CustomAttributes& attributes_;
  size_t input_count_;
  size_t output_count_;
  Threads threads_;
  std::exception_ptr error_;
  std::mutex mutex_;  // for `scratch_` and `error_`, which parallel tasks add to
};

}  // namespace sard::capi
