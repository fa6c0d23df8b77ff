// Holds a caller's inputs against what the model declares.
#pragma once

#include <span>
#include <string>

#include "base/function_ref.h"
#include "ir/model.h"

namespace sard {

// Throws an error that names the input, what was expected and what came.
void check_input(const Port& port, const Value& value);

// Lists every required input that is null in `given`.
[[noreturn]] void fail_missing_inputs(std::span<const Port> ports,
                                      FunctionRef<bool(size_t)> is_missing);

// The position of a port, or an error that lists the ports. `role` is "input" or "output".
size_t find_port(std::span<const Port> ports, std::string_view name, std::string_view role);

}  // namespace sard
