// A model's ports and metadata, in the form that the C interface lends out.
#pragma once

#include <sard/sard.h>

#include <array>
#include <string>
#include <vector>

#include "capi/entries.h"
#include "ir/model.h"

struct SardPort {
  explicit SardPort(const sard::Port& port);

  std::string name;
  sard::ValueInfo info;
  std::string type_text;
  std::vector<std::string> dim_names;
  bool has_default;
};

struct SardModelInfo {
  SardModelInfo(const std::vector<sard::Port>& input_ports,
                const std::vector<sard::Port>& output_ports, const sard::Metadata& metadata);

  std::vector<SardPort> inputs;
  std::vector<SardPort> outputs;
  std::array<sard::capi::Entries, SARD_TABLE_DATA_FILES + 1> tables;
};
