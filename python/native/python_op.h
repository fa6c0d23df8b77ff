// Python functions as custom operators.
#pragma once

#include "numpy_api.h"

namespace sard::python {

// The function is called with a list of inputs, a dict of attributes and the number of outputs, and
// returns a list. It is borrowed, so that a cycle through it can be collected: the caller keeps it
// alive for as long as any session. Without `output_dtypes`, the model decides the outputs.
void register_python_op(Options& options, nb::handle domain, nb::handle name, nb::handle function,
                        const nb::list& output_dtypes, bool pure, bool replaces_builtin);

// The exception that a function has raised on this thread, if `message` reports it; else invalid.
nb::object take_operator_exception(std::string_view message);

}  // namespace sard::python
