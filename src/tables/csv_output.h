// Writes CSV that appears whole or not at all.
#pragma once

#include <functional>
#include <sard/sard.hpp>

#include "base/os/os.h"

namespace sard::tables {

class CsvOutput {
 public:
  // An empty path is standard output. Unless it is `verbatim`, text that a spreadsheet would run as
  // a formula gets an apostrophe in front.
  CsvOutput(const std::filesystem::path& destination, bool verbatim);

  // Returns whether it got one.
  bool add_text(std::string_view text);
  // NaN is an empty cell.
  void add_element(ValueRef tensor, size_t index);
  void end_row();

  // Until now the rows are in a file without a name, which no failure or signal can leave behind.
  void publish();

 private:
  void start_cell();
  void flush();
  void copy_spool(const std::function<void(std::string_view)>& write) const;

  std::filesystem::path destination_;
  bool verbatim_;
  os::File spool_;
  std::string pending_;
  size_t row_start_ = 0;
  bool row_has_cell_ = false;
};

}  // namespace sard::tables
