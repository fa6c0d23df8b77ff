// A model that only remains to be compiled, and its form in an archive.
#pragma once

#include "cache/entry.h"
#include "ir/model.h"
#include "runtime/weight_store.h"

namespace sard::cache {

// `weights` has prepacked the graph, and is archived.
Contents archive_prepared(Model& model, WeightStore& weights);

// Its operators are made and packed. They are all built-in ones.
Model restore_prepared(Archive archive);

}  // namespace sard::cache
