// RotaryEmbedding of com.microsoft, whose positions may be a single start. Its `scale` has no
// effect, as in ONNX Runtime: exporters put it into the tables.
#include "ops/attention/heads.h"
#include "ops/contrib/formula.h"
#include "ops/contrib/rotary_tables.h"

namespace sard::ops::positional_rotary_embedding_op {

enum Input : uint8_t { kX, kPositions, kCosines, kSines };

class RotaryEmbedding final : public Operator {
 public:
  explicit RotaryEmbedding(const NodeInfo& node)
      : heads_(node.attributes.get_int("num_heads", 0)),
        rotated_(node.attributes.get_int("rotary_embedding_dim", 0)),
        interleaved_(node.attributes.get_flag("interleaved")) {
    SARD_REQUIRE(rotated_ >= 0 && rotated_ % 2 == 0,
                 "rotary_embedding_dim must be even and not negative, but is {}", rotated_);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX);
    context.set_shape(0, x);
    const Dims cosines = context.shape(kCosines, 2, "cos_cache");
    require_rotary_tables(cosines, context.shape(kSines, 2, "sin_cache"),
                          head_size(x, cosines[1].value()));
    SARD_REQUIRE(rotated_ / 2 <= cosines[1].value(),
                 "cos_cache has {} columns, but rotary_embedding_dim needs {}", cosines[1],
                 rotated_ / 2);
    const Dims positions = context.shape(kPositions);
    const Dims tokens = {x[0], x[x.rank() - 2]};
    SARD_REQUIRE(positions.rank() == 2 || product(positions).may_be(1),
                 "position_ids must be one number or have shape {}", tokens);
    if (positions.rank() == 2) require_broadcastable(positions, tokens, "position_ids");
  }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(kX);
    const int64_t columns = context.input(kCosines).dim(1);
    const RotaryTables tables = {context.input(kCosines), context.input(kSines),
                                 rotated_ > 0 ? rotated_ / 2 : columns, interleaved_};
    const int64_t depth = head_size(to_dims(x.shape()), columns).value();
    const int64_t width = x.shape().back();
    const int64_t length = x.dim(x.rank() - 2);
    const int64_t rows_per_batch = product(x.shape(), 1, x.rank() - 1);
    float* y = context.output(0).data<float>();
    context.threads().for_range(
        x.size() / width, rows_per_task(width), [&](int64_t first, int64_t last) {
          for (int64_t row = first; row < last; ++row) {
            const int64_t position =
                position_of(context.input(kPositions), row / rows_per_batch, row % length);
            for (int64_t at = row * width; at < (row + 1) * width; at += depth)
              tables.rotate(x.data<float>() + at, y + at, depth, position);
          }
        });
  }

 private:
  Dim head_size(const Dims& x, int64_t columns) const {
    if (x.rank() == 4) return x[3];
    if (rotated_ > 0) {
      SARD_REQUIRE(heads_ > 0, "rotary_embedding_dim needs a positive num_heads");
      return split_hidden(x, heads_, "input")[3];
    }
    const int64_t depth = checked_mul(columns, 2);
    SARD_REQUIRE(x.rank() == 3 && depth > 0 && (!x[2].known() || x[2].value() % depth == 0),
                 "an input of shape {} does not consist of heads of {}", x, depth);
    return depth;
  }

  static int64_t position_of(const Tensor& positions, int64_t batch, int64_t token) {
    const auto* listed = positions.data<int64_t>();
    if (positions.rank() != 2) return checked_add(*listed, token);
    return listed[batch % positions.dim(0) * positions.dim(1) + token % positions.dim(1)];
  }

  int64_t heads_;
  int64_t rotated_;  // 0 for as much as the tables cover
  bool interleaved_;
};

SARD_OPERATORS({.name = "RotaryEmbedding",
                .domain = kMicrosoftDomain,
                .signature = "input:T, position_ids:int64, cos_cache:T, sin_cache:T -> output:T",
                .types = {{{"T", kHalfTypes | DType::kFloat32}}},
                .attributes = "interleaved:int, is_packed_batching:int, num_heads:int, "
                              "rotary_embedding_dim:int, scale:float",
                .traits = kWidensHalves,
                .create = make<RotaryEmbedding>})

}  // namespace sard::ops::positional_rotary_embedding_op
