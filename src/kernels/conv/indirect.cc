// Indirect convolution: the register tile reads each pixel's taps where they lie, and only those
// that are inside the image.
#include <bit>

#include "base/work_meter.h"
#include "kernels/conv/convolution.h"

#define SARD_KERNEL_FILE "kernels/conv/indirect.cc"
#include "kernels/simd/simd.h"

#include "kernels/conv/indirect_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// The weights of so many steps stay in the cache while all the pixels of a block pass by.
constexpr int64_t kMostPassSteps = 576;
// Taps of so many steps have passes of their own.
constexpr int64_t kLongTapSteps = 192;
// A thread with fewer pixels would wait for the weights.
constexpr int64_t kLeastTaskPixels = 96;

// Some steps of the sums of some outputs.
struct Pass {
  int64_t channel;  // the first input
  int64_t column;   // the first output
  int64_t columns;
  int vectors;
  int first_sum = 0;
  int64_t begin = 0;  // steps, counted through the taps
  int64_t end = 0;
  int64_t weights = 0;
  bool is_first = false;  // of its outputs
  bool is_last = false;

  int64_t weight_count() const { return (end - begin) * vectors * kLanes; }
};

Lanes lanes_for(const Filter& filter) {
  const int64_t width = filter.group_inputs();
  if (filter.inputs % kLanes != 0) return Lanes::kOutputs;
  if (filter.groups == 1 && filter.outputs <= std::min<int64_t>(kTileVectors, kLanes / 2))
    return Lanes::kInputs;
  const bool shares_vectors = width == filter.group_outputs() && width < kLanes &&
                              std::has_single_bit(static_cast<uint64_t>(width));
  return shares_vectors ? Lanes::kGroups : Lanes::kOutputs;
}

class Indirect final : public PixelConvolution {
 public:
  SARD_ARCHIVABLE(Indirect, inputs_, outputs_, lanes_, joins_taps_, step_floats_, tap_steps_,
                  passes_, panels_, weights_)

  explicit Indirect(const Filter& filter)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        lanes_(lanes_for(filter)),
        joins_taps_(filter.groups == 1),
        step_floats_(lanes_ == Lanes::kOutputs ? 1 : kLanes),
        tap_steps_(ceil_div(filter.group_inputs(), step_floats_)) {
    plan_passes(filter);
    weights_ = Array<float>(passes_.back().weights + passes_.back().weight_count());
    for (size_t panel = 0; panel + 1 < panels_.size(); ++panel) pack(filter, panel);
  }

  int64_t scratch_size(const Window& window, int64_t /*batch*/, Threads threads) const override {
    return checked_mul(worker_floats(window), threads.count());
  }

  void run(const ConvolutionCall& call) const override {
    const int64_t pixels = call.batch * output_pixels(call.window);
    const bool is_small = static_cast<double>(pixels) * static_cast<double>(weights_.size()) < 2e5;
    const int64_t threads = is_small ? 1 : call.threads.count();
    const int64_t panels = std::ssize(panels_) - 1;
    const int64_t parts =
        std::min(panels, ceil_div(threads, ceil_div(pixels, 2 * kLeastTaskPixels)));
    const Strips blocks(pixels, ceil_div(pixels, round_up(ceil_div(pixels, Regions::kMostPixels),
                                                          ceil_div(threads, parts))));
    call.threads.for_each(blocks.count * parts, [&](int64_t task, int worker) {
      const int64_t block = task % blocks.count;
      const int64_t part = task / blocks.count;
      const Stretch stretch = {blocks.begin(block), blocks.height(block)};
      run_panels(call, {&stretch, 1}, panels * part / parts, panels * (part + 1) / parts,
                 call.scratch + worker * worker_floats(call.window));
    });
  }

  void run_pixels(const ConvolutionCall& call, std::span<const Stretch> stretches) const override {
    run_panels(call, stretches, 0, std::ssize(panels_) - 1, call.scratch);
  }

 private:
  static int64_t worker_floats(const Window& window) {
    return round_up(Regions::scratch_size(window), kLineFloats);
  }

  void plan_passes(const Filter& filter) {
    const int64_t steps = checked_mul(tap_count(filter.window), tap_steps_);
    const int64_t whole = tap_steps_ >= kLongTapSteps ? tap_steps_ : steps;
    const Strips cuts(whole, kMostPassSteps);
    // A panel is the passes that have the same outputs.
    const auto add_panel = [&](Pass pass, int64_t sums) {
      panels_.push_back(std::ssize(passes_));
      for (; pass.first_sum < sums; pass.first_sum += pass.vectors) {
        for (int64_t cut = 0; cut < steps / whole * cuts.count; ++cut) {
          pass.begin = cut / cuts.count * whole + cuts.begin(cut % cuts.count);
          pass.end = pass.begin + cuts.height(cut % cuts.count);
          if (!passes_.empty())
            pass.weights = passes_.back().weights + passes_.back().weight_count();
          passes_.push_back(pass);
        }
      }
      passes_[panels_.back()].is_first = passes_.back().is_last = true;
    };
    const int64_t width = filter.group_outputs();
    if (lanes_ == Lanes::kInputs) add_panel({0, 0, width, static_cast<int>(width)}, width);
    for (int64_t first = 0; lanes_ == Lanes::kGroups && first < outputs_; first += kLanes)
      add_panel({first, first, kLanes, std::min(static_cast<int>(width), kTileVectors)}, width);
    const Strips panels(ceil_div(width, kLanes), kTileVectors);
    for (int64_t group = 0; lanes_ == Lanes::kOutputs && group < filter.groups; ++group) {
      for (int64_t panel = 0; panel < panels.count; ++panel) {
        const int64_t first = panels.begin(panel) * kLanes;
        add_panel({group * filter.group_inputs(), group * width + first,
                   std::min(width - first, panels.height(panel) * kLanes),
                   static_cast<int>(panels.height(panel))},
                  1);
      }
    }
    panels_.push_back(std::ssize(passes_));
  }

  void pack(const Filter& filter, size_t panel) {
    const int64_t taps = tap_count(filter.window);
    const int64_t width = filter.group_inputs();
    const Pass& first = passes_[panels_[panel]];
    float* to = &weights_[first.weights];
    if (lanes_ == Lanes::kOutputs) {
      MatrixView matrix =
          MatrixView::dense(filter.data + first.column * width * taps, first.columns, width * taps)
              .transposed();
      matrix.taps = taps;
      return read_panel(matrix, 0, first.vectors * kLanes, to);
    }
    for (const Pass& pass : passes_of(panel, panel + 1)) {
      for (int64_t step = pass.begin; step < pass.end; ++step) {
        for (int sum = pass.first_sum; sum < pass.first_sum + pass.vectors; ++sum) {
          for (int lane = 0; lane < kLanes; ++lane) {
            const int64_t output = lanes_ == Lanes::kGroups ? pass.column + (lane ^ sum) : sum;
            const int64_t input = (step % tap_steps_ * kLanes + lane) % width;
            *to++ = filter.data[(output * width + input) * taps + step / tap_steps_];
          }
        }
      }
    }
  }

  std::span<const Pass> passes_of(size_t first_panel, size_t end_panel) const {
    return {passes_.begin() + panels_[first_panel], passes_.begin() + panels_[end_panel]};
  }

  void run_panels(const ConvolutionCall& call, std::span<const Stretch> stretches, int64_t first,
                  int64_t end, float* scratch) const {
    const Regions regions(call.window, stretches, inputs_, outputs_, joins_taps_, scratch);
    const std::span<const Pass> passes = passes_of(first, end);
    WorkMeter meter;
    for (const Pass& pass : passes) {
      run_pass(call, regions, pass);
      meter.add(pass.weight_count());
    }
    const Activation& activation = call.epilogue.activation;
    if (activation.kind == Activation::Kind::kClamp) return;
    const int64_t column = passes.front().column;
    for (const Stretch& stretch : stretches) {
      activate_rows(activation, call.output + stretch.first * outputs_ + column, stretch.count,
                    passes.back().column + passes.back().columns - column, outputs_);
    }
  }

  void run_pass(const ConvolutionCall& call, const Regions& regions, const Pass& pass) const {
    const Epilogue& epilogue = call.epilogue;
    const auto from_column = [&](const float* row) { return row ? row + pass.column : nullptr; };
    IndirectJob job = {
        .lanes = lanes_,
        .input = call.input + pass.channel,
        .origins = regions.origins(),
        .targets = regions.targets(),
        .weights = &weights_[pass.weights],
        .bias = pass.is_first ? from_column(epilogue.bias) : nullptr,
        .addend = from_column(pass.is_first ? epilogue.addend : call.output),
        .output = call.output + pass.column,
        .columns = pass.columns,
        .first_sum = pass.first_sum,
        .clamps = pass.is_last && epilogue.activation.kind == Activation::Kind::kClamp,
        .low = epilogue.activation.alpha,
        .high = epilogue.activation.beta,
        .prefetch = reinterpret_cast<const std::byte*>(job.weights + pass.weight_count()),
        .prefetch_step = weight_prefetch_step(pass.vectors, regions.regions().back().end),
        .input_prefetch_step = joins_taps_ && inputs_ <= kMostPassSteps ? kTileRows : 0};
    if (tap_steps_ >= kLongTapSteps) return run_within_tap(job, regions, pass);
    std::array<StepRun, kMostPassSteps> runs;
    for (const Regions::Region& region : regions.regions()) {
      job.runs = {runs.data(), list_steps(region, pass, runs.data())};
      multiply_pixels(job, pass.vectors, region.end - region.begin);
    }
  }

  // All the pixels that have the tap share strips, whatever their regions.
  void run_within_tap(IndirectJob job, const Regions& regions, const Pass& pass) const {
    for (const bool has_tap : {true, false}) {
      std::array<int64_t, Regions::kMostPixels> origins;
      std::array<int64_t, Regions::kMostPixels> targets;
      StepRun run = {};
      int64_t count = 0;
      for (const Regions::Region& region : regions.regions()) {
        if ((list_steps(region, pass, &run) != &run) != has_tap) continue;
        std::copy(regions.origins() + region.begin, regions.origins() + region.end,
                  &origins[count]);
        std::copy(regions.targets() + region.begin, regions.targets() + region.end,
                  &targets[count]);
        count += region.end - region.begin;
      }
      job.origins = origins.data();
      job.targets = targets.data();
      job.runs = {&run, has_tap ? 1U : 0U};
      if (count > 0 && (has_tap || pass.is_first || pass.is_last))
        multiply_pixels(job, pass.vectors, count);
    }
  }

  StepRun* list_steps(const Regions::Region& region, const Pass& pass, StepRun* to) const {
    for (const TapRun& run : std::span(region.runs, region.runs_end)) {
      const int64_t first = run.tap * tap_steps_;
      const int64_t begin = std::max(first, pass.begin);
      const int64_t end = std::min(first + run.count * tap_steps_, pass.end);
      if (begin >= end) continue;
      const int64_t input = run.pixel * inputs_ + (begin - first) * step_floats_;
      *to++ = {input, input + (end - begin) * step_floats_,
               (begin - pass.begin) * pass.vectors * kLanes};
    }
    return to;
  }

  int64_t inputs_;
  int64_t outputs_;
  Lanes lanes_;
  bool joins_taps_;
  int64_t step_floats_;  // of the input
  int64_t tap_steps_;
  std::vector<Pass> passes_;
  std::vector<int64_t> panels_;  // where each one's passes begin, and where they all end
  Array<float> weights_;
};

}  // namespace

PixelConvolution* new_indirect(const Filter& filter) { return new Indirect(filter); }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::unique_ptr<PixelConvolution> make_indirect_convolution(const Filter& filter) {
  return std::unique_ptr<PixelConvolution>(SARD_DISPATCH(new_indirect)(filter));
}

}  // namespace sard::kernels
#endif
