// Inlines a document's functions. The loader's inliner makes a graph to run; this one keeps all
// that the nodes hold, and makes no assumption that another engine would not.
#pragma once

#include "toolbox/names.h"

namespace sard::toolbox {

// Removes the functions that are no longer called. Returns a note on each that had to stay.
Names expand_calls(Document& document);

}  // namespace sard::toolbox
