// What is fastest on one device and driver: the shapes of its kernels, and what transfers cost.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

namespace sard::vulkan {

// In nanoseconds. Until they are measured, these are round figures for a desktop.
struct TransferCosts {
  double launch = 20e3;  // a small copy, from its submission to its end
  double byte = 0.1;
};

// A kernel at about one size, and one of its candidates.
struct Choice {
  std::string work;
  std::string candidate;

  auto operator<=>(const Choice&) const = default;
};

struct Tuning {
  // In a trial, each kernel takes its candidate of this number if it has one, and runs are timed.
  struct Trial {
    size_t number = 0;
    bool has_more = false;  // candidates, for some kernel
    std::map<Choice, double> nanoseconds;
  };

  static std::filesystem::path path_in(const std::filesystem::path& folder, int device);
  // Whatever is missing or damaged keeps its default.
  static Tuning read(const std::filesystem::path& path);
  void write(const std::filesystem::path& path) const;

  // The first candidate is the default.
  size_t choose(const std::string& work, std::span<const std::string> candidates) const;

  TransferCosts costs;
  std::map<std::string, std::string> winners;  // by work
  Trial* trial = nullptr;
  int64_t version = 0;  // Plans for another are stale.
};

}  // namespace sard::vulkan
