#include "session/profile.h"

#include <atomic>
#include <nlohmann/json.hpp>

namespace sard {
namespace {

int thread_number() {
  static std::atomic<int> count = 0;
  thread_local const int number = count++;
  return number;
}

std::string json_text(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::string describe_inputs(const Call& call) {
  std::string text;
  for (const Value* input : call.inputs) {
    if (input != nullptr) text += (text.empty() ? "" : ", ") + to_string(*input);
  }
  return text;
}

}  // namespace

void Profile::step_ran(const Step& step, const Call& call, Clock::time_point start,
                       Clock::time_point end) {
  Event event = {
      &step, start, end, thread_number(), 2 * step.op->multiply_adds(call), describe_inputs(call)};
  const std::lock_guard lock(mutex_);
  if (events_.size() < kMaxEvents) events_.push_back(std::move(event));
}

std::string Profile::take_trace() {
  std::vector<Event> events;
  {
    const std::lock_guard lock(mutex_);
    events.swap(events_);
  }
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::string trace = "[";
  for (const Event& event : events) {
    trace += fmt::format(
        R"({}{{"cat":"Node","ph":"X","pid":0,"tid":{},"ts":{:.3f},"dur":{:.3f},"name":{},)"
        R"("args":{{"op_name":{},"inputs":{},"operations":{:.0f}}}}})",
        trace.size() > 1 ? ",\n" : "\n", event.thread, Microseconds(event.start - origin_).count(),
        Microseconds(event.end - event.start).count(), json_text(event.step->label),
        json_text(event.step->op_type), json_text(event.inputs), event.operations);
  }
  return trace + "\n]\n";
}

}  // namespace sard
