// Operators that are written for ONNX Runtime, as tables of sard/plugin.h.
#pragma once

#include <sard/plugin.h>

#include <deque>

#include "ort/environment.h"

struct OrtCustomOp;

struct OrtCustomOpDomain {
  std::string name;
  std::vector<const OrtCustomOp*> operators;
};

namespace sard::ort {

// It must outlive the sessions.
class CustomOperators {
 public:
  // The operators of one name and range of opsets, which differ in their types.
  struct Overloads {
    std::string domain;
    std::string name;
    int first_opset;
    int last_opset;
    OrtLogger logger;
    std::vector<const OrtCustomOp*> operators;
    SardOp row;
  };

  CustomOperators(std::span<const OrtCustomOpDomain* const> domains, const OrtLogger& logger);

  const std::vector<SardOpTable>& tables() const { return tables_; }

 private:
  std::deque<Overloads> overloads_;
  std::vector<SardOpTable> tables_;
};

}  // namespace sard::ort
