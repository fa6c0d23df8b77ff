#include <re2/re2.h>

#include <algorithm>
#include <string>

#include "registry/operator.h"

namespace sard::ops::regex_full_match_op {

class RegexFullMatch final : public Operator {
 public:
  explicit RegexFullMatch(const NodeInfo& node)
      : pattern_(std::string(node.attributes.get_string("pattern", "")), RE2::Quiet) {
    SARD_REQUIRE(pattern_.ok(), "the pattern is not valid RE2 syntax: {}", pattern_.error());
  }

  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    std::ranges::transform(context.input(0).elements<std::string>(), context.output(0).data<bool>(),
                           [&](const std::string& text) { return RE2::FullMatch(text, pattern_); });
  }

 private:
  RE2 pattern_;
};

SARD_OPERATORS({.name = "RegexFullMatch",
                .since = 20,
                .signature = "X:string -> Y:bool",
                .attributes = "pattern:string",
                .create = make<RegexFullMatch>})

}  // namespace sard::ops::regex_full_match_op
