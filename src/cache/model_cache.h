// One load's use of the cache. Its key is a digest of the build, the CPU, the options, and all the
// content of the model and its external data.
#pragma once

#include "cache/folder.h"
#include "onnx/model_source.h"
#include "runtime/weight_store.h"

namespace sard::cache {

class ModelCache {
 public:
  // `options` must say all else that the prepared model depends on.
  ModelCache(const Settings& settings, const onnx::ModelSource& source, std::string options,
             Threads threads);

  std::optional<Model> find() const;
  // Reads the source, after `find` has failed.
  Model read();
  // Takes what was made of that, unless a file has changed meanwhile.
  void store(Model& model, WeightStore& weights) const;

 private:
  struct Content {
    std::filesystem::path path;
    std::optional<os::FileStatus> status;
    std::string digest;

    bool operator==(const Content&) const = default;
  };

  Content content_of(const std::filesystem::path& path) const;
  Content model_content() const;
  // Nothing if one cannot be read.
  std::optional<std::vector<Content>> data_contents() const;
  std::string locations_key() const;
  std::string key() const;

  Folder folder_;
  const onnx::ModelSource& source_;
  std::string build_;
  std::string options_;
  Threads threads_;
  // As they were before the model was read. Nothing if they could not be read.
  std::optional<Content> model_;
  std::optional<std::vector<std::string>> locations_;  // of its external data
  std::optional<std::vector<Content>> data_;
};

}  // namespace sard::cache
