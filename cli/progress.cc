#include "progress.h"

#include <fmt/format.h>

#include <utility>

#include "base/os/os.h"

namespace sard::cli {

using namespace std::chrono_literals;

ProgressLine::ProgressLine() : on_terminal_(os::standard_error_is_terminal()) {
  if (on_terminal_) counter_ = std::thread(&ProgressLine::count_seconds, this);
}

ProgressLine::~ProgressLine() {
  erase();
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  closed_.notify_one();
  if (counter_.joinable()) counter_.join();
}

void ProgressLine::begin(std::string work) {
  const std::scoped_lock lock(mutex_);
  work_ = std::move(work);
  began_ = Clock::now();
}

void ProgressLine::show(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  work_.clear();
  if (on_terminal_ && (!shown_ || Clock::now() - *shown_ >= 100ms)) print(text);
}

void ProgressLine::erase() {
  const std::scoped_lock lock(mutex_);
  work_.clear();
  if (std::exchange(shown_, std::nullopt)) std::fputs("\r\033[K", stderr);
}

void ProgressLine::count_seconds() {
  std::unique_lock lock(mutex_);
  while (!closed_.wait_for(lock, 250ms, [&] { return is_closed_; })) {
    const int64_t seconds = (Clock::now() - began_) / 1s;
    if (!work_.empty() && seconds > 0) print(fmt::format("{}, {} s", work_, seconds));
  }
}

void ProgressLine::print(const std::string& text) {
  shown_ = Clock::now();
  std::fputs(fmt::format("\r{}\033[K", text).c_str(), stderr);
}

}  // namespace sard::cli
