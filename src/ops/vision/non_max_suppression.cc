#include <bit>
#include <numeric>

#include "base/work_meter.h"
#include "kernels/reduce/boxes.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::non_max_suppression_op {

// Loops over this many elements have no branches, so that they become vector code.
constexpr int64_t kBlock = kernels::BoxBlock::kBoxes;

using kernels::Box;

Box read_box(const float* numbers, bool centered) {
  Box box = {};
  for (int axis = 0; axis < 2; ++axis) {
    const float first = numbers[axis];
    const float second = numbers[axis + 2];
    box.low[axis] = centered ? first - second / 2 : std::min(first, second);
    box.high[axis] = centered ? first + second / 2 : std::max(first, second);
  }
  return box;
}

using kernels::BoxBlock;

void set_box(BoxBlock& block, int64_t place, const Box& box) {
  for (int axis = 0; axis < 2; ++axis) {
    block.low[axis][place] = box.low[axis];
    block.high[axis][place] = box.high[axis];
  }
  block.area[place] = box.area();
}

// An integer that orders boxes by score, and then by falling index.
uint64_t rank_of(float score, int64_t index) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  const uint32_t ordered = bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
  return uint64_t{ordered} << 32 | ~static_cast<uint32_t>(index);
}

struct Selection {
  int64_t boxes = 0;
  int64_t limit = 0;
  bool centered = false;
  float iou_threshold = 0;
  std::optional<float> score_threshold;

  uint64_t* find_candidates(const float* scores, uint64_t* ranks) const {
    if (!score_threshold) {
      for (int64_t at = 0; at < boxes; ++at) *ranks++ = rank_of(scores[at], at);
      return ranks;
    }
    const float threshold = *score_threshold;
    for (int64_t first = 0; first < boxes; first += kBlock) {
      if (first + kBlock <= boxes) {
        int passing = 0;
        for (int64_t at = 0; at < kBlock; ++at) passing += scores[first + at] > threshold ? 1 : 0;
        if (passing == 0) continue;
      }
      for (int64_t at = first; at < std::min(boxes, first + kBlock); ++at) {
        *ranks = rank_of(scores[at], at);
        ranks += scores[at] > threshold ? 1 : 0;
      }
    }
    return ranks;
  }

  // Returns the number of boxes that one class keeps.
  int64_t select(const float* coordinates, const float* scores, uint64_t* ranks, BoxBlock* kept,
                 uint32_t* indices) const {
    uint64_t* const end = find_candidates(scores, ranks);
    int64_t count = 0;
    WorkMeter meter;
    // The limit is often reached early, so candidates are sorted in batches that grow.
    for (int64_t batch = 2 * limit; ranks != end && count < limit; batch *= 4) {
      uint64_t* const batch_end = ranks + std::min<int64_t>(batch, end - ranks);
      std::nth_element(ranks, batch_end, end, std::greater<>());
      std::sort(ranks, batch_end, std::greater<>());
      for (; ranks != batch_end && count < limit; ++ranks) {
        const uint32_t index = ~static_cast<uint32_t>(*ranks);
        const Box box = read_box(coordinates + int64_t{index} * 4, centered);
        meter.add(count);
        if (kernels::overlaps_any(box, kept, ceil_div(count, kBlock), iou_threshold)) continue;
        if (count % kBlock == 0) kept[count / kBlock] = {};
        set_box(kept[count / kBlock], count % kBlock, box);
        indices[count++] = index;
      }
    }
    return count;
  }
};

class NonMaxSuppression final : public Operator {
 public:
  explicit NonMaxSuppression(const NodeInfo& node)
      : centered_(node.attributes.get_flag("center_point_box")) {}

  void infer(ShapeContext& context) const override { context.set_shape(0, {Dim(), 3}); }

  void run(RunContext& context) const override {
    const Tensor& scores = context.input(1);
    const Selection selection = read_selection(context);
    const int64_t classes = scores.dim(1);
    const int64_t lists = selection.limit > 0 ? scores.dim(0) * classes : 0;
    const int64_t grain = rows_per_task(selection.boxes);
    const Threads threads = lists > grain ? context.threads() : Threads();
    const int64_t workers = lists > 0 ? threads.count() : 0;
    const int64_t blocks = ceil_div(selection.limit, kBlock);
    const Array<uint64_t> ranks(selection.boxes * workers);
    const Array<BoxBlock> kept(blocks * workers);
    const Array<uint32_t> indices(lists * selection.limit);
    const Array<int64_t> counts(lists);
    threads.for_each(ceil_div(lists, grain), [&](int64_t task, int worker) {
      for (int64_t list = task * grain; list < std::min(lists, (task + 1) * grain); ++list) {
        counts[list] = selection.select(
            context.input(0).data<float>() + list / classes * selection.boxes * 4,
            scores.data<float>() + list * selection.boxes, &ranks[worker * selection.boxes],
            &kept[worker * blocks], &indices[list * selection.limit]);
      }
    });
    const int64_t total = std::reduce(counts.begin(), counts.end());
    auto* output = context.allocate_output(0, DType::kInt64, {total, 3}).data<int64_t>();
    for (int64_t list = 0; list < lists; ++list) {
      for (int64_t at = 0; at < counts[list]; ++at) {
        *output++ = list / classes;
        *output++ = list % classes;
        *output++ = indices[list * selection.limit + at];
      }
    }
  }

 private:
  Selection read_selection(const RunContext& context) const {
    const Shape& boxes = context.input(0).shape();
    const Shape& scores = context.input(1).shape();
    SARD_REQUIRE(scores.rank() == 3 && boxes == (Shape{scores[0], scores[2], 4}),
                 "boxes must have shape [batch, boxes, 4], and scores [batch, classes, boxes]");
    SARD_REQUIRE(boxes[1] <= UINT32_MAX, "{} boxes are too many", boxes[1]);
    const auto given = [&](size_t index) {
      return context.has_input(index) && context.input(index).size() > 0;
    };
    Selection selection = {.boxes = boxes[1], .centered = centered_};
    if (given(2)) {
      selection.limit = std::clamp<int64_t>(
          to_integer(context.input(2), "max_output_boxes_per_class"), 0, boxes[1]);
    }
    if (given(3))
      selection.iou_threshold = static_cast<float>(to_double(context.input(3), "iou_threshold"));
    if (given(4))
      selection.score_threshold =
          static_cast<float>(to_double(context.input(4), "score_threshold"));
    return selection;
  }

  bool centered_;
};

SARD_OPERATORS(
    {.name = "NonMaxSuppression",
     .since = 10,
     .signature = "boxes:float, scores:float, max_output_boxes_per_class?:int64, "
                  "iou_threshold?:float, score_threshold?:float -> selected_indices:int64",
     .attributes = "center_point_box:int",
     .traits = kDynamicOutputs,
     .create = make<NonMaxSuppression>})

}  // namespace sard::ops::non_max_suppression_op
