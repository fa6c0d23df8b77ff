#include <re2/re2.h>

#include <algorithm>
#include <string>

#include "base/charges.h"
#include "base/work_meter.h"
#include "registry/operator.h"

namespace sard::ops::regex_full_match_op {

class RegexFullMatch final : public Operator {
 public:
  explicit RegexFullMatch(const NodeInfo& node)
      : pattern_(std::string(node.attributes.get_string("pattern", "")), RE2::Quiet) {
    SARD_REQUIRE(pattern_.ok(), "the pattern is not valid RE2 syntax: {}", pattern_.error());
    charge_.add(pattern_.options().max_mem());
  }

  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    WorkMeter meter;
    bool* matches = context.output(0).data<bool>();
    for (const std::string& text : context.input(0).elements<std::string>()) {
      meter.add((std::ssize(text) + 1) * pattern_.ProgramSize());
      *matches++ = RE2::FullMatch(text, pattern_);
    }
  }

 private:
  RE2 pattern_;
  MemoryCharge charge_;  // for the most that RE2 takes
};

SARD_OPERATORS({.name = "RegexFullMatch",
                .since = 20,
                .signature = "X:string -> Y:bool",
                .attributes = "pattern:string",
                .create = make<RegexFullMatch>})

}  // namespace sard::ops::regex_full_match_op
