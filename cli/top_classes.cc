#include "top_classes.h"

#include <cmath>
#include <fstream>
#include <numeric>

#include "text.h"
#include "value_json.h"

namespace sard::cli {
namespace {

constexpr int64_t kDefaultTopCount = 5;

// From the "id2label" of a Hugging Face config.json.
std::vector<std::string> config_labels(std::istream& file, const std::string& path) {
  const Json config = Json::parse(file, nullptr, false);
  const Json names = config.is_object() ? config.value("id2label", Json()) : Json();
  if (!names.is_object()) refuse("'{}' is not a JSON object with an 'id2label'", path);
  std::vector<std::string> labels;
  while (labels.size() < names.size()) {
    const auto label = names.find(std::to_string(labels.size()));
    if (label == names.end() || !label->is_string())
      refuse("'{}' has no label for class {}", path, labels.size());
    labels.push_back(*label);
  }
  return labels;
}

std::vector<std::string> listed_labels(std::istream& file) {
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    labels.push_back(line);
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

std::vector<std::string> read_labels(const std::string& path) {
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path))
    throw Error(SARD_FILE_ERROR, fmt::format("cannot read the labels in '{}'", path));
  std::vector<std::string> labels =
      path.ends_with(".json") ? config_labels(file, path) : listed_labels(file);
  if (labels.empty()) refuse("'{}' has no labels", path);
  return labels;
}

// The length of the last axis, past those of length 1; 0 for what holds no scores.
size_t class_count(ValueRef scores) {
  const bool is_index = scores.type() == SARD_INT64 || scores.type() == SARD_INT32;
  if (scores.kind() != SARD_TENSOR || scores.type() == SARD_STRING || is_index) return 0;
  std::span<const int64_t> dims = scores.dims();
  while (dims.size() > 2 && dims.back() == 1) dims = dims.first(dims.size() - 1);
  return dims.empty() ? 0 : dims.back();
}

Json best_of_row(std::span<const double> scores, size_t count, const Json& labels, bool softmax) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) {
    return std::isnan(scores[index]) ? -HUGE_VAL : scores[index];
  });
  const auto weight = [&](double score) { return std::exp(score - scores[order[0]]); };
  const double total =
      std::transform_reduce(scores.begin(), scores.end(), 0.0, std::plus(), weight);
  Json best = Json::array();
  for (const size_t index : std::span(order).first(std::min(count, order.size()))) {
    best.push_back(
        {{"index", index}, {"score", softmax ? weight(scores[index]) / total : scores[index]}});
    if (!labels.empty()) best.back()["label"] = labels[index];
  }
  return best;
}

}  // namespace

void TopClasses::declare(Arguments& arguments) {
  arguments.insert(arguments.end(),
                   {{"--top N", &count_, "Print the N highest scores of each row"},
                    {"--labels FILE", &labels_path_,
                     "The classes' names, one a line, or a config.json; implies --top 5"},
                    {"--softmax", &softmax_, "Turn those scores into probabilities"}});
}

void TopClasses::add_to(Json& outputs, const std::vector<Value>& results) const {
  if (count_ < 0) refuse("--top needs a positive number");
  if (count_ == 0 && labels_path_.empty() && !softmax_) return;
  const Json given = labels_path_.empty() ? Json::array() : Json(read_labels(labels_path_));
  bool found = false;
  for (size_t i = 0; i < results.size(); ++i) {
    const ValueRef keys = results[i].shared_map_keys();
    const ValueRef table = keys.handle() != nullptr ? results[i].map_rows() : ValueRef(results[i]);
    const size_t classes = class_count(table);
    if (classes == 0 || (!given.empty() && classes != given.size())) continue;
    const Json labels =
        given.empty() && keys.handle() != nullptr ? to_json(keys, SIZE_MAX)["values"] : given;
    const Value scores = Value::converted(table, SARD_DOUBLE);
    Json& top = outputs[i]["top"] = Json::array();
    for (size_t start = 0; start < scores.size(); start += classes) {
      top.push_back(best_of_row(scores.elements<double>().subspan(start, classes),
                                count_ > 0 ? count_ : kDefaultTopCount, labels, softmax_));
    }
    found = true;
  }
  if (!found && given.empty()) refuse("no output holds scores of classes");
  if (!found)
    refuse("'{}' has {} labels, but no output has that many scores in a row", labels_path_,
           given.size());
}

void TopClasses::print(const Json& top) {
  for (size_t row = 0; row < top.size(); ++row) {
    if (top.size() > 1) fmt::print("  row {}\n", row);
    std::vector<Row> lines;
    for (const Json& entry : top[row]) {
      lines.push_back({fmt::format("{:.4g}", entry["score"].get<double>()), text_of(entry["index"]),
                       text_of(entry.value("label", Json("")))});
    }
    print_columns(lines, "    ");
  }
}

}  // namespace sard::cli
