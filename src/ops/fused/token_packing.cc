// LiveTokens lists the tokens that can reach an output, counted through the batch. PackTokens makes
// one sequence of them, and UnpackTokens puts them back among zeros. An empty list stands for all
// the tokens, and then both leave their input as it is.
#include <cstring>

#include "kernels/attention/padding.h"
#include "ops/fused/parameters.h"
#include "registry/operator.h"

namespace sard::ops::token_packing_op {

class LiveTokens final : public Operator {
 public:
  explicit LiveTokens(const NodeInfo& node)
      : parameters_(node.attributes.parameters<LiveTokensParameters>()) {}

  void infer(ShapeContext& context) const override { context.set_shape(0, {Dim()}); }

  void run(RunContext& context) const override {
    const Array<uint8_t> live = find_live(context);
    const int64_t count = std::ranges::count(live, 1);
    Tensor& tokens = context.allocate_output(0, DType::kInt64, {count < live.size() ? count : 0});
    for (int64_t token = 0, listed = 0; listed < tokens.size(); ++token) {
      if (live[token] != 0) tokens.data<int64_t>()[listed++] = token;
    }
  }

 private:
  // Empty if no token may be left out.
  Array<uint8_t> find_live(const RunContext& context) const {
    const Shape leading = context.input(0).shape().slice(0, 2);
    const int64_t length = leading[1];
    if (product(leading) == 0) return {};
    const Array<uint8_t> live(product(leading), 0);
    for (size_t index = parameters_.sequences; index < context.input_count(); ++index) {
      const Tensor& mask = context.input(index);
      const int64_t batches = mask.rank() == 4 ? mask.dim(0) : 1;
      if (mask.rank() == 0 || mask.size() == 0 || mask.shape().back() != length ||
          (batches != 1 && batches != leading[0]) ||
          (mask.rank() > 1 && mask.dim(mask.rank() - 2) != 1 &&
           mask.dim(mask.rank() - 2) != length)) {
        return {};
      }
      const int64_t size = mask.size() / batches;
      context.threads().for_each(leading[0], [&](int64_t batch, int) {
        kernels::mark_visible_keys(mask.data<float>() + batch % batches * size, size / length,
                                   length, &live[batch * length]);
      });
    }
    for (int64_t first = 0; first < live.size(); first += length) {
      if (parameters_.wants_first) live[first] = 1;
      if (parameters_.wants_last) live[first + length - 1] = 1;
    }
    for (size_t index = 0; index < parameters_.sequences; ++index) {
      const Tensor& sequences = context.input(index);
      if (sequences.shape().slice(0, 2) != leading || !has_tame_padding(sequences, live)) return {};
    }
    return live;
  }

  // Otherwise its keys or values could be NaN, or outweigh the mask.
  static bool has_tame_padding(const Tensor& sequences, const Array<uint8_t>& live) {
    if (sequences.type() != DType::kFloat32) return kByteTypes.contains(sequences.type());
    const int64_t width = sequences.size() / live.size();
    for (int64_t token = 0; token < live.size(); ++token) {
      if (live[token] == 0 && !kernels::is_tame(sequences.data<float>() + token * width, width))
        return false;
    }
    return true;
  }

  LiveTokensParameters parameters_;
};

template <bool kPacks>
class MoveTokens final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0, 3, "the sequences");
    const Dim count = context.shape(1, 1, "the tokens")[0];
    if (!count.known()) return context.set_shape(0, {Dim(), Dim(), shape[2]});
    if (count.is(0)) return context.set_shape(0, shape);
    const Dims leading = kPacks ? Dims{1, count} : context.shape(2);
    context.set_shape(0, {leading[0], leading[1], shape[2]});
  }

  void run(RunContext& context) const override {
    const std::span<const int64_t> tokens = context.input(1).elements<int64_t>();
    const Tensor& padded = kPacks ? context.input(0) : context.output(0);
    const int64_t row = padded.dim(2) * element_size(padded.type());
    const std::byte* from = context.input(0).bytes();
    std::byte* to = context.output(0).bytes();
    const auto move = [&](int64_t token, int64_t end) {
      if (tokens.empty()) {
        std::memcpy(to + token * row, from + token * row, (end - token) * row);
        return;
      }
      int64_t packed = std::ranges::lower_bound(tokens, token) - tokens.begin();
      for (; token < end; ++token) {
        if (packed < std::ssize(tokens) && tokens[packed] == token) {
          std::memcpy(to + (kPacks ? packed : token) * row, from + (kPacks ? token : packed) * row,
                      row);
          ++packed;
        } else if (!kPacks) {
          std::memset(to + token * row, 0, row);
        }
      }
    };
    context.threads().for_range(padded.dim(0) * padded.dim(1), rows_per_task(row / 4), move);
  }
};

SARD_OPERATORS({.name = "LiveTokens",
                .domain = kFusedDomain,
                .signature = "sequences_and_masks...:any -> tokens:int64",
                .traits = kDynamicOutputs,
                .create = make<LiveTokens>},
               {.name = "PackTokens",
                .domain = kFusedDomain,
                .signature = "padded:T, tokens:int64 -> packed:T",
                .types = {{{"T", kAllTypes}}},
                .create = make<MoveTokens<true>>},
               {.name = "UnpackTokens",
                .domain = kFusedDomain,
                .signature = "packed:T, tokens:int64, like:U -> padded:T",
                .types = {{{"T", kAllTypes}, {"U", kAllTypes}}},
                .create = make<MoveTokens<false>>})

}  // namespace sard::ops::token_packing_op
