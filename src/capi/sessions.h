#pragma once

#include "capi/model_info.h"
#include "capi/options.h"

struct SardSession {
  template <class Source>
  SardSession(const Source& source, const SardOptions* options)
      : session(source, options != nullptr ? options->session : sard::SessionOptions()),
        info(session.inputs(), session.outputs(), session.metadata()) {}

  sard::Session session;
  SardModelInfo info;
};
