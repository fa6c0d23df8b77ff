// Convolution as a matrix product, with the patches gathered a cache-sized block at a time.
#include "base/cpu.h"
#include "kernels/block_schedule.h"
#include "kernels/convolution.h"

namespace sard::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

class PatchConvolution final : public Convolution {
 public:
  explicit PatchConvolution(const Filter& filter)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        groups_(filter.groups),
        depth_(checked_mul(filter.group_inputs(), tap_count(filter.window))),
        group_size_(packed_size(depth_, filter.group_outputs())),
        weights_(checked_mul(group_size_, groups_)) {
    for (int64_t group = 0; group < groups_ && depth_ > 0; ++group) pack_group(filter, group);
  }

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    if (is_pointwise(window)) return 0;
    const BlockSchedule blocks = schedule(window, batch, threads);
    return checked_mul(block_floats(blocks), blocks.scratch_copies());
  }

  void run(const ConvolutionCall& call) const override {
    if (is_pointwise(call.window)) {
      for (int64_t group = 0; group < groups_; ++group) {
        multiply(call, group, call.input + group * (inputs_ / groups_), inputs_, 0,
                 call.batch * output_pixels(call.window), call.threads);
      }
      return;
    }
    const BlockSchedule blocks = schedule(call.window, call.batch, call.threads);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) {
      float* patches = call.scratch + copy * block_floats(blocks);
      for (int64_t group = 0; group < groups_; ++group) {
        gather(call, group, first, last, patches, threads);
        multiply(call, group, patches, depth_, first, last, threads);
      }
    });
  }

 private:
  // A patch holds the channels of one tap after another, so the filter's rows are reordered.
  void pack_group(const Filter& filter, int64_t group) {
    const int64_t columns = filter.group_outputs();
    const float* source = filter.data + group * columns * depth_;
    float* panels = weights_.data() + group * group_size_;
    const int64_t channels = filter.group_inputs();
    const int64_t taps = depth_ / channels;
    if (taps == 1) {
      pack_panels(MatrixView::dense(source, columns, depth_).transposed(), panels);
      return;
    }
    const int64_t width = gemm_panel_width();
    const Array<float> panel(packed_size(depth_, width));
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t count = std::min(width, columns - column);
      pack_panels(MatrixView::dense(source + column * depth_, count, depth_).transposed(),
                  panel.data());
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t channel = 0; channel < channels; ++channel, panels += width)
          std::copy_n(&panel[(channel * taps + tap) * width], width, panels);
      }
    }
  }

  // Weights that do not stay in cache are read once per block, which calls for long blocks.
  BlockSchedule schedule(const Window& window, int64_t batch, Threads threads) const {
    const int64_t pixels = checked_mul(batch, output_pixels(window));
    if (group_size_ * kFloatBytes > cache_sizes().level2 / 2) return {pixels, 240, 96, threads};
    const int64_t fitting = cache_sizes().level1 / 2 / kFloatBytes / std::max<int64_t>(depth_, 1);
    return {pixels, std::clamp<int64_t>(fitting / 24, 1, 8) * 24, 24, threads};
  }

  int64_t block_floats(const BlockSchedule& blocks) const {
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
                        gather_patches(call.window, source, first + begin, first + end,
                                       patches + begin * depth_);
                      });
  }

  void multiply(const ConvolutionCall& call, int64_t group, const float* patches, int64_t stride,
                int64_t first, int64_t last, Threads threads) const {
    const int64_t columns = outputs_ / groups_;
    const int64_t offset = first * outputs_ + group * columns;
    Epilogue epilogue = call.epilogue;
    if (epilogue.bias != nullptr) epilogue.bias += group * columns;
    if (epilogue.addend != nullptr) epilogue.addend += offset;
    gemm(patches, stride, last - first, {weights_.data() + group * group_size_, depth_, columns},
         call.output + offset, outputs_, epilogue, threads);
  }

  int64_t inputs_;
  int64_t outputs_;
  int64_t groups_;
  int64_t depth_;
  int64_t group_size_;
  Array<float> weights_;
};

}  // namespace

std::unique_ptr<Convolution> make_patch_convolution(const Filter& filter) {
  return std::make_unique<PatchConvolution>(filter);
}

}  // namespace sard::kernels
