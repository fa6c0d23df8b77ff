// Runs, their options, and bindings.
#include <memory_resource>
#include <thread>

#include "ort/environment.h"
#include "ort/memory.h"
#include "ort/sessions.h"
#include "ort/values.h"

struct OrtRunOptions {
  sard::RunOptions limits;
  std::map<std::string, std::string> entries;
  // These are only given back.
  std::string tag;
  int verbosity = 0;
  int severity = -1;
};

struct OrtIoBinding {
  struct Bound {
    std::string name;
    OrtValue value;
    bool is_made;  // anew by each run
  };

  std::shared_ptr<const sard::Session> session;
  std::vector<Bound> inputs;
  std::vector<Bound> outputs;
};

namespace sard::ort {
namespace {

using Names = std::span<const char* const>;

// Numbers are written into an output that is given. Any other one gets a new value.
void run(const Session& session, const OrtRunOptions* options, Names input_names,
         std::span<const OrtValue* const> inputs, Names output_names,
         std::span<OrtValue*> outputs) {
  if (outputs.empty()) refuse("at least one output must be asked for");
  std::array<std::byte, 4096> stack;  // Enough for most models' lists.
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<SardBoundInput> given(inputs.size(), &memory);
  std::pmr::vector<SardBoundOutput> wanted(outputs.size(), &memory);
  std::pmr::vector<std::unique_ptr<OrtValue>> made(outputs.size(), &memory);
  for (size_t at = 0; at < inputs.size(); ++at) {
    check(sard_session_input_index(session.handle(), input_names[at], &given[at].index));
    given[at].value = required(inputs[at])->value.handle();
  }
  for (size_t at = 0; at < outputs.size(); ++at) {
    check(sard_session_output_index(session.handle(), output_names[at], &wanted[at].index));
    if (outputs[at] == nullptr) {
      made[at] = std::make_unique<OrtValue>();
    } else if (outputs[at]->value.kind() == SARD_TENSOR &&
               outputs[at]->value.type() != SARD_STRING) {
      wanted[at].memory = outputs[at]->value.handle();
    }
  }
  check(sard_session_run_bound(session.handle(),
                               options != nullptr ? options->limits.handle() : nullptr,
                               given.data(), given.size(), wanted.data(), wanted.size()));
  for (size_t at = 0; at < outputs.size(); ++at) {
    if (made[at]) outputs[at] = made[at].release();
    if (wanted[at].result != nullptr) outputs[at]->value = Value(wanted[at].result);
  }
}

void run_binding(OrtIoBinding& binding, const OrtRunOptions* options) {
  std::vector<const char*> names;
  std::vector<OrtValue*> values;
  for (auto* list : {&binding.inputs, &binding.outputs}) {
    for (OrtIoBinding::Bound& bound : *list) {
      if (bound.is_made) bound.value = {};
      names.push_back(bound.name.c_str());
      values.push_back(&bound.value);
    }
  }
  const size_t count = binding.inputs.size();
  run(*binding.session, options, Names(names).first(count), {values.data(), count},
      Names(names).subspan(count), std::span(values).subspan(count));
}

void bind(std::vector<OrtIoBinding::Bound>& list, OrtIoBinding::Bound bound) {
  const auto found = std::ranges::find(list, bound.name, &OrtIoBinding::Bound::name);
  (found != list.end() ? *found : list.emplace_back()) = std::move(bound);
}

void add_bindings(Table& table) {
  table.add("CreateIoBinding", [](OrtSession& session, OrtIoBinding*& out) {
    out = new OrtIoBinding{session.session};
  });
  table.add_release<OrtIoBinding>("ReleaseIoBinding");
  table.add("BindInput", [](OrtIoBinding& binding, std::string name, const OrtValue& value) {
    binding.session->input_index(name);
    bind(binding.inputs, {std::move(name), value.shared(), false});
  });
  table.add("BindOutput", [](OrtIoBinding& binding, std::string name, const OrtValue& value) {
    bind(binding.outputs, {std::move(name), value.shared(), false});
  });
  table.add("BindOutputToDevice",
            [](OrtIoBinding& binding, std::string name, const OrtMemoryInfo& memory) {
              require_cpu(memory);
              bind(binding.outputs, {std::move(name), {}, true});
            });
  table.add_plain("ClearBoundInputs", [](OrtIoBinding* binding) {
    if (binding != nullptr) binding->inputs.clear();
  });
  table.add_plain("ClearBoundOutputs", [](OrtIoBinding* binding) {
    if (binding != nullptr) binding->outputs.clear();
  });
  table.add_ignored<OrtIoBinding>("SynchronizeBoundInputs");
  table.add_ignored<OrtIoBinding>("SynchronizeBoundOutputs");
  table.add("RunWithBinding",
            [](OrtSession& session, const OrtRunOptions* options, const OrtIoBinding& binding) {
              if (binding.session != session.session)
                refuse("the binding was made for another session");
              run_binding(const_cast<OrtIoBinding&>(binding), options);
            });
  table.add("GetBoundOutputNames", [](const OrtIoBinding& binding, OrtAllocator& allocator,
                                      char*& text, size_t*& lengths, size_t& count) {
    std::string joined;
    std::vector<size_t> sizes;
    for (const OrtIoBinding::Bound& bound : binding.outputs) {
      joined += bound.name;
      sizes.push_back(bound.name.size());
    }
    text = allocate_copy<char>(allocator, joined);
    lengths = allocate_copy<size_t>(allocator, sizes);
    count = sizes.size();
  });
  table.add("GetBoundOutputValues", [](const OrtIoBinding& binding, OrtAllocator& allocator,
                                       OrtValue**& values, size_t& count) {
    std::vector<std::unique_ptr<OrtValue>> shared;
    shared.reserve(binding.outputs.size());
    for (const OrtIoBinding::Bound& bound : binding.outputs)
      shared.push_back(std::make_unique<OrtValue>(
          bound.value.value.handle() != nullptr ? bound.value.shared() : OrtValue{Value::none()}));
    count = shared.size();
    values = allocate_copy<OrtValue*>(allocator, std::vector<OrtValue*>(count));
    std::ranges::transform(shared, values, &std::unique_ptr<OrtValue>::release);
  });
}

void add_run_options(Table& table) {
  table.add("CreateRunOptions", [](OrtRunOptions*& out) { out = new OrtRunOptions; });
  table.add_release<OrtRunOptions>("ReleaseRunOptions");
  table.add("RunOptionsSetTerminate",
            [](OrtRunOptions& options) { options.limits.set_terminate(true); });
  table.add("RunOptionsUnsetTerminate",
            [](OrtRunOptions& options) { options.limits.set_terminate(false); });
  table.add("AddRunConfigEntry", [](OrtRunOptions& options, std::string key, std::string value) {
    if (key.empty()) refuse("a config entry needs a key");
    if (key == "memory.enable_memory_arena_shrinkage")
      options.limits.set_keep_memory(value.empty());
    options.entries[key] = std::move(value);
  });
  table.add_plain("GetRunConfigEntry", [](const OrtRunOptions* options, const char* key) {
    return options != nullptr && key != nullptr && options->entries.contains(key)
               ? options->entries.at(key).c_str()
               : nullptr;
  });
  table.add("RunOptionsSetRunTag", [](OrtRunOptions& options, const char* tag) {
    options.tag = tag != nullptr ? tag : "";
  });
  table.add("RunOptionsGetRunTag",
            [](const OrtRunOptions& options, const char*& out) { out = options.tag.c_str(); });
  table.add("RunOptionsSetRunLogVerbosityLevel",
            [](OrtRunOptions& options, int level) { options.verbosity = level; });
  table.add("RunOptionsGetRunLogVerbosityLevel",
            [](const OrtRunOptions& options, int& out) { out = options.verbosity; });
  table.add("RunOptionsSetRunLogSeverityLevel",
            [](OrtRunOptions& options, int level) { options.severity = level; });
  table.add("RunOptionsGetRunLogSeverityLevel",
            [](const OrtRunOptions& options, int& out) { out = options.severity; });
}

}  // namespace

void add_runs(Table& table) {
  add_run_options(table);
  add_bindings(table);
  table.add("Run", [](OrtSession& session, const OrtRunOptions* options,
                      const char* const* input_names, const OrtValue* const* inputs,
                      size_t input_count, const char* const* output_names, size_t output_count,
                      OrtValue** outputs) {
    run(*session.session, options, list_of(input_names, input_count), list_of(inputs, input_count),
        list_of(output_names, output_count), list_of(outputs, output_count));
  });
  // The caller keeps all the arguments until the callback, which owns the status.
  using Callback = void (*)(void* argument, OrtValue** outputs, size_t count, OrtStatus* status);
  table.add("RunAsync", [](OrtSession& session, const OrtRunOptions* options,
                           const char* const* input_names, const OrtValue* const* inputs,
                           size_t input_count, const char* const* output_names, size_t output_count,
                           OrtValue** outputs, Callback callback, void* argument) {
    required(callback);
    std::thread([=, shared = session.session]() mutable {
      OrtStatus* status = nullptr;
      try {
        run(*shared, options, list_of(input_names, input_count), list_of(inputs, input_count),
            list_of(output_names, output_count), list_of(outputs, output_count));
      } catch (...) {
        status = status_of_exception();
      }
      shared.reset();
      callback(argument, outputs, status == nullptr ? output_count : 0, status);
    }).detach();
  });
}

}  // namespace sard::ort
