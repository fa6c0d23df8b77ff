// Convolution as a matrix product, with the patches gathered a cache-sized block at a time.
#include "base/cpu.h"
#include "kernels/conv/block_schedule.h"
#include "kernels/conv/convolution.h"

namespace sard::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

std::vector<PackedMatrix> pack_for_im2col(const Filter& filter) {
  std::vector<PackedMatrix> groups;
  groups.reserve(filter.groups);
  for (int64_t group = 0; group < filter.groups; ++group)
    groups.push_back(prepack(group_matrix(filter, group), filter.precision));
  return groups;
}

class Im2colConvolution final : public Convolution {
 public:
  SARD_ARCHIVABLE(Im2colConvolution, inputs_, outputs_, groups_, weights_, depth_)

  explicit Im2colConvolution(const Filter& filter)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        groups_(filter.groups),
        weights_(pack_for_im2col(filter)),
        depth_(weights_[0].depth) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    if (is_pointwise(window))
      return work_floats(checked_mul(batch, output_pixels(window)), threads);
    const BlockSchedule blocks = schedule(window, batch, threads);
    return checked_mul(block_floats(blocks), blocks.scratch_copies());
  }

  void run(const ConvolutionCall& call) const override {
    if (is_pointwise(call.window)) {
      for (int64_t group = 0; group < groups_; ++group) {
        multiply(call, group, call.input + group * (inputs_ / groups_), inputs_, 0,
                 call.batch * output_pixels(call.window), call.scratch, call.threads);
      }
      return;
    }
    const BlockSchedule blocks = schedule(call.window, call.batch, call.threads);
    const int64_t stride = block_floats(blocks);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) {
      float* patches = call.scratch + copy * stride;
      for (int64_t group = 0; group < groups_; ++group) {
        gather(call, group, first, last, patches, threads);
        multiply(call, group, patches, depth_, first, last, patches + patch_floats(blocks),
                 threads);
      }
    });
  }

 private:
  // Weights that do not stay in cache are read once per block, which calls for long blocks.
  BlockSchedule schedule(const Window& window, int64_t batch, Threads threads) const {
    const int64_t pixels = checked_mul(batch, output_pixels(window));
    if (depth_ * weights_[0].columns * kFloatBytes > cache_sizes().level2 / 2)
      return {pixels, 240, 96, threads};
    const int64_t fitting = cache_sizes().level1 / 2 / kFloatBytes / std::max<int64_t>(depth_, 1);
    return {pixels, std::clamp<int64_t>(fitting / 30, 1, 6) * 30, 24, threads};
  }

  // The groups may have different microkernels.
  int64_t work_floats(int64_t rows, Threads threads) const {
    int64_t most = 0;
    for (const PackedMatrix& group : weights_)
      most = std::max(most, gemm_floats(rows, group, threads));
    return most;
  }

  int64_t block_floats(const BlockSchedule& blocks) const {
    return checked_add(patch_floats(blocks),
                       work_floats(blocks.block_size(), blocks.inner_threads()));
  }

  int64_t patch_floats(const BlockSchedule& blocks) const {
    return round_up(checked_mul(blocks.block_size(), depth_), kLineFloats);
  }

  void gather(const ConvolutionCall& call, int64_t group, int64_t first, int64_t last,
              float* patches, Threads threads) const {
    if (depth_ == 0) return;
    const int64_t channels = inputs_ / groups_;
    const PatchSource source = {call.input + group * channels, inputs_ * kFloatBytes,
                                channels * kFloatBytes};
    threads.for_range(last - first, threads.count() > 1 ? rows_per_task(depth_) : last - first,
                      [&](int64_t begin, int64_t end) {
                        im2col(call.window, source, first + begin, first + end,
                               patches + begin * depth_);
                      });
  }

  void multiply(const ConvolutionCall& call, int64_t group, const float* patches, int64_t stride,
                int64_t first, int64_t last, float* scratch, Threads threads) const {
    const int64_t column = group * weights_[group].columns;
    gemm(patches, stride, last - first, weights_[group], call.output + first * outputs_ + column,
         outputs_, call.epilogue.from(first, column), threads, scratch);
  }

  int64_t inputs_;
  int64_t outputs_;
  int64_t groups_;
  std::vector<PackedMatrix> weights_;
  int64_t depth_;
};

}  // namespace

std::unique_ptr<Convolution> make_im2col_convolution(const Filter& filter) {
  return std::make_unique<Im2colConvolution>(filter);
}

}  // namespace sard::kernels
