// A document as the page of `sard view` draws it.
#pragma once

#include "toolbox/report.h"
#include "toolbox/survey.h"

namespace sard::toolbox {

// A list of graphs: the main one, then the functions, then the subgraphs, which attributes refer to
// by their position.
Json outline(const Document& document, const Survey& facts);

}  // namespace sard::toolbox
