// What `sard cache` does.
#pragma once

#include "cache/folder.h"

namespace sard::toolbox {

enum class CacheAction { kList, kVerify, kClear };

// Verifying reads every entry, and removes those that are damaged.
std::string manage_cache(const cache::Settings& settings, CacheAction action);

}  // namespace sard::toolbox
