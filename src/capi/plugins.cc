// Registering custom operators, from a table or from a library.

#include <cstring>

#include "base/os/os.h"
#include "capi/custom_definition.h"
#include "capi/options.h"
#include "capi/status.h"
#include "onnx/input_file.h"

using namespace sard;
using namespace sard::capi;

namespace {

// The fields that have no default.
constexpr size_t kShortestRow = offsetof(SardOp, create);

// What a shorter row lacks is zero. A longer one is fine for as long as it leaves the rest out.
SardOp read_row(const SardOpTable& table, size_t index) {
  const std::span bytes(reinterpret_cast<const char*>(table.ops) + index * table.op_size,
                        table.op_size);
  const size_t known = std::min(bytes.size(), sizeof(SardOp));
  SardOp row = {};
  std::memcpy(&row, bytes.data(), known);
  SARD_REQUIRE(row.name != nullptr && *row.name != '\0', ErrorCode::kInvalidArgument,
               "row {} has no name", index);
  SARD_REQUIRE(std::ranges::all_of(bytes.subspan(known), [](char byte) { return byte == 0; }),
               ErrorCode::kUnsupported,
               "operator '{}' has fields that this version of Sard does not know; upgrade Sard",
               row.name);
  return row;
}

// Adds all of the table or none of it.
void register_table(SardOptions& options, const SardOpTable& table,
                    const std::shared_ptr<void>& library) {
  SARD_REQUIRE(table.abi_version <= SARD_PLUGIN_ABI, ErrorCode::kUnsupported,
               "the operators were built for plug-in ABI {}, but Sard {} has {}; upgrade Sard, or "
               "build them with its headers",
               table.abi_version, sard_version(), SARD_PLUGIN_ABI);
  SARD_REQUIRE(table.abi_version > 0 && table.op_size >= kShortestRow, ErrorCode::kInvalidArgument,
               "the table has no valid ABI version and row size; fill it in with SARD_OP_TABLE");
  if (table.count > 0) required(table.ops, "ops");
  const std::string_view given = required(table.domain, "domain");
  const std::string_view domain = given == "ai.onnx" ? "" : given;
  CustomOperators all = options.session.custom_operators;
  for (size_t index = 0; index < table.count; ++index) {
    const SardOp op = read_row(table, index);
    try {
      const auto definition = std::make_shared<CustomDefinition>(op, domain, library);
      all.add({definition, definition->last_opset, definition->replaces_builtin()});
    } catch (Error& error) {
      if (error.code() == ErrorCode::kFailed) error.set_code(ErrorCode::kInvalidArgument);
      error.add_context(fmt::format("operator '{}' of domain '{}'", op.name, given));
      throw;
    }
  }
  options.session.custom_operators = std::move(all);
}

// Sard's libonnxruntime makes tables of such a library's operators.
void load_for_ort(SardOptions& options, const std::filesystem::path& path) try {
  using Add = void (*)(void*, const SardOpTable&, const std::shared_ptr<void>&);
  static void* const layer =
      os::open_library(os::own_folder() / "sard-onnxruntime" / SARD_ORT_LIBRARY);
  auto* load = reinterpret_cast<void (*)(const char*, Add, void*)>(
      os::find_symbol(layer, "sard_ort_load_operators"));
  SardOptions extended = options;
  load(
      utf8_of(path).c_str(),
      [](void* to, const SardOpTable& table, const std::shared_ptr<void>& owner) {
        register_table(*static_cast<SardOptions*>(to), table, owner);
      },
      &extended);
  options = std::move(extended);
} catch (const Error&) {
  throw;
} catch (const std::runtime_error& error) {
  fail(ErrorCode::kInvalidArgument, "{}", error.what());
}

void load_plugin(SardOptions& options, const std::filesystem::path& path) {
  std::shared_ptr<void> library;
  try {
    // A bare name would send the loader searching the system's folders.
    library = os::load_library(std::filesystem::absolute(path));
  } catch (const std::runtime_error& error) {
    fail(ErrorCode::kFile, "{}", error.what());
  }
  auto* entry =
      reinterpret_cast<decltype(&sard_plugin)>(os::find_symbol(library.get(), "sard_plugin"));
  if (entry == nullptr && os::find_symbol(library.get(), "RegisterCustomOps") != nullptr)
    return load_for_ort(options, std::filesystem::absolute(path));
  SARD_REQUIRE(entry != nullptr, ErrorCode::kInvalidArgument,
               "it has no entry point 'sard_plugin'; end its source with SARD_PLUGIN(domain, ops)");
  register_table(options, *required(entry(), "table"), library);
}

}  // namespace

SardStatus sard_options_register_ops(SardOptions* options, const SardOpTable* table) {
  return guarded(
      [&] { register_table(*required(options, "options"), *required(table, "table"), nullptr); });
}

SardStatus sard_options_load_plugin(SardOptions* options, const char* path) {
  return guarded([&] {
    const onnx::InputFile exists(required_path(path, "path"));
    try {
      load_plugin(*required(options, "options"), exists.path());
    } catch (Error& error) {
      error.add_context(fmt::format("cannot load the plug-in '{}'", path));
      throw;
    }
  });
}
