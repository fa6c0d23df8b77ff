// What is around the sessions: logging, the threads' defaults, and lists of keys and values.
#pragma once

#include <map>

#include "ort/table.h"

enum OrtLoggingLevel : int { ORT_LOGGING_LEVEL_WARNING = 2 };
using OrtLoggingFunction = void (*)(void* argument, OrtLoggingLevel level, const char* category,
                                    const char* id, const char* place, const char* message);

// Only custom operators write to it.
struct OrtLogger {
  OrtLoggingLevel level = ORT_LOGGING_LEVEL_WARNING;
  std::string id;
  OrtLoggingFunction function = nullptr;  // Without one, messages go to the standard error.
  void* argument = nullptr;
};

struct OrtThreadingOptions {
  int threads = 0;
  bool spins = true;
};

struct OrtEnv {
  OrtLogger logger;
  OrtThreadingOptions threading;  // of the sessions that have no threads of their own
};

struct OrtKeyValuePairs {
  std::map<std::string, std::string> entries;
  mutable std::vector<const char*> keys;  // as they were last listed
  mutable std::vector<const char*> values;
};

struct OrtEpDevice {};  // the CPU's, and no other

namespace sard::ort {

const OrtEpDevice& cpu_device();

}  // namespace sard::ort
