#include "ort/table.h"

#include <sstream>

#include "base/os/os.h"
#include "ort/slot_names.h"

namespace sard::ort {
namespace {

// Those past the named ones are for the newest version's additions.
constexpr size_t kSlotCount = 448;

OrtStatus out_of_memory = {ORT_FAIL, "out of memory"};

OrtStatus* new_status(OrtErrorCode code, const char* message) noexcept try {
  return new OrtStatus{code, message};
} catch (const std::bad_alloc&) {
  return &out_of_memory;
}

OrtErrorCode code_of(const Error& error) {
  const std::string_view message = error.what();
  switch (error.status()) {
    case SARD_INVALID_ARGUMENT: return ORT_INVALID_ARGUMENT;
    // The reader names the bytes where they are no model at all.
    case SARD_INVALID_MODEL:
      return message.starts_with("the file '") || message.starts_with("the model's data")
                 ? ORT_INVALID_PROTOBUF
                 : ORT_INVALID_GRAPH;
    case SARD_UNSUPPORTED: return ORT_NOT_IMPLEMENTED;
    case SARD_FILE_ERROR: return ORT_NO_SUCHFILE;
    case SARD_INTERNAL_ERROR: return ORT_ENGINE_ERROR;
    default: return ORT_FAIL;
  }
}

// A C function may be called with arguments that it ignores. Without a status, zero stands for no
// object, and nothing that would have to be released was ever made.
[[gnu::noinline]] OrtStatus* report_missing(size_t index) try {
  const Table::Slot& slot = Table::instance().slots()[index];
  if (!slot.returns_status) return nullptr;
  lack("{} is not implemented in Sard", slot.name);
} catch (...) {
  return status_of_exception();
}

template <size_t... kIndices>
std::vector<void (*)()> missing_functions(std::index_sequence<kIndices...> /*indices*/) {
  return {reinterpret_cast<void (*)()>(+[] { return report_missing(kIndices); })...};
}

const OrtApi* get_api(uint32_t version) {
  if (version >= 1 && version <= kApiVersion) return Table::instance().api();
  fmt::print(stderr, "Sard has versions 1 to {} of ONNX Runtime's interface, but not {}\n",
             kApiVersion, version);
  return nullptr;
}

}  // namespace

OrtStatus* status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return new_status(code_of(error), error.what());
  } catch (const std::exception& error) {
    return new_status(ORT_FAIL, error.what());
  } catch (...) {
    return new_status(ORT_FAIL, "a custom operator's library threw an unknown exception");
  }
}

void release(OrtStatus* status) {
  if (status != &out_of_memory) delete status;
}

void throw_if_failed(OrtStatus* status) {
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owned(status, release);
  if (owned)
    throw Error(status->code == ORT_INVALID_ARGUMENT ? SARD_INVALID_ARGUMENT : SARD_FAILED,
                status->message);
}

const Table& Table::instance() {
  static const Table& table = *new Table;  // Programs release things as they exit.
  return table;
}

Table::Table() : functions_(missing_functions(std::make_index_sequence<kSlotCount>())) {
  std::istringstream names{std::string(kSlotNames)};
  for (std::string name; names >> name;)
    slots_.push_back({name.substr(name[0] == '-' ? 1 : 0), name[0] != '-'});
  while (slots_.size() < kSlotCount)
    slots_.push_back({fmt::format("function {} of OrtApi", slots_.size())});
  add_plain("CreateStatus", [](OrtErrorCode code, const char* message) {
    return new_status(code, message != nullptr ? message : "");
  });
  add_plain("GetErrorCode", [](const OrtStatus* status) {
    return status != nullptr ? status->code : OrtErrorCode();
  });
  add_plain("GetErrorMessage", [](const OrtStatus* status) {
    return status != nullptr ? status->message.c_str() : "";
  });
  add_plain("ReleaseStatus", release);
  for (const auto add_some : {add_environment, add_memory, add_types, add_values, add_options,
                              add_sessions, add_runs, add_kernels, add_custom_operators})
    add_some(*this);
}

void Table::set(std::string_view name, void (*function)(), const char* signature) {
  const size_t index = std::ranges::find(slots_, name, &Slot::name) - slots_.begin();
  functions_.at(index) = function;
  slots_[index].signature = signature;
}

}  // namespace sard::ort

const OrtApiBase* OrtGetApiBase() {
  static constexpr OrtApiBase kBase = {sard::ort::get_api, [] { return "1.32.0"; }};
  return &kBase;
}

// For the manual and the tests. It returns the name, or null past the last slot.
extern "C" SARD_EXPORT const char* sard_ort_slot(size_t index, int* returns_status,
                                                 const char** signature) {
  const auto& slots = sard::ort::Table::instance().slots();
  if (index >= slots.size()) return nullptr;
  *returns_status = slots[index].returns_status ? 1 : 0;
  *signature = slots[index].signature;
  return slots[index].name.c_str();
}

// Some programs link against the name without a version. The loader looks for that beside this
// library first, and gives them what it has found once.
extern "C" SARD_EXPORT void sard_ort_claim_name() try {
  static const auto& loaded = *new std::shared_ptr(sard::os::load_library("libonnxruntime.so"));
  static_cast<void>(loaded);
} catch (const std::exception& error) {
  fmt::print(stderr, "Sard cannot stand for libonnxruntime.so: {}\n", error.what());
}
