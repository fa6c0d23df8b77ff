#include "generator/model_folder.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/paths.h"

namespace sard {
namespace {

using Json = nlohmann::json;
using Path = std::filesystem::path;

// Null if there is no such file.
Json read_settings(const Path& path) {
  if (!is_regular_file(path)) return {};
  try {
    return Json::parse(std::ifstream(path));
  } catch (const Json::exception& error) {
    fail(ErrorCode::kInvalidModel, "cannot read '{}': {}", utf8_of(path), error.what());
  }
}

// The first of the places that holds something.
Json look_up(const Json& settings, std::initializer_list<const char*> places) {
  for (const char* place : places) {
    const Json::json_pointer pointer(place);
    if (settings.contains(pointer) && !settings[pointer].is_null()) return settings[pointer];
  }
  return {};
}

int64_t size_or_zero(const Json& number) {
  return number.is_number_integer() ? std::max<int64_t>(number.get<int64_t>(), 0) : 0;
}

Path find_decoder(const Path& folder, const Json& named) {
  if (named.is_string()) return folder / path_of(named.get<std::string>()).filename();
  for (const char* name : {"model.onnx", "decoder_model_merged.onnx", "onnx/model.onnx",
                           "onnx/decoder_model_merged.onnx"}) {
    if (exists(folder / name)) return folder / name;
  }
  fail(ErrorCode::kFile, "'{}' has no model.onnx; give the path of the decoder's file",
       utf8_of(folder));
}

}  // namespace

ModelFolder::ModelFolder(const Path& path) {
  const bool is_folder = is_directory(path);
  Path folder = is_folder ? path : path.parent_path();
  if (!is_folder && folder.filename() == "onnx") folder = folder.parent_path();
  const Json settings = {{"genai", read_settings(folder / "genai_config.json")},
                         {"generation", read_settings(folder / "generation_config.json")},
                         {"model", read_settings(folder / "config.json")}};
  decoder =
      is_folder ? find_decoder(path, look_up(settings, {"/genai/model/decoder/filename"})) : path;
  context_length =
      size_or_zero(look_up(settings, {"/genai/model/context_length",
                                      "/model/max_position_embeddings", "/model/n_positions"}));
  head_size =
      size_or_zero(look_up(settings, {"/genai/model/decoder/head_size", "/model/head_dim"}));
  // A number counts as a list of one.
  for (const Json& token : look_up(settings, {"/genai/model/eos_token_id",
                                              "/generation/eos_token_id", "/model/eos_token_id"})) {
    if (token.is_number_integer()) stop_tokens.push_back(token.get<int64_t>());
  }
}

}  // namespace sard
