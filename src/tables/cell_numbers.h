// Numbers as people and spreadsheets write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <sard/sard.hpp>

namespace sard::tables {

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

// An empty cell, or a word such as NA.
bool is_missing(std::string_view cell);

// With either decimal mark.
bool looks_numeric(std::string_view cell);

// Of a trimmed cell that says "true" or "false", in any case.
std::optional<bool> truth_value(std::string_view cell);

bool is_readable_number_type(SardType type);

// One file has one decimal mark, which the first number that can be read in only one way settles.
class NumberReader {
 public:
  // `mark` is '.', ',' or, if it is not known, zero. Where commas separate cells, 1.234 has a
  // point, unless another number shows a decimal comma.
  NumberReader(char mark, bool prefers_point) : mark_(mark), prefers_point_(prefers_point) {}

  // Looks ahead at a cell, for its decimal mark alone.
  void observe(std::string_view cell);

  // Writes one element. Throws, without saying where, if the type cannot hold the cell's number.
  void read(std::string_view cell, SardType type, std::byte* element);

 private:
  // The number as from_chars reads it.
  std::string_view plain_form(std::string_view cell);
  double read_real(std::string_view cell);
  template <class T>
  T read_integer(std::string_view cell);

  char mark_;
  bool prefers_point_;
  std::string plain_;
};

}  // namespace sard::tables
