// One line on a terminal that says what is going on. It shows nothing elsewhere.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace sard::cli {

class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // Work that cannot say how far it is. Its name and the seconds appear once it has taken a while.
  void begin(std::string work);
  // Shown at once, unless the line has only just changed.
  void show(const std::string& text);
  // Before anything else is printed.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  void count_seconds();
  void print(const std::string& text);

  bool on_terminal_;
  std::mutex mutex_;
  std::condition_variable closed_;
  bool is_closed_ = false;
  std::string work_;
  Clock::time_point began_;
  std::optional<Clock::time_point> shown_;
  std::thread counter_;
};

}  // namespace sard::cli
