#include "ort/kernels.h"

#include "ort/memory.h"
#include "ort/types.h"

namespace sard::ort {
namespace {

// Numbers are borrowed, and strings are copied.
Value value_of(const SardView& view) {
  const std::span dims(view.dims, view.rank);
  if (view.type != SARD_STRING) return Value::borrow(view.type, dims, view.data);
  Value strings = Value::zeros(SARD_STRING, dims);
  for (size_t index = 0; index < view.size; ++index) {
    const SardString& text = static_cast<const SardString*>(view.data)[index];
    strings.set_string(index, {text.text, text.length});
  }
  return strings;
}

ValueRef attribute(const OrtKernelInfo& info, const std::string& name, SardAttributeKind kind) {
  const auto found = info.attributes.find(name);
  if (found == info.attributes.end())
    throw Error(SARD_FAILED, fmt::format("the node has no attribute '{}'", name));
  if (found->second.kind != kind)
    throw Error(SARD_FAILED, fmt::format("the attribute '{}' is of another kind", name));
  return *found->second.elements;
}

void add_attributes(Table& table) {
  using Info = const OrtKernelInfo&;
  table.add("KernelInfoGetAttribute_float", [](Info info, std::string name, float& out) {
    out = attribute(info, name, SARD_ATTRIBUTE_FLOAT).elements<float>()[0];
  });
  table.add("KernelInfoGetAttribute_int64", [](Info info, std::string name, int64_t& out) {
    out = attribute(info, name, SARD_ATTRIBUTE_INT).elements<int64_t>()[0];
  });
  table.add(
      "KernelInfoGetAttribute_string", [](Info info, std::string name, char* out, size_t& size) {
        copy_out(std::string(attribute(info, name, SARD_ATTRIBUTE_STRING).string(0)), out, size);
      });
  table.add("KernelInfoGetAttribute_tensor",
            [](Info info, std::string name, OrtAllocator*, OrtValue*& out) {
              out = new OrtValue{copy_of(attribute(info, name, SARD_ATTRIBUTE_TENSOR))};
            });
  table.add("KernelInfoGetAttributeArray_float", [](Info info, std::string name, float* out,
                                                    size_t& size) {
    copy_out(attribute(info, name, SARD_ATTRIBUTE_FLOATS).elements<const float>(), out, size);
  });
  table.add("KernelInfoGetAttributeArray_int64", [](Info info, std::string name, int64_t* out,
                                                    size_t& size) {
    copy_out(attribute(info, name, SARD_ATTRIBUTE_INTS).elements<const int64_t>(), out, size);
  });
  table.add("KernelInfoGetAttributeArray_string",
            [](Info info, std::string name, OrtAllocator* allocator, char*** out, size_t& size) {
              const ValueRef strings = attribute(info, name, SARD_ATTRIBUTE_STRINGS);
              std::vector<std::string> texts(size = strings.size());
              for (size_t index = 0; index < size; ++index) texts[index] = strings.string(index);
              if (out != nullptr) *out = allocate_texts(*required(allocator), texts);
            });
}

void add_info(Table& table) {
  using Info = const OrtKernelInfo&;
  table.add("CopyKernelInfo",
            [](Info info, OrtKernelInfo*& out) { out = new OrtKernelInfo(info); });
  table.add_release<OrtKernelInfo>("ReleaseKernelInfo");
  table.add("KernelInfo_GetInputCount",
            [](Info info, size_t& out) { out = info.input_types.size(); });
  table.add("KernelInfo_GetOutputCount", [](Info info, size_t& out) { out = info.output_count; });
  table.add("KernelInfo_GetInputTypeInfo", [](Info info, size_t index, OrtTypeInfo*& out) {
    if (index >= info.input_types.size()) refuse("the node has no input {}", index);
    out = new OrtTypeInfo{ONNX_TYPE_TENSOR, {to_ort(info.input_types[index])}};
  });
  table.add("KernelInfo_GetOperatorDomain",
            [](Info info, char* out, size_t& size) { copy_out(info.domain, out, size); });
  table.add("KernelInfo_GetOperatorType",
            [](Info info, char* out, size_t& size) { copy_out(info.name, out, size); });
  table.add("KernelInfo_GetLogger", [](Info info, const OrtLogger*& out) { out = &info.logger; });
  table.add("KernelInfoGetAllocator",
            [](Info, OrtMemType, OrtAllocator*& out) { out = &default_allocator(); });
  // A kernel must then read the input in each run, which is always right.
  table.add("KernelInfoGetConstantInput_tensor",
            [](Info, size_t, int& is_constant, const OrtValue*& out) {
              is_constant = 0;
              out = nullptr;
            });
}

OrtValue* make_output(OrtKernelContext& context, size_t index, std::span<const int64_t> dims) {
  if (index >= context.outputs.size() || sard_has_output(context.kernel, index) == 0)
    return nullptr;
  Value& value = context.outputs[index].value;
  if (value.handle() != nullptr && !std::ranges::equal(value.dims(), dims))
    refuse("output {} has been made with another shape", index);
  if (value.handle() != nullptr) return &context.outputs[index];
  const SardType type = to_sard(to_ort(sard_output_type(context.kernel, index)));
  if (type == SARD_STRING) {
    value = Value::zeros(type, dims);
  } else if (const void* data = sard_output(context.kernel, index, dims.data(), dims.size())) {
    value = Value::borrow(type, dims, data);
  } else {
    refuse("output {} cannot have the shape [{}]", index, fmt::join(dims, ", "));
  }
  return &context.outputs[index];
}

void add_context(Table& table) {
  using Context = const OrtKernelContext&;
  table.add("KernelContext_GetInputCount",
            [](Context context, size_t& out) { out = context.inputs.size(); });
  table.add("KernelContext_GetOutputCount",
            [](Context context, size_t& out) { out = context.outputs.size(); });
  table.add("KernelContext_GetInput", [](Context context, size_t index, const OrtValue*& out) {
    out = index < context.inputs.size() && context.inputs[index].value.handle() != nullptr
              ? &context.inputs[index]
              : nullptr;
  });
  table.add("KernelContext_GetOutput",
            [](OrtKernelContext& context, size_t index, const int64_t* dims, size_t rank,
               OrtValue*& out) { out = make_output(context, index, list_of(dims, rank)); });
  table.add("KernelContext_GetLogger",
            [](Context context, const OrtLogger*& out) { out = &context.info.logger; });
  table.add("KernelContext_GetGPUComputeStream", [](Context, void*& out) { out = nullptr; });
  table.add("KernelContext_GetAllocator",
            [](Context, const OrtMemoryInfo& memory, OrtAllocator*& out) {
              require_cpu(memory);
              out = &default_allocator();
            });
  table.add("KernelContext_GetScratchBuffer",
            [](Context, const OrtMemoryInfo& memory, size_t size, void*& out) {
              require_cpu(memory);
              out = allocate_bytes(default_allocator(), size);
            });
  table.add("KernelContext_ParallelFor", [](Context context, void (*function)(void*, size_t),
                                            size_t total, size_t batches, void* argument) {
    std::pair call(required(function), argument);
    const auto task = [](SardKernel*, size_t begin, size_t end, void* own) -> SardStatus {
      const auto& [body, data] = *static_cast<decltype(call)*>(own);
      for (; begin < end; ++begin) body(data, begin);
      return SARD_OK;
    };
    if (sard_parallel_for(context.kernel, total, batches > 0 ? total / batches + 1 : 1, task,
                          &call) != SARD_OK)
      throw Error(SARD_FAILED, "the loop was stopped");
  });
}

}  // namespace

void add_kernels(Table& table) {
  add_attributes(table);
  add_info(table);
  add_context(table);
}

}  // namespace sard::ort

OrtKernelInfo::OrtKernelInfo(SardKernel* k, OrtLogger node_logger, std::string in_domain,
                             std::string op_name)
    : logger(std::move(node_logger)),
      domain(std::move(in_domain)),
      name(std::move(op_name)),
      output_count(sard_output_count(k)) {
  using namespace sard;
  SardAttributeKind kind = 0;
  for (size_t index = 0; const char* key = sard_attribute_name(k, index, &kind); ++index) {
    if (const SardView* view = sard_attribute(k, key, kind))
      attributes[key] = {kind, std::make_shared<Value>(ort::copy_of(ort::value_of(*view)))};
  }
  for (size_t index = 0; index < sard_input_count(k); ++index)
    input_types.push_back(sard_input(k, index) != nullptr ? sard_input(k, index)->type
                                                          : SARD_UNDEFINED);
}

OrtKernelContext::OrtKernelContext(SardKernel* k, const OrtKernelInfo& node)
    : kernel(k), info(node), inputs(sard_input_count(k)), outputs(sard_output_count(k)) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const SardView* view = sard_input(k, index))
      inputs[index].value = sard::ort::value_of(*view);
  }
}

void OrtKernelContext::finish() const {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const sard::Value& strings = outputs[index].value;
    if (strings.type() != SARD_STRING) continue;
    auto* elements = static_cast<SardString*>(
        sard_output(kernel, index, strings.dims().data(), strings.dims().size()));
    for (size_t at = 0; elements != nullptr && at < strings.size(); ++at)
      sard_copy_string(kernel, &elements[at], strings.string(at).data(), strings.string(at).size());
  }
}
