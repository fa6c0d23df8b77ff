// A node that moves to channels-last is wrapped in two Transposes. The next one then reads the
// value before the second, its twin, and the Transposes that nothing reads any more drop out. The
// operators on bytes have been made between such Transposes already.
#include "passes/passes.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ops/common/image_layout.h"
#include "ops/common/layout_perms.h"
#include "ops/common/strided_copy.h"
#include "passes/framework/patterns.h"
#include "passes/framework/symbolic_elements.h"
#include "passes/quantized/quantized_patterns.h"

namespace sard {
namespace {

constexpr std::string_view kReducing[] = {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"};

bool is_among(const Node& node, std::span<const std::string_view> names) {
  return node.domain.empty() && std::ranges::find(names, node.op_type) != names.end();
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Rewriter& rewriter) : rewriter_(rewriter), graph_(rewriter.graph()) {}

  bool visit(NodeId id) {
    const Node& node = graph_.node(id);
    if (node.removed || node.output(0) == kAbsent) return false;
    if (has_trait(node, kChannelsLast)) images_.insert(node.output(0));
    rank_ = rank_of(graph_, node.output(0)).value_or(0);
    if (node.is("Conv") || node.is("ConvTranspose"))
      rank_ = rank_of(graph_, node.input(1)).value_or(0);
    if (is_among(node, kReducing)) rank_ = rank_of(graph_, node.input(0)).value_or(0);
    if (rank_ < 3) return false;
    if (node.is("Conv") && is_float_tensor(graph_, node.input(0))) return move_as_fused(id);
    if (node.is("ConvTranspose")) return has_fused_transpose(node) && move_as_fused(id);
    if (has_trait(node, kBroadcasts)) return move_broadcasting(id);
    if (node.is("Concat")) return move_concat(id);
    if (node.is("Reshape")) return move_reshape(id);
    // A quantizer follows the model's own Transpose too, since a convolution is likely to be next.
    const bool quantizes = node.is("DynamicQuantizeLinear") ||
                           (node.is("QuantizeLinear") && is_single(graph_, node.input(1)));
    if (quantizes) images_.insert(turned_back_from(node.input(0)));
    if (twin_of(node.input(0)) == kAbsent) return false;
    if (has_trait(node, kUnary) || quantizes ||
        (node.is("DequantizeLinear") && is_single(graph_, node.input(1)))) {
      return move(id, copy_of(node));
    }
    if (is_among(node, kReducing)) return move_reduction(id);
    if (node.is("Split")) return move_split(id);
    if (node.is("Slice")) return move_slice(id);
    if (node.is("Pad")) return move_pad(id);
    if (node.is("GlobalAveragePool")) return move_global_pool(id, "ReduceMean");
    if (node.is("GlobalMaxPool")) return move_global_pool(id, "ReduceMax");
    if (node.outputs.size() != 1) return false;
    if (node.is("MaxPool") && is_byte_tensor(graph_, node.input(0))) return move_byte_pool(id);
    if (!is_float_tensor(graph_, node.input(0))) return false;
    if (node.is("MaxPool") || node.is("AveragePool") || node.is("DepthToSpace"))
      return move_as_fused(id);
    if (node.is("InstanceNormalization") || (node.is("GroupNormalization") && node.opset >= 21))
      return move_group_normalization(id);
    if (node.is("BatchNormalization")) return move_batch_normalization(id);
    return node.is("Resize") && move_resize(id);
  }

 private:
  // The input of a Transpose from channels-last that makes the value, or kAbsent.
  ValueId turned_back_from(ValueId id) const {
    const Node* transpose = producer_of(graph_, id, "Transpose");
    const bool turns_back = transpose != nullptr &&
                            permutation_of(graph_, *transpose) == ops::channels_first_perm(rank_);
    return turns_back ? transpose->input(0) : kAbsent;
  }

  ValueId twin_of(ValueId id) const {
    const ValueId twin = turned_back_from(id);
    return images_.contains(twin) ? twin : kAbsent;
  }

  int64_t moved_axis(int64_t axis) const {
    return ops::channels_first_perm(rank_)[normalize_axis(axis, rank_)];
  }

  // A constant may have fewer axes than the images that it is broadcast to.
  ValueId channels_last(ValueId id) {
    if (twin_of(id) != kAbsent) return twin_of(id);
    const auto [entry, is_new] = moved_.try_emplace(int64_t{id} * (kMaxRank + 1) + rank_, kAbsent);
    if (!is_new && !graph_.value(entry->second).uses.empty()) return entry->second;
    const Tensor* constant = graph_.constant(id);
    if (constant == nullptr || constant->rank() > rank_)
      return entry->second = rewriter_.emit(transpose_node(id, ops::channels_last_perm(rank_)));
    Shape shape = Shape::filled(rank_ - constant->rank(), 1);
    shape.append(constant->shape());
    Tensor moved(constant->type(), ops::to_channels_last(shape));
    if (moved.size() > 0) {
      ops::StridedCopy copy;
      copy.plan_transpose(moved.type(), shape, ops::channels_last_perm(rank_));
      copy.run(constant->bytes(), moved.bytes(), {});
    }
    return entry->second = graph_.add_constant(std::move(moved));
  }

  // The node on its first input's channels-last form.
  Node copy_of(const Node& node) {
    Node copy = copy_of_node(node);
    copy.inputs[0] = channels_last(node.input(0));
    return copy;
  }

  // Puts the channels-last node in the old one's place.
  bool move(NodeId id, Node moved) {
    rewriter_.replace_all(id, std::move(moved), [&](ValueId result) {
      // DynamicQuantizeLinear's scalars get Transposes that do nothing, and drop out with the rest.
      if (rank_of(graph_, result) == 0) return transpose_node(result, {});
      images_.insert(result);
      return transpose_node(result, ops::channels_first_perm(rank_));
    });
    return true;
  }

  bool has_fused_transpose(const Node& node) const {
    const Tensor* weights = graph_.constant(node.input(1));
    return is_float_tensor(graph_, node.input(0)) && weights != nullptr && weights->size() > 0 &&
           node.attributes.get_int("group", 1) == 1;
  }

  bool move_as_fused(NodeId id) {
    Node fused = copy_of(graph_.node(id));
    fused.domain = kFusedDomain;
    fused.opset = 1;
    return move(id, std::move(fused));
  }

  bool move_byte_pool(NodeId id) {
    const Node& node = graph_.node(id);
    Node fused = fused_node("ByteMaxPool", node, {twin_of(node.input(0))}, node.attributes);
    const ByteCoding any = {.is_signed =
                                graph_.value(node.input(0)).info.type.element == DType::kInt8};
    fused.attributes.set_parameters(ops::ByteParameters{.left = any, .result = any});
    return move(id, std::move(fused));
  }

  bool move_all_inputs(NodeId id, Node moved) {
    const Node& node = graph_.node(id);
    for (size_t index = 1; index < node.inputs.size(); ++index) {
      if (rank_of(graph_, node.inputs[index]) != 0)
        moved.inputs[index] = channels_last(node.inputs[index]);
    }
    return move(id, std::move(moved));
  }

  bool has_twin_input(const Node& node) const {
    return std::ranges::any_of(node.inputs, [&](ValueId id) { return twin_of(id) != kAbsent; });
  }

  bool move_broadcasting(NodeId id) {
    const Node& node = graph_.node(id);
    const auto can_move = [&](ValueId input) {
      return graph_.constant(input) != nullptr || rank_of(graph_, input) == rank_ ||
             (input != node.input(0) && rank_of(graph_, input) == 0);
    };
    return (node.domain == kFusedDomain || broadcasts_like_numpy(node)) && has_twin_input(node) &&
           std::ranges::all_of(node.inputs, can_move) && move_all_inputs(id, copy_of(node));
  }

  bool move_concat(NodeId id) {
    const Node& node = graph_.node(id);
    const auto is_image = [&](ValueId input) { return rank_of(graph_, input) == rank_; };
    if (!has_twin_input(node) || !std::ranges::all_of(node.inputs, is_image)) return false;
    Node moved = copy_of(node);
    moved.attributes.set("axis", moved_axis(node.attributes.get_int("axis", 1)));
    return move_all_inputs(id, std::move(moved));
  }

  // One that keeps the batch and the channels, as between an image and a sequence of its pixels.
  bool move_reshape(NodeId id) {
    const Node& node = graph_.node(id);
    const Dims result = *graph_.value(node.output(0)).info.shape;
    const std::optional<Dims> source = graph_.value(node.input(0)).info.shape;
    const std::optional<Dims> target = symbolic_elements(graph_, node.input(1));
    if (!source || !target || source->rank() < 3 ||
        !provably_equal(source->slice(0, 2), result.slice(0, 2)))
      return false;
    // A 0 copies the axis at its own position, which is about to change.
    const auto may_copy = [](Dim dim) { return dim.is(0) || (!dim.known() && !dim.is_symbol()); };
    if (std::ranges::any_of(target->from(1), may_copy)) return false;
    const int rank = std::exchange(rank_, source->rank());
    const ValueId input = rank > rank_ ? turned_back_from(node.input(0)) : twin_of(node.input(0));
    rank_ = rank;
    if (input == kAbsent) return false;
    Node moved = copy_of_node(node);
    const ValueId order =
        graph_.add_constant(Tensor::vector<int64_t>(ops::channels_last_perm(rank_)));
    moved.inputs = {
        input,
        rewriter_.emit({.op_type = "Gather", .opset = 13, .inputs = {node.input(1), order}})};
    return move(id, std::move(moved));
  }

  bool move_group_normalization(NodeId id) {
    const Node& node = graph_.node(id);
    const Dim channels = (*graph_.value(node.output(0)).info.shape)[1];
    if (!channels.known() || channels.is(0)) return false;
    return move(id, fused_node("GroupNormalization", node, copy_of(node).inputs,
                               Attributes{{"epsilon", node.attributes.get_float("epsilon", 1e-5F)},
                                          {"num_groups", node.attributes.get_int(
                                                             "num_groups", channels.value())}}));
  }

  bool move_split(NodeId id) {
    const Node& node = graph_.node(id);
    Node moved = copy_of(node);
    moved.attributes.set("axis", moved_axis(node.attributes.get_int("axis", 0)));
    return move(id, std::move(moved));
  }

  bool move_slice(NodeId id) {
    const Node& node = graph_.node(id);
    const Tensor* listed = graph_.constant(node.input(3));
    // An empty list stands for the leading axes, as an absent one does.
    if (listed == nullptr || listed->size() == 0 || listed->type() != DType::kInt64) return false;
    Tensor axes = listed->clone();
    for (int64_t& axis : axes.elements<int64_t>()) {
      if (axis < -rank_ || axis >= rank_) return false;
      axis = moved_axis(axis);
    }
    Node moved = copy_of(node);
    moved.inputs[3] = graph_.add_constant(std::move(axes));
    return move(id, std::move(moved));
  }

  // Reorders a constant input that has `lists` lists of one entry per axis.
  bool move_axis_lists(Node& moved, size_t input, int64_t lists) {
    const Tensor* listed = graph_.constant(moved.input(input));
    if (moved.input(input) == kAbsent || (listed != nullptr && listed->size() == 0)) return true;
    if (listed == nullptr || listed->size() != lists * rank_) return false;
    Tensor reordered = listed->clone();
    const int64_t width = element_size(listed->type());
    for (int64_t list = 0; list < lists; ++list) {
      std::byte* first = reordered.bytes() + list * rank_ * width;
      std::rotate(first + width, first + 2 * width, first + rank_ * width);
    }
    moved.inputs[input] = graph_.add_constant(std::move(reordered));
    return true;
  }

  bool move_pad(NodeId id) {
    Node moved = copy_of(graph_.node(id));
    return moved.opset >= 11 && moved.input(3) == kAbsent && move_axis_lists(moved, 1, 2) &&
           move(id, std::move(moved));
  }

  bool move_resize(NodeId id) {
    Node moved = copy_of(graph_.node(id));
    return moved.opset >= 11 && !moved.attributes.has("axes") && move_axis_lists(moved, 1, 2) &&
           move_axis_lists(moved, 2, 1) && move_axis_lists(moved, 3, 1) &&
           move(id, std::move(moved));
  }

  Node reduction(const Node& node, std::string op_type, const Ints& axes) {
    return {.op_type = std::move(op_type),
            .opset = 18,
            .name = node.name,
            .inputs = {twin_of(node.input(0)), graph_.add_constant(Tensor::vector<int64_t>(axes))}};
  }

  Ints spatial_axes() const {
    Ints axes = identity_permutation(rank_ - 1);
    axes.erase(axes.begin());
    return axes;
  }

  bool move_global_pool(NodeId id, std::string op_type) {
    return move(id, reduction(graph_.node(id), std::move(op_type), spatial_axes()));
  }

  bool move_reduction(NodeId id) {
    const Node& node = graph_.node(id);
    std::optional<Ints> axes = reduced_axes(graph_, node);
    if (!axes) return false;
    for (int64_t& axis : *axes) axis = moved_axis(axis);
    std::ranges::sort(*axes);
    const bool keeps_axes = node.attributes.get_flag("keepdims", true);
    if (!keeps_axes && *axes != spatial_axes()) return false;
    Node moved = reduction(node, node.op_type, *axes);
    if (keeps_axes) return move(id, std::move(moved));
    moved.attributes.set("keepdims", int64_t{0});
    rewriter_.replace(node.output(0), std::move(moved));
    return true;
  }

  // With one statistic per channel, the operator is arithmetic that broadcasts along the last axis.
  bool move_batch_normalization(NodeId id) {
    const Node& node = graph_.node(id);
    const Dim channels = (*graph_.value(node.output(0)).info.shape)[1];
    const std::optional<ChannelAffine> affine =
        channels.known() ? normalization_affine(graph_, node, channels.value()) : std::nullopt;
    if (!affine || !is_finite(*affine)) return false;
    const auto constant = [&](const Array<double>& values) {
      Tensor floats(DType::kFloat32, {values.size()});
      std::ranges::copy(values, floats.data<float>());
      return graph_.add_constant(std::move(floats));
    };
    const auto apply = [&](std::string op_type, ValueId image, const Array<double>& values) {
      return Node{.op_type = std::move(op_type),
                  .opset = 14,
                  .name = node.name,
                  .inputs = {image, constant(values)}};
    };
    const ValueId scaled = rewriter_.emit(apply("Mul", twin_of(node.input(0)), affine->scales));
    return move(id, apply("Add", scaled, affine->shifts));
  }

  Rewriter& rewriter_;
  Graph& graph_;
  int rank_ = 0;                                // of the images at the node in hand
  std::unordered_set<ValueId> images_;          // that are channels-last
  std::unordered_map<int64_t, ValueId> moved_;  // by value and rank
};

}  // namespace

void choose_layouts(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  LayoutChooser chooser(rewriter);
  for (const NodeId id : graph.sorted_nodes()) chooser.visit(id);
}

}  // namespace sard
