// Convolution as a matrix product, with the patches gathered a cache-sized block at a time.
#include "base/cpu.h"
#include "kernels/block_schedule.h"
#include "kernels/convolution_direct.h"

namespace sard::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

class PatchConvolution final : public Convolution {
 public:
  explicit PatchConvolution(const Filter& filter)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        groups_(filter.groups),
        weights_(pack_for_patches(filter)),
        depth_(weights_.depth()) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    if (is_pointwise(window)) return 0;
    if (goes_directly(window)) return direct_scratch_size(window, weights_.panels(0), threads);
    const BlockSchedule blocks = schedule(window, batch, threads);
    return checked_mul(patch_floats(blocks), blocks.scratch_copies());
  }

  void run(const ConvolutionCall& call) const override {
    if (is_pointwise(call.window)) {
      for (int64_t group = 0; group < groups_; ++group) {
        multiply(call, group, call.input + group * (inputs_ / groups_), inputs_, 0,
                 call.batch * output_pixels(call.window), call.threads);
      }
      return;
    }
    if (goes_directly(call.window)) return convolve_directly(call, weights_.panels(0));
    const BlockSchedule blocks = schedule(call.window, call.batch, call.threads);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) {
      float* patches = call.scratch + copy * patch_floats(blocks);
      for (int64_t group = 0; group < groups_; ++group) {
        gather(call, group, first, last, patches, threads);
        multiply(call, group, patches, depth_, first, last, threads);
      }
    });
  }

 private:
  bool goes_directly(const Window& window) const {
    return groups_ == 1 && weights_.method() == WeightMatrices::Method::kPlain &&
           suits_direct_convolution(window, weights_.panels(0));
  }

  // Weights that do not stay in cache are read once per block, which calls for long blocks.
  BlockSchedule schedule(const Window& window, int64_t batch, Threads threads) const {
    const int64_t pixels = checked_mul(batch, output_pixels(window));
    if (depth_ * weights_.columns() * kFloatBytes > cache_sizes().level2 / 2)
      return {pixels, 240, 96, threads};
    const int64_t fitting = cache_sizes().level1 / 2 / kFloatBytes / std::max<int64_t>(depth_, 1);
    return {pixels, std::clamp<int64_t>(fitting / 30, 1, 6) * 30, 24, threads};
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
    weights_.multiply(group, patches, stride, last - first, call.output + offset, outputs_,
                      epilogue, threads);
  }

  int64_t inputs_;
  int64_t outputs_;
  int64_t groups_;
  WeightMatrices weights_;
  int64_t depth_;
};

}  // namespace

WeightMatrices pack_for_patches(const Filter& filter) {
  const int64_t channels = filter.group_inputs();
  const int64_t taps = tap_count(filter.window);
  const int64_t depth = checked_mul(channels, taps);
  const int64_t columns = filter.group_outputs();
  Array<float> by_channel;
  const auto fill = [&](const PanelPlace& place) {
    const int64_t width = place.width;
    if (taps > 1 && by_channel.empty()) by_channel = Array<float>(checked_mul(depth, width));
    for (int64_t group = 0; group < filter.groups; ++group) {
      const auto source = MatrixView::dense(filter.data + group * columns * depth, columns, depth);
      float* panel = place.data + group * place.matrix_stride;
      pack_panel(source.transposed(), place.first_column, width,
                 taps > 1 ? by_channel.data() : panel);
      for (int64_t tap = 0; taps > 1 && tap < taps; ++tap) {
        for (int64_t channel = 0; channel < channels; ++channel, panel += width)
          std::copy_n(&by_channel[(channel * taps + tap) * width], width, panel);
      }
    }
  };
  return {filter.groups, depth, columns, WeightMatrices::method_for(depth, columns), fill};
}

std::unique_ptr<Convolution> make_patch_convolution(const Filter& filter) {
  return std::make_unique<PatchConvolution>(filter);
}

}  // namespace sard::kernels
