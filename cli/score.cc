// sard score

#include "tables/csv_parser.h"
#include "tables/score_file.h"
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

class RowProgress final : public tables::Progress {
 public:
  explicit RowProgress(ProgressLine& line) : line_(line) {}

  void show(int64_t rows, std::optional<double> fraction) override {
    const std::string share = fraction ? fmt::format(", {:.0f}%", *fraction * 100) : "";
    line_.show(fmt::format("{} rows{}", rows, share));
  }

  void erase() override { line_.erase(); }

 private:
  ProgressLine& line_;
};

std::vector<tables::Categories> known_categories(const ModelArguments& model) {
  const ModelInfo file(model.path());
  const auto is_encoder = [](const SardEntry& entry) {
    const std::string_view op = entry.key;
    return op.ends_with("Encoder") || op.ends_with("CategoryMapper");
  };
  if (std::ranges::none_of(file.table(SARD_TABLE_NODES), is_encoder)) return {};
  std::vector<tables::Categories> all;
  const Json inputs = input_demands(model);
  for (size_t port = 0; port < inputs.size(); ++port) {
    for (const Json& column : inputs[port]["categories"]) {
      tables::Categories& categories = all.emplace_back(tables::Categories{port, column["column"]});
      for (const Json& key : column["known"]) {
        if (key.is_string()) categories.texts.insert(key.get<std::string>());
        if (key.is_number()) categories.numbers.insert(key.get<double>());
      }
    }
  }
  return all;
}

// Each argument is a line of CSV, so that a name with a comma can be quoted.
std::vector<std::string> names_in(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (std::string_view list : lists) {
    tables::Record record;
    tables::CsvParser(',').next(list, true, record);
    for (const std::string& name : record.texts()) names.push_back(name);
  }
  return names;
}

class Score final : public Command {
 public:
  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    arguments.insert(
        arguments.end(),
        {{"DATA", &data_, "A CSV file, or - for standard input"},
         {"-o,--output FILE", &destination_, "Where the results go (default: standard output)"},
         {"--keep A,B", &kept_, "Columns to copy to the results, such as ids"},
         {"--columns A,B", &columns_, "The columns that the model reads, in its order"},
         {"--outputs A,B", &outputs_, "The model's outputs to write (default: all)"},
         {"--separator CHAR", &separator_, "One character, or 'tab' (default: found)"},
         {"--decimal MARK", &decimal_, "point or comma (default: found)", {"point", "comma"}},
         {"--encoding NAME", &encoding_, "As iconv names it, such as windows-1251"},
         {"--header LINE", &header_line_, "The line of column names; 0 for none (default: found)"},
         {"--text WHAT",
          &text_,
          "keep or tidy outer spaces and separate accents",
          {"keep", "tidy"}},
         {"--verbatim", &verbatim_,
          "Write cells as they are, even those that look like formulas"}});
  }

  Json execute() override {
    tables::ScoreOptions options = score_options();
    const Session session = model_.load();
    options.categories = known_categories(model_);
    model_.require_not_read(destination_, session);
    RowProgress line(*progress);
    const tables::ScoreReport report = tables::score_file(session, options, line);
    return {{"rows", report.rows}, {"columns", report.columns}, {"notes", report.notes}};
  }

  void print(const Json& report) const override {
    for (const Json& note : report["notes"]) fmt::print(stderr, "sard: note: {}\n", text_of(note));
    if (destination_.empty()) return;
    fmt::print("Wrote {} rows to {}\n", text_of(report["rows"]), printable(destination_));
  }

 private:
  static constexpr int64_t kUnset = INT64_MIN;

  tables::ScoreOptions score_options() const {
    if (as_json && destination_.empty()) refuse("--json needs -o, as the results are CSV");
    if (header_line_ < 0 && header_line_ != kUnset) refuse("--header must not be negative");
    const std::string separator = separator_ == "tab" || separator_ == "\\t" ? "\t" : separator_;
    if (separator.size() > 1 || separator.find_first_of("\"\r\n") == 0) {
      refuse("--separator must be one ASCII character other than a quote, or 'tab'");
    }
    using tables::TextRule;
    return {.data = data_,
            .destination = destination_,
            .columns = names_in(columns_),
            .kept_columns = names_in(kept_),
            .outputs = names_in(outputs_),
            .encoding = encoding_,
            .separator = separator[0],
            .decimal_mark = decimal_.empty()      ? '\0'
                            : decimal_ == "comma" ? ','
                                                  : '.',
            .header_line = header_line_ != kUnset ? std::optional(header_line_) : std::nullopt,
            .text = text_.empty()     ? TextRule::kCheck
                    : text_ == "keep" ? TextRule::kKeep
                                      : TextRule::kTidy,
            .verbatim = verbatim_};
  }

  ModelArguments model_;
  std::string data_;
  std::string destination_;
  std::vector<std::string> kept_;
  std::vector<std::string> columns_;
  std::vector<std::string> outputs_;
  std::string separator_;
  std::string decimal_;
  std::string encoding_;
  int64_t header_line_ = kUnset;
  std::string text_;
  bool verbatim_ = false;
};

const Registration<Score> kScore("score", "Run a model on each row of a CSV file");

}  // namespace
}  // namespace sard::cli
