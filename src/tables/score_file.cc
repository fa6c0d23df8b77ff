#include "tables/score_file.h"

#include "base/output_file.h"
#include "base/paths.h"
#include "tables/csv_output.h"
#include "tables/csv_rows.h"
#include "tables/messages.h"
#include "tables/row_batch.h"
#include "tables/table_outputs.h"
#include "tables/unknown_categories.h"

namespace sard::tables {
namespace {

struct Scores {
  std::vector<Value> outputs;
  std::vector<OutputBlock> blocks;  // into the outputs
};

struct GuardedCells {
  int64_t count = 0;
  std::string example;
};

bool same_row(const OutputBlock& left, const OutputBlock& right, int64_t row) {
  const size_t count = left.names.size();
  if (right.names.size() != count) return false;
  if (left.tensor.type() != SARD_STRING) {
    const size_t bytes = count * sard_type_size(left.tensor.type());
    return std::ranges::equal(left.tensor.bytes().subspan(row * bytes, bytes),
                              right.tensor.bytes().subspan(row * bytes, bytes));
  }
  for (size_t at = row * count; at < (row + 1) * count; ++at) {
    if (left.tensor.string(at) != right.tensor.string(at)) return false;
  }
  return true;
}

class FileScorer {
 public:
  FileScorer(const Session& session, const ScoreOptions& options, CsvOutput& output)
      : session_(session),
        options_(options),
        output_(output),
        rows_(session, options),
        batch_(session, rows_.layout(), options, rows_.sample()),
        unknown_(rows_.layout(), options.categories),
        guarded_(rows_.layout().kept.size()) {}

  ScoreReport run(Progress& progress) {
    while (const Record* record = rows_.next()) {
      batch_.add(*record);
      if (!batch_.is_full()) continue;
      write_batch();
      progress.show(report_.rows, rows_.fraction());
    }
    if (batch_.size() > 0) write_batch();
    if (report_.rows == 0) refuse("there are no rows below the header");
    report_.notes = rows_.notes();
    unknown_.add_notes(report_.notes);
    for (size_t kept = 0; kept < guarded_.size(); ++kept) {
      if (guarded_[kept].count == 0) continue;
      report_.notes.push_back(
          fmt::format("cells of the kept column {} that got an apostrophe in front, so that a "
                      "spreadsheet cannot "
                      "run them: {}, such as {}; --verbatim leaves them alone",
                      quote(report_.columns[kept]), guarded_[kept].count, guarded_[kept].example));
    }
    return report_;
  }

 private:
  Scores score(bool tidied) const {
    Scores scores;
    try {
      scores.outputs = run_for(session_, batch_.inputs(0, batch_.size(), tidied), options_.outputs);
    } catch (const Error& error) {
      if (error.status() == SARD_FAILED) blame_a_row(tidied);
      throw;
    }
    scores.blocks =
        output_blocks(session_, scores.outputs, options_.outputs, batch_.size(), "--outputs");
    return scores;
  }

  void blame_a_row(bool tidied) const {
    for (int64_t row = 0; row < batch_.size(); ++row) {
      try {
        run_for(session_, batch_.inputs(row, 1, tidied), options_.outputs);
      } catch (const Error& error) {
        throw Error(error.status(), fmt::format("line {}: {}", batch_.line(row), error.what()));
      }
    }
  }

  // Some models were trained on " Private", and others on "Private". Only a difference in the
  // results makes that a question.
  void require_tidying_harmless(const Scores& scores) const {
    if (batch_.untidy_cells().empty()) return;
    const Scores bare = score(true);
    for (const RowBatch::UntidyCell& cell : batch_.untidy_cells()) {
      for (size_t block = 0; block < scores.blocks.size(); ++block) {
        if (same_row(scores.blocks[block], bare.blocks[block], cell.row)) continue;
        refuse(
            "{}: the outer spaces or separate accents of text such as {} change the result; "
            "choose --text tidy or --text keep",
            cell.place, cell.text);
      }
    }
  }

  void write_header(const Scores& scores) {
    std::vector<std::string> names;
    for (const size_t column : rows_.layout().kept) {
      names.emplace_back(trimmed(rows_.layout().names[column]));
    }
    for (const std::string& kept : names) {
      for (const OutputBlock& block : scores.blocks) {
        if (std::ranges::count(block.names, kept) > 0)
          refuse("cannot keep {}: the model's results have that name", quote(kept));
      }
    }
    for (const OutputBlock& block : scores.blocks) {
      names.insert(names.end(), block.names.begin(), block.names.end());
    }
    if (report_.rows > 0) {
      if (names != report_.columns) refuse("the model's columns change at line {}", batch_.line(0));
      return;
    }
    for (const std::string& name : names) output_.add_text(name);
    output_.end_row();
    report_.columns = std::move(names);
  }

  void write_batch() {
    const Scores scores = score(false);
    require_tidying_harmless(scores);
    write_header(scores);
    if (!options_.categories.empty()) unknown_.count(batch_.inputs(0, batch_.size()));
    for (int64_t row = 0; row < batch_.size(); ++row) {
      const std::span<const std::string> cells = batch_.kept_cells(row);
      for (size_t kept = 0; kept < cells.size(); ++kept) {
        if (output_.add_text(cells[kept]) && guarded_[kept].count++ == 0)
          guarded_[kept].example = quote(cells[kept]);
      }
      for (const OutputBlock& block : scores.blocks) {
        const size_t count = block.names.size();
        for (size_t at = 0; at < count; ++at) output_.add_element(block.tensor, row * count + at);
      }
      output_.end_row();
    }
    report_.rows += batch_.size();
    batch_.clear();
  }

  const Session& session_;
  const ScoreOptions& options_;
  CsvOutput& output_;
  CsvRows rows_;
  RowBatch batch_;
  UnknownCategories unknown_;
  std::vector<GuardedCells> guarded_;  // for each kept column
  ScoreReport report_;
};

}  // namespace

ScoreReport score_file(const Session& session, const ScoreOptions& options, Progress& progress) {
  require_other_file(options.destination, options.data);
  CsvOutput output(options.destination, options.verbatim);
  ScoreReport report;
  try {
    report = FileScorer(session, options, output).run(progress);
  } catch (const Error& error) {
    if (error.status() == SARD_FILE_ERROR) throw;
    const std::string name = options.data == "-" ? "standard input" : utf8_of(options.data);
    throw Error(error.status(), fmt::format("{}: {}", name, error.what()));
  }
  progress.erase();
  output.publish();
  return report;
}

}  // namespace sard::tables
