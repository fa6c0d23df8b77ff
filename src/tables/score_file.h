// Runs a model over a CSV file, in bounded memory.
#pragma once

#include <sard/sard.hpp>

#include "tables/score_options.h"

namespace sard::tables {

struct ScoreReport {
  int64_t rows = 0;
  std::vector<std::string> columns;  // of the output
  std::vector<std::string> notes;    // what was assumed or left out
};

class Progress {
 public:
  // `fraction` is of the file, if its size is known.
  virtual void show(int64_t rows, std::optional<double> fraction) = 0;
  // Called before the results appear.
  virtual void erase() = 0;

 protected:
  ~Progress() = default;
};

// After a failure, the destination is as it was.
ScoreReport score_file(const Session& session, const ScoreOptions& options, Progress& progress);

}  // namespace sard::tables
