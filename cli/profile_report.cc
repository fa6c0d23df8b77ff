#include "profile_report.h"

#include <algorithm>

#include "text.h"

namespace sard::cli {
namespace {

constexpr size_t kPrintedNodes = 25;

// Adds up the events that have the same `key`, which also describes them in the result.
template <class Key>
Json totals_by(const Json& events, int64_t runs, double peak, const Key& key) {
  struct Total {
    double microseconds = 0;
    double operations = 0;
    int64_t calls = 0;
  };
  std::map<Json, Total> totals;
  double all = 0;
  for (const Json& event : events) {
    Total& total = totals[key(event)];
    total.microseconds += event["dur"].get<double>();
    total.operations += event["args"]["operations"].get<double>();
    ++total.calls;
    all += event["dur"].get<double>();
  }
  std::vector<Json> rows;
  for (const auto& [description, total] : totals) {
    const double rate = total.operations > 0 ? total.operations / total.microseconds * 1e6 : 0;
    rows.push_back(description);
    rows.back().update({{"calls", total.calls / runs},
                        {"ms", total.microseconds / 1e3 / static_cast<double>(runs)},
                        {"share_of_time", all > 0 ? total.microseconds / all : 0},
                        {"gflops", rate / 1e9},
                        {"share_of_peak", rate / peak}});
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Json& row) { return row["ms"].get<double>(); });
  return rows;
}

Row figures(const Json& total) {
  const auto percent = [&](const char* key) {
    return fmt::format("{:.0f}%", 100 * total[key].get<double>());
  };
  const bool multiplies = total["gflops"].get<double>() > 0;
  return {fmt::format("{:.3f}", total["ms"].get<double>()),
          percent("share_of_time"),
          multiplies ? fmt::format("{:.1f}", total["gflops"].get<double>()) : "",
          multiplies ? percent("share_of_peak") : "",
          text_of(total["calls"]),
          text_of(total["operator"])};
}

}  // namespace

Json summarize_profile(const std::string& trace, int64_t runs, int threads) {
  const Json events = Json::parse(trace);
  double peak = 0;
  check(sard_measure_peak(&peak));
  peak *= threads;
  const auto by_operator = [](const Json& event) {
    return Json{{"operator", event["args"]["op_name"]}};
  };
  const auto by_node = [](const Json& event) {
    return Json{{"operator", event["args"]["op_name"]},
                {"node", event["name"]},
                {"inputs", event["args"]["inputs"]}};
  };
  return {{"peak_gflops", peak / 1e9},
          {"operators", totals_by(events, runs, peak, by_operator)},
          {"nodes", totals_by(events, runs, peak, by_node)}};
}

void print_profile(const Json& profile) {
  std::vector<Row> rows = {{"ms", "of time", "GFLOP/s", "of peak", "calls", "operator"}};
  for (const Json& total : profile["operators"]) rows.push_back(figures(total));
  fmt::print("\nBy operator, with a measured peak of {:.0f} GFLOP/s:\n",
             profile["peak_gflops"].get<double>());
  print_columns(rows, "  ");

  rows.resize(1);
  rows[0].insert(rows[0].end(), {"node", "inputs"});
  for (const Json& total : profile["nodes"]) {
    if (rows.size() > kPrintedNodes) break;
    rows.push_back(figures(total));
    rows.back().insert(rows.back().end(), {text_of(total["node"]), text_of(total["inputs"])});
  }
  fmt::print("\nThe slowest {} of {} nodes:\n", rows.size() - 1, profile["nodes"].size());
  print_columns(rows, "  ");
}

}  // namespace sard::cli
