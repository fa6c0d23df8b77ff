// What an operator that is written for ONNX Runtime sees, made of what sard/plugin.h gives.
#pragma once

#include <sard/plugin.h>

#include "ort/environment.h"
#include "ort/values.h"

// It outlives the call that makes a kernel, since kernels keep it.
struct OrtKernelInfo {
  struct Attribute {
    SardAttributeKind kind;
    std::shared_ptr<const sard::Value> elements;
  };

  OrtKernelInfo(SardKernel* k, OrtLogger node_logger, std::string in_domain, std::string op_name);

  OrtLogger logger;
  std::string domain;
  std::string name;
  std::map<std::string, Attribute> attributes;
  std::vector<SardType> input_types;  // undefined where one is left out
  size_t output_count;
};

struct OrtKernelContext {
  OrtKernelContext(SardKernel* k, const OrtKernelInfo& node);

  // Hands the strings of the outputs over.
  void finish() const;

  SardKernel* kernel;
  const OrtKernelInfo& info;
  std::vector<OrtValue> inputs;
  std::vector<OrtValue> outputs;
};
