#include "kernels/attention/rotary.h"
#include "registry/operator.h"

namespace sard::ops::rotary_embedding_op {

enum Input : uint8_t { kX, kCosines, kSines, kPositions };

// Turns each pair of neighbours.
void rotate_neighbours(const kernels::Rotation& rotation, int64_t rows) {
  const float* __restrict cosines = rotation.cosines.data;
  const float* __restrict sines = rotation.sines.data;
  const int64_t pairs = rotation.pairs;
  for (int64_t row = 0; row < rows; ++row) {
    const float* __restrict x = rotation.x.data + row * rotation.x.stride;
    float* __restrict y = rotation.y.data + row * rotation.y.stride;
    for (int64_t at = 0; at < pairs; ++at) {
      const float first = x[2 * at];
      const float second = x[2 * at + 1];
      y[2 * at] = cosines[at] * first - sines[at] * second;
      y[2 * at + 1] = sines[at] * first + cosines[at] * second;
    }
  }
}

class RotaryEmbedding final : public Operator {
 public:
  explicit RotaryEmbedding(const NodeInfo& node)
      : heads_(node.attributes.get_int("num_heads", 0)),
        rotated_(node.attributes.get_int("rotary_embedding_dim", 0)),
        interleaved_(node.attributes.get_flag("interleaved")) {
    SARD_REQUIRE(rotated_ >= 0, "rotary_embedding_dim must not be negative, but is {}", rotated_);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX);
    context.set_shape(0, x);
    SARD_REQUIRE(x.rank() == 3 || x.rank() == 4, "X must have rank 3 or 4");
    SARD_REQUIRE(x.rank() == 4 || (heads_ > 0 && (!x[2].known() || x[2].value() % heads_ == 0)),
                 "num_heads must divide the hidden size of {}, but is {}", x[2], heads_);
    const int64_t depth = (x.rank() == 4 ? x[3] : x[2] / heads_).value();
    const int64_t rotated = rotated_ > 0 ? rotated_ : depth;
    SARD_REQUIRE(rotated <= depth && rotated % 2 == 0,
                 "the rotated size must be even and at most the head size of {}, but is {}", depth,
                 rotated);
    const bool indexed = context.has_input(kPositions);
    const Dims cosines = context.shape(kCosines, indexed ? 2 : 3, "cos_cache");
    SARD_REQUIRE(cosines.back().may_be(rotated / 2) && may_be_equal(cosines, context.shape(kSines)),
                 "cos_cache and sin_cache must have one shape, which ends in {}", rotated / 2);
    require_broadcastable(
        indexed ? context.shape(kPositions, 2, "position_ids") : cosines.slice(0, 2),
        {x[0], x[x.rank() - 2]}, indexed ? "position_ids" : "cos_cache");
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(kX);
    const int64_t length = input.dim(input.rank() - 2);
    const int64_t outer_heads = input.rank() == 4 ? input.dim(1) : 1;
    const int64_t width = input.shape().back();
    const int64_t depth = input.rank() == 4 ? width : width / heads_;
    const int64_t pairs = context.input(kCosines).shape().back();
    context.threads().for_range(
        input.size() / width, rows_per_task(width), [&](int64_t first, int64_t last) {
          for (int64_t row = first; row < last; ++row) {
            const int64_t angles =
                cache_row(context, row / length / outer_heads, row % length) * pairs;
            const float* x = input.data<float>() + row * width;
            float* y = context.output(0).data<float>() + row * width;
            (interleaved_ ? rotate_neighbours : kernels::rotate_halves)(
                {{x, depth},
                 {context.input(kCosines).data<float>() + angles, 0},
                 {context.input(kSines).data<float>() + angles, 0},
                 {y, depth},
                 pairs,
                 0},
                width / depth);
            for (int64_t at = 0; at < width && 2 * pairs < depth; at += depth)
              std::copy(x + at + 2 * pairs, x + at + depth, y + at + 2 * pairs);
          }
        });
  }

 private:
  static int64_t cache_row(const RunContext& context, int64_t batch, int64_t token) {
    const Tensor* positions = context.optional_input(kPositions);
    const Shape& shape = (positions != nullptr ? *positions : context.input(kCosines)).shape();
    const int64_t index = (shape[0] == 1 ? 0 : batch) * shape[1] + (shape[1] == 1 ? 0 : token);
    if (positions == nullptr) return index;
    const int64_t position = positions->data<int64_t>()[index];
    const int64_t count = context.input(kCosines).dim(0);
    SARD_REQUIRE(position >= -count && position < count,
                 "position {} is out of range for a cache of {}", position, count);
    return position < 0 ? position + count : position;
  }

  int64_t heads_;
  int64_t rotated_;  // 0 for the whole head
  bool interleaved_;
};

SARD_OPERATORS({.name = "RotaryEmbedding",
                .since = 23,
                .signature = "X:T, cos_cache:T, sin_cache:T, position_ids?:int64 -> Y:T",
                .types = {{{"T", kHalfTypes | DType::kFloat32}}},
                .attributes = "interleaved:int, num_heads:int, rotary_embedding_dim:int",
                .traits = kWidensHalves,
                .create = make<RotaryEmbedding>})

}  // namespace sard::ops::rotary_embedding_op
