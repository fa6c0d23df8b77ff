#include "kernels/conv/regions.h"

namespace sard::kernels {
namespace {

// Pixels of one line and one region.
struct Segment {
  uint64_t region;
  int64_t pixel;
  int64_t origin;
  int64_t count;
};

// The taps of a position that lie inside the image.
struct TapRange {
  TapRange(const WindowAxis& axis, int64_t position)
      : begin(axis.taps_below(position, 0)), end(axis.taps_below(position, axis.input)) {}

  // Numbers the regions, one axis after another.
  uint64_t appended_to(uint64_t number, const WindowAxis& axis) const {
    return (number * (axis.kernel + 1) + begin) * (axis.kernel + 1) + end;
  }

  // The first position after this one that has other taps.
  int64_t next_change(const WindowAxis& axis) const {
    return std::min(begin > 0 ? axis.positions_below(begin - 1, 0) : axis.output,
                    end > 0 ? axis.positions_below(end - 1, axis.input) : axis.output);
  }

  int64_t begin;
  int64_t end;
};

Segment* cut_into_segments(const Window& window, Stretch stretch, Segment* segment) {
  const WindowAxis& along = window.back();
  const int64_t end = stretch.first + stretch.count;
  int64_t image = stretch.first / output_pixels(window);
  Shape position = output_position(window, stretch.first);
  for (int64_t pixel = stretch.first; pixel < end;) {
    uint64_t region = 0;
    int64_t line = image;
    for (int axis = 0; axis + 1 < window.rank(); ++axis) {
      region = TapRange(window[axis], position[axis]).appended_to(region, window[axis]);
      line = line * window[axis].input + window[axis].source(position[axis], 0);
    }
    while (pixel < end && position.back() < along.output) {
      const TapRange taps(along, position.back());
      const int64_t count = std::min(end - pixel, taps.next_change(along) - position.back());
      *segment++ = {taps.appended_to(region, along), pixel,
                    line * along.input + along.source(position.back(), 0), count};
      pixel += count;
      position.back() += count;
    }
    position.back() = along.output - 1;
    if (!advance_position(window, position)) ++image;
  }
  return segment;
}

TapRun* list_runs(const Window& window, const Segment& segment, bool joins, TapRun* run) {
  const WindowAxis& along = window.back();
  const int64_t position = segment.pixel % along.output;
  const TapRange taps(along, position);
  const int64_t count = joins && along.dilation == 1 ? taps.end - taps.begin : 1;
  for_each_source_line(
      window, segment.pixel / along.output, [&](int64_t kernel_line, int64_t line) {
        for (int64_t tap = taps.begin; tap < taps.end; tap += count) {
          *run++ = {line * along.input + along.source(position, tap) - segment.origin,
                    kernel_line * along.kernel + tap, count};
        }
      });
  return run;
}

}  // namespace

int64_t Regions::scratch_size(const Window& window) {
  int64_t regions = 1;
  for (const WindowAxis& axis : window)
    regions = std::min(kMostPixels, regions * std::min(axis.output, 2 * axis.kernel + 1));
  return checked_mul(regions, tap_count(window), sizeof(TapRun) / sizeof(float));
}

Regions::Regions(const Window& window, std::span<const Stretch> stretches, int64_t inputs,
                 int64_t outputs, bool joins, float* scratch) {
  std::array<Segment, kMostPixels> segments;
  Segment* end = segments.data();
  for (const Stretch& stretch : stretches) end = cut_into_segments(window, stretch, end);
  std::sort(segments.data(), end, [](const Segment& left, const Segment& right) {
    return std::pair(left.region, left.pixel) < std::pair(right.region, right.pixel);
  });
  auto* runs = reinterpret_cast<TapRun*>(scratch);
  const int64_t step = window.back().stride * inputs;
  int64_t entry = 0;
  for (const Segment* segment = segments.data(); segment != end; ++segment) {
    if (entry == 0 || segment->region != segment[-1].region) {
      const TapRun* first = std::exchange(runs, list_runs(window, *segment, joins, runs));
      regions_[count_++] = {entry, entry, first, runs};
    }
    const Segment own = *segment;
    for (int64_t index = 0; index < own.count; ++index, ++entry) {
      origins_[entry] = own.origin * inputs + index * step;
      targets_[entry] = (own.pixel + index) * outputs;
    }
    regions_[count_ - 1].end = entry;
  }
}

double taps_inside(const Window& window) {
  double taps = 1;
  for (const WindowAxis& axis : window) {
    double along = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap)
      along +=
          static_cast<double>(axis.positions_below(tap, axis.input) - axis.positions_below(tap, 0));
    taps *= along;
  }
  return taps;
}

}  // namespace sard::kernels
