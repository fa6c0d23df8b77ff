// ONNX Runtime's session config entries. Those that are not named here have no effect.
#include "capi/options.h"
#include "capi/status.h"

using namespace sard;
using namespace sard::capi;

namespace {

// An entry that asks for other results or files than Sard gives, unless it has this value.
struct RefusedEntry {
  std::string_view key;
  std::string_view harmless;
  std::string_view remedy;
};

constexpr std::string_view kNoRewrite = "Sard has no such rewrite; remove the entry";
constexpr RefusedEntry kRefusedEntries[] = {
    {"session.set_denormal_as_zero", "0", "Sard keeps denormal numbers; remove the entry"},
    {"optimization.enable_gelu_approximation", "0", kNoRewrite},
    {"optimization.enable_cast_chain_elimination", "0", kNoRewrite},
    {"session.enable_quant_qdq_cleanup", "0", kNoRewrite},
    {"session.disable_quant_qdq", "0",
     "use disabled_passes, or the level ORT_ENABLE_BASIC, to leave quantization unfused"},
    {"session.qdq_matmulnbits_accuracy_level", "4",
     "write MatMulNBits nodes with that accuracy_level into the model"},
    {"session.save_model_format", "ONNX", "Sard writes only ONNX"},
    {"ep.context_enable", "0", "Sard writes no EPContext models; load the ONNX model each time"},
};

}  // namespace

SardStatus sard_options_set_config_entry(SardOptions* options, const char* key, const char* value) {
  return guarded([&] {
    SessionOptions& session = required(options, "options")->session;
    const std::string_view name = required(key, "key");
    const std::string_view text = required(value, "value");
    if (name == "session.intra_op.allow_spinning") session.spins = text != "0";
    if (name == "session.model_external_initializers_file_folder_path")
      session.external_data_folder = path_of(text);
    const auto refused = std::ranges::find(kRefusedEntries, name, &RefusedEntry::key);
    SARD_REQUIRE(refused == std::end(kRefusedEntries) || text == refused->harmless || text.empty(),
                 ErrorCode::kUnsupported, "the config entry {}={} cannot be honoured: {}", name,
                 text, refused->remedy);
  });
}
