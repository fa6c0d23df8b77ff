// A loaded model: its graph, and what stands around it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace sard {

// An input or output of the model, as the file declares it.
struct Port {
  std::string name;
  ValueInfo info;                       // a dimension that is not a number is unknown
  std::vector<std::string> dim_names;   // one per axis; empty where the file gives none
  std::optional<Tensor> default_value;  // of an initializer that the caller may override
  // Of an input's axes, likewise: "DATA_BATCH".
  std::vector<std::string> dim_denotations;

  void transfer(Archive& archive) {
    archive(name, info, dim_names, default_value, dim_denotations);
  }
};

struct Metadata {
  int64_t ir_version = 0;
  int64_t model_version = 0;
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> properties;
  std::map<std::string, int> opsets;  // every import, used or not; ai.onnx is ""
  // The files of external data that were read: their locations in the model, and their real paths.
  std::map<std::string, std::string> data_files;

  // Without the data files, which may have moved.
  void transfer(Archive& archive) {
    archive(ir_version, model_version, producer_name, producer_version, domain, description,
            graph_name, graph_description, properties, opsets);
  }
};

struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Attributes defaults;
  std::map<std::string, Graph, std::less<>> default_graphs;
  Graph body;
};

struct Model {
  Graph graph;
  std::vector<Port> inputs;   // in step with graph.inputs()
  std::vector<Port> outputs;  // in step with graph.outputs()
  std::vector<Function> functions;
  Metadata metadata;
};

}  // namespace sard
