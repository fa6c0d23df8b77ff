// sard devices
#include "text.h"

namespace sard::cli {
namespace {

class Devices final : public Command {
 public:
  void declare(Arguments& /*arguments*/) override {}

  Json execute() override {
    Json report = {{"devices", Json::array()}, {"problem", nullptr}};
    for (const SardDevice& device : devices()) {
      report["devices"].push_back(
          {{"id", device.id},
           {"name", device.name},
           {"kind", device.kind},
           {"memory_bytes", device.memory_bytes},
           {"problem", device.problem != nullptr ? Json(device.problem) : Json()}});
    }
    if (sard_options_set_device(Options().handle(), "vulkan") != SARD_OK)
      report["problem"] = sard_last_error();
    return report;
  }

  void print(const Json& report) const override {
    std::vector<Row> rows = {{"cpu"}};
    for (const Json& device : report["devices"]) {
      rows.push_back(
          {text_of(device["id"]), text_of(device["name"]), text_of(device["kind"]),
           fmt::format("{} MiB", device["memory_bytes"].get<int64_t>() >> 20),
           device["problem"].is_null() ? "usable" : "unusable: " + text_of(device["problem"])});
    }
    print_columns(rows);
    if (report["devices"].empty()) fmt::print("{}\n", text_of(report["problem"]));
  }
};

const Registration<Devices> kDevices("devices", "List the devices that --device can name");

}  // namespace
}  // namespace sard::cli
