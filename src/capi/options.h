#pragma once

#include <sard/sard.h>

#include "session/session.h"

struct SardOptions {
  sard::SessionOptions session;
};
