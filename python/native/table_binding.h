// What sard/tables.py asks of the tables library.
#pragma once

#include "numpy_api.h"

namespace sard::python {

// Each input's name, dtype, shape per row and columns, and whether the model takes single rows.
nb::tuple plan_table(const Session& session, nb::handle header, nb::handle listed,
                     nb::handle spare);

// Each wanted output as an array, with the names of its columns.
nb::list run_table(const Session& session, const nb::dict& feeds, nb::handle wanted, int64_t rows);

}  // namespace sard::python
