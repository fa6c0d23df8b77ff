#include "ort/custom_operators.h"

#include <mutex>
#include <set>

#include "base/os/os.h"
#include "ort/kernels.h"
#include "ort/options.h"
#include "ort/types.h"

// A library fills in the functions that its `version` has.
struct OrtCustomOp {
  enum Presence : int { kRequired, kOptional, kVariadic };
  using Self = const OrtCustomOp*;

  uint32_t version;
  void* (*create)(Self, const OrtApi*, const OrtKernelInfo*);
  const char* (*name)(Self);
  const char* (*provider)(Self);
  ONNXTensorElementDataType (*input_type)(Self, size_t);
  size_t (*input_count)(Self);
  ONNXTensorElementDataType (*output_type)(Self, size_t);
  size_t (*output_count)(Self);
  void (*compute)(void* kernel, OrtKernelContext*);
  void (*destroy)(void* kernel);
  Presence (*input_presence)(Self, size_t);  // from version 8
  Presence (*output_presence)(Self, size_t);
  std::array<void*, 5> unused;
  OrtStatus* (*try_create)(Self, const OrtApi*, const OrtKernelInfo*, void** kernel);  // from 16
  OrtStatus* (*try_compute)(void* kernel, OrtKernelContext*);
  void* infer_shapes;  // from 17
  int (*first_opset)(Self);
  int (*last_opset)(Self);
};

namespace sard::ort {
namespace {

using Overloads = CustomOperators::Overloads;
using Register = OrtStatus*(OrtSessionOptions* options, const OrtApiBase* base);

struct Node {
  ~Node() {
    if (kernel != nullptr && op->destroy != nullptr) op->destroy(kernel);
  }

  OrtKernelInfo info;
  const OrtCustomOp* op = nullptr;
  void* kernel = nullptr;
};

// The last one may repeat.
ONNXTensorElementDataType type_at(const OrtCustomOp& op, size_t index, bool of_input) {
  const size_t count = (of_input ? op.input_count : op.output_count)(&op);
  if (count == 0) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  return (of_input ? op.input_type : op.output_type)(&op, std::min(index, count - 1));
}

bool takes(const OrtCustomOp& op, std::span<const SardType> types) {
  for (size_t index = 0; index < types.size(); ++index) {
    const ONNXTensorElementDataType wanted = type_at(op, index, true);
    if (wanted != 0 && types[index] != SARD_UNDEFINED && wanted != to_ort(types[index]))
      return false;
  }
  return true;
}

// An output of no fixed type has that of the first such input.
void set_output_types(SardKernel* k, const Node& node) {
  SardType open = SARD_UNDEFINED;
  for (size_t index = 0; index < node.info.input_types.size() && open == SARD_UNDEFINED; ++index) {
    if (type_at(*node.op, index, true) == 0) open = node.info.input_types[index];
  }
  for (size_t index = 0; index < node.info.output_count; ++index) {
    const ONNXTensorElementDataType fixed = type_at(*node.op, index, false);
    if (fixed != 0 || open != SARD_UNDEFINED)
      sard_set_output_type(k, index, fixed != 0 ? to_sard(fixed) : open);
  }
}

SardStatus create_node(SardKernel* k, void** state) {
  const auto& overloads = *static_cast<const Overloads*>(sard_context(k));
  auto* node = new Node{{k, overloads.logger, overloads.domain, overloads.name}};
  *state = node;
  const auto found = std::ranges::find_if(overloads.operators, [&](const OrtCustomOp* op) {
    return takes(*op, node->info.input_types);
  });
  if (found == overloads.operators.end())
    return sard_fail(k, "the library has no kernel for inputs of these types");
  const OrtCustomOp& op = *(node->op = *found);
  set_output_types(k, *node);
  if (op.version >= 16 && op.try_create != nullptr) {
    throw_if_failed(op.try_create(&op, Table::instance().api(), &node->info, &node->kernel));
  } else {
    node->kernel = required(op.create)(&op, Table::instance().api(), &node->info);
  }
  return SARD_OK;
}

SardStatus compute_node(SardKernel* k) {
  const Node& node = *static_cast<const Node*>(sard_state(k));
  OrtKernelContext context(k, node.info);
  if (node.op->version >= 16 && node.op->try_compute != nullptr) {
    throw_if_failed(node.op->try_compute(node.kernel, &context));
  } else {
    required(node.op->compute)(node.kernel, &context);
  }
  context.finish();
  return SARD_OK;
}

// Ports that fit each of the operators.
SardPorts ports_of(std::span<const OrtCustomOp* const> operators, bool of_inputs) {
  SardPorts ports = {.type = SARD_ANY};
  size_t fewest = SIZE_MAX;
  for (const OrtCustomOp* op : operators) {
    const size_t count = (of_inputs ? op->input_count : op->output_count)(op);
    const auto presence = op->version < 8 ? nullptr
                          : of_inputs     ? op->input_presence
                                          : op->output_presence;
    size_t needed = 0;
    while (needed < count &&
           (presence == nullptr || presence(op, needed) == OrtCustomOp::kRequired))
      ++needed;
    if (needed < count && presence(op, count - 1) == OrtCustomOp::kVariadic) ports.variadic = 1;
    fewest = std::min(fewest, needed);
    ports.count = std::max(ports.count, count);
  }
  ports.optional = ports.count - fewest;
  return ports;
}

// Such libraries keep state of their own, so none is ever unloaded.
void* load_for_good(const std::filesystem::path& path) {
  static auto& loaded = *new std::set<std::shared_ptr<void>>;
  static std::mutex mutex;
  try {
    const std::shared_ptr<void> library = os::load_library(path);
    const std::lock_guard lock(mutex);
    return loaded.insert(library).first->get();
  } catch (const std::runtime_error& error) {
    throw Error(SARD_FAILED,
                fmt::format("cannot load the library '{}': {}", utf8_of(path), error.what()));
  }
}

void call_registration(OrtSessionOptions& options, void* library, const std::string& name) {
  auto* function = reinterpret_cast<Register*>(os::find_symbol(library, name.c_str()));
  if (function == nullptr)
    throw Error(SARD_FAILED, fmt::format("there is no function '{}' to register operators", name));
  throw_if_failed(function(&options, OrtGetApiBase()));
}

}  // namespace

CustomOperators::CustomOperators(std::span<const OrtCustomOpDomain* const> domains,
                                 const OrtLogger& logger) {
  for (const OrtCustomOpDomain* domain : domains) {
    for (const OrtCustomOp* op : domain->operators) {
      const char* provider = op->provider != nullptr ? op->provider(op) : nullptr;
      if (provider != nullptr && provider != std::string_view("CPUExecutionProvider")) continue;
      const bool has_range =
          op->version >= 17 && op->first_opset != nullptr && op->last_opset != nullptr;
      Overloads own = {domain->name, required(op->name(op)), has_range ? op->first_opset(op) : 1,
                       has_range ? op->last_opset(op) : INT32_MAX, logger};
      const auto found = std::ranges::find_if(overloads_, [&](const Overloads& other) {
        return other.domain == own.domain && other.name == own.name &&
               other.first_opset == own.first_opset;
      });
      (found != overloads_.end() ? *found : overloads_.emplace_back(std::move(own)))
          .operators.push_back(op);
    }
  }
  for (Overloads& each : overloads_) {
    each.row = {.name = each.name.c_str(),
                .inputs = ports_of(each.operators, true),
                .outputs = ports_of(each.operators, false),
                .compute = compute_node,
                .create = create_node,
                .destroy = [](void* node) { delete static_cast<Node*>(node); },
                .first_opset = each.first_opset,
                .last_opset = each.last_opset,
                .flags = SARD_REPLACES_BUILTIN,
                .context = &each};
    tables_.push_back(SARD_OP_LIST(each.domain.c_str(), &each.row, 1));
  }
}

void add_custom_operators(Table& table) {
  table.add("CreateCustomOpDomain", [](std::string name, OrtCustomOpDomain*& out) {
    out = new OrtCustomOpDomain{std::move(name)};
  });
  table.add_release<OrtCustomOpDomain>("ReleaseCustomOpDomain");
  table.add("CustomOpDomain_Add", [](OrtCustomOpDomain& domain, const OrtCustomOp& op) {
    if (op.version > kApiVersion)
      refuse("the operator needs version {} of the interface, but Sard has {}", op.version,
             kApiVersion);
    if (op.name == nullptr || op.input_count == nullptr || op.output_count == nullptr)
      refuse("the operator lacks a name, inputs or outputs");
    domain.operators.push_back(&op);
  });
  table.add("AddCustomOpDomain", [](OrtSessionOptions& options, OrtCustomOpDomain& domain) {
    options.domains.push_back(&domain);
  });
  table.add("RegisterCustomOpsLibrary_V2",
            [](OrtSessionOptions& options, std::filesystem::path path) {
              call_registration(options, load_for_good(path), "RegisterCustomOps");
            });
  table.add("RegisterCustomOpsLibrary",
            [](OrtSessionOptions& options, std::string path, void*& handle) {
              call_registration(options, load_for_good(path_of(path)), "RegisterCustomOps");
              handle = os::open_library(path_of(path));  // for the caller to close
            });
  table.add("RegisterCustomOpsUsingFunction", [](OrtSessionOptions& options, std::string name) {
    call_registration(options, nullptr, name);
  });
}

}  // namespace sard::ort

// How sard_options_load_plugin takes such a library. `add` gets each table, and an owner to keep.
// Both sides are of one build, so exceptions and C++ types may cross.
extern "C" SARD_EXPORT void sard_ort_load_operators(const char* path,
                                                    void (*add)(void*, const SardOpTable&,
                                                                const std::shared_ptr<void>&),
                                                    void* argument) {
  using namespace sard::ort;
  OrtSessionOptions options;
  call_registration(options, load_for_good(sard::path_of(path)), "RegisterCustomOps");
  const auto operators = std::make_shared<CustomOperators>(options.domains, OrtLogger());
  for (const SardOpTable& table : operators->tables()) add(argument, table, operators);
}
