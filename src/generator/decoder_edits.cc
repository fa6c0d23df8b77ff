#include "generator/decoder_edits.h"

#include <algorithm>

#include "generator/decoder_ports.h"
#include "ops/fused/parameters.h"
#include "passes/framework/analysis.h"
#include "passes/framework/rewrite.h"
#include "registry/signature.h"

namespace sard {
namespace {

using Cache = DecoderPorts::Cache;

constexpr size_t kKeyInput = 1;  // of every attention; the values follow
constexpr size_t kNonpadInput = 6;
constexpr size_t kBufferedLengthsInput = 7;  // of CachedAttention
constexpr size_t kPastLengthInput = 8;       // of MultiHeadAttention

Node cast_node(ValueId from, DType type) {
  return {.op_type = "Cast",
          .opset = 13,
          .attributes = {{"to", static_cast<int64_t>(type)}},
          .inputs = {from}};
}

void replace_output(Model& model, size_t position, ValueId value, DType type) {
  std::vector<ValueId> outputs = model.graph.outputs();
  outputs[position] = Rewriter(model.graph, nullptr).emit(cast_node(value, type));
  model.graph.set_outputs(std::move(outputs));
  model.outputs[position] = {.name = model.outputs[position].name};
}

void keep_last_logits(Model& model, size_t logits) {
  Graph& graph = model.graph;
  const auto number = [&](int64_t value) {
    return graph.add_constant(Tensor::scalar(value).reshaped({1}));
  };
  const ValueId last =
      Rewriter(graph, nullptr)
          .emit({.op_type = "Slice",
                 .opset = 13,
                 .inputs = {graph.outputs()[logits], number(-1), number(INT64_MAX), number(1)}});
  replace_output(model, logits, last, DType::kFloat32);
}

// Puts casts between the ports and the graph, which keep_half_caches then takes into attention.
void halve_ports(Model& model, const Cache& cache) {
  Graph& graph = model.graph;
  DType& type = model.inputs[cache.past].info.type.element;
  if (type != DType::kFloat32) return;
  type = DType::kFloat16;
  Node widening = cast_node(graph.add_value(), DType::kFloat32);
  widening.outputs = {std::exchange(graph.inputs()[cache.past], widening.inputs[0])};
  graph.add_node(std::move(widening));
  replace_output(model, cache.present, graph.outputs()[cache.present], DType::kFloat16);
}

std::vector<std::string> buffer_denotations() {
  return {"", "", std::string(kBufferDenotation), ""};
}

void mark_buffer(Model& model, const Cache& cache) {
  model.inputs[cache.past].dim_denotations = buffer_denotations();
}

// GroupQueryAttention knows its sequences' lengths from the mask, and takes buffers as it is.
void prepare_group_query_attention(Model& model, const DecoderPorts& ports, bool halves) {
  for (const Cache& cache : ports.caches) {
    Graph& graph = model.graph;
    const NodeId writer = graph.value(graph.outputs()[cache.present]).producer;
    const std::vector<Use>& readers = graph.value(graph.inputs()[cache.past]).uses;
    if (writer == kNoNode || !graph.node(writer).is("GroupQueryAttention", kMicrosoftDomain))
      continue;
    // A turn may go back to any earlier token, so none must slide out.
    graph.node(writer).attributes.erase("sliding_window_cache");
    if (!ports.mask || readers.size() != 1 || readers[0].node != writer) continue;
    mark_buffer(model, cache);
    if (halves) halve_ports(model, cache);
  }
}

// The mask grows with each token, and a GPU would record its commands anew for each shape.
void bypass_mask(Model& model, const DecoderPorts& ports) {
  constexpr size_t kLastKeysInput = 5;  // The total length follows.
  constexpr size_t kBiasInput = 10;
  Graph& graph = model.graph;
  std::vector<NodeId> writers;
  for (const Cache& cache : ports.caches) {
    if (model.inputs[cache.past].dim_denotations != buffer_denotations()) continue;
    writers.push_back(graph.value(graph.outputs()[cache.present]).producer);
    if (graph.node(writers.back()).input(kBiasInput) != kAbsent ||
        graph.node(writers.back()).input(kLastKeysInput + 1) == kAbsent)
      return;
  }
  if (writers.empty()) return;
  size_t position = kLastKeysInput;
  for (const auto& [name, shape] :
       {std::pair(kLastKeys, Dims{Dim()}), std::pair(kCapacity, Dims())}) {
    model.inputs.push_back({.name = std::string(name), .info = {{DType::kInt32}, shape}});
    const ValueId input = graph.inputs().emplace_back(graph.add_value());
    for (const NodeId writer : writers) graph.set_input(writer, position, input);
    ++position;
  }
}

// Turns the caches that grow by Concat, or from an attention's past to its present, into buffers:
// all of them or none. The graph still sees the shapes that they would have had.
class BufferMaker {
 public:
  BufferMaker(Model& model, PassContext& context, const DecoderPorts& ports)
      : model_(model), graph_(model.graph), context_(context) {
    std::ranges::copy_if(ports.caches, std::back_inserter(caches_),
                         [](const Cache& cache) { return cache.kind != Cache::Kind::kState; });
  }

  void run(bool halves) {
    if (!std::ranges::all_of(caches_, [&](const Cache& cache) { return collect(cache); })) return;
    if (std::ranges::any_of(attentions_, [](const auto& entry) { return entry.second != 2; }))
      return;
    for (const Cache& cache : caches_) convert(cache, halves);
    for (const auto& [id, count] : attentions_) give_lengths(id);
    remove_unused(graph_);
    analyze(graph_, context_);
  }

 private:
  ValueId past_of(const Cache& cache) const { return graph_.inputs()[cache.past]; }
  ValueId present_of(const Cache& cache) const { return graph_.outputs()[cache.present]; }

  static bool is_standard_attention(const Node& node) {
    return (node.is("Attention") || node.is("CachedAttention", kFusedDomain)) &&
           node.input(kNonpadInput) == kAbsent && node.output(3) == kAbsent;
  }

  // Whether that input may be a buffer, once the node is given the lengths.
  bool reads_buffer(Use use) const {
    const Node& node = graph_.node(use.node);
    if ((use.input != kKeyInput && use.input != kKeyInput + 1) ||
        !is_float_tensor(graph_, node.input(0)))
      return false;
    if (ops::is_fused_attention(node.op_type, node.domain)) {
      const auto parameters = node.attributes.parameters<ops::AttentionParameters>();
      return parameters.input_perms[1] == Shape{0, 1, 3, 2} &&
             parameters.input_perms[2] == Shape{0, 1, 2, 3};
    }
    // Without a past of its own, its queries would stand at the first keys.
    const Attributes& given = node.attributes;
    return is_standard_attention(node) && node.outputs.size() == 1 && node.input(4) == kAbsent &&
           !given.get_flag("is_causal") && given.get_int("left_window_size", -1) < 0 &&
           given.get_int("right_window_size", -1) < 0;
  }

  bool collect(const Cache& cache) {
    const GraphValue& present = graph_.value(present_of(cache));
    const DType type = present.info.type.element;
    if (cache.kind != Cache::Kind::kCopied || present.producer == kNoNode ||
        present.output_uses != 1 || (type != DType::kFloat32 && type != DType::kFloat16))
      return false;
    const Node& writer = graph_.node(present.producer);
    const auto is_shape = [&](Use use) { return graph_.node(use.node).is("Shape"); };
    const std::vector<Use>& readers = graph_.value(past_of(cache)).uses;
    if (std::ranges::count_if(readers, is_shape) + 1 != std::ssize(readers)) return false;
    const Use reading = *std::ranges::find_if_not(readers, is_shape);
    if (reading.node != present.producer) return false;
    if (writer.is("Concat")) {
      const int64_t axis = writer.attributes.get_int("axis");
      if (writer.inputs.size() != 2 || reading.input != 0 || (axis != 2 && axis != -2))
        return false;
      return std::ranges::all_of(present.uses, [&](Use use) {
        return is_shape(use) || (reads_buffer(use) && ++attentions_[use.node] > 0);
      });
    }
    const bool appends =
        is_standard_attention(writer) ||
        (writer.op_type == "MultiHeadAttention" && writer.input(kPastLengthInput) == kAbsent);
    const std::optional<KvCachePorts> own = writer.signature->definition.kv_cache;
    if (!appends || !own || std::cmp_less(reading.input, own->past) ||
        !is_float_tensor(graph_, writer.input(0)) ||
        writer.output(own->present + reading.input - own->past) != present_of(cache))
      return false;
    ++attentions_[present.producer];
    return std::ranges::all_of(present.uses, is_shape);
  }

  // It is added on first use.
  ValueId input(std::string_view name, DType type, int rank) {
    const auto found = std::ranges::find(model_.inputs, name, &Port::name);
    if (found != model_.inputs.end()) return graph_.inputs()[found - model_.inputs.begin()];
    model_.inputs.push_back(
        {.name = std::string(name), .info = {{type}, Dims::filled(rank, Dim())}});
    const ValueId id = graph_.inputs().emplace_back(graph_.add_value());
    name_unknown_dims(graph_.value(id).info = model_.inputs.back().info, context_);
    return id;
  }

  void convert(const Cache& cache, bool halves) {
    for (const auto& [id, name] :
         {std::pair(past_of(cache), model_.inputs[cache.past].name),
          std::pair(present_of(cache), model_.outputs[cache.present].name)}) {
      for (const Use use : std::vector(graph_.value(id).uses)) {
        if (graph_.node(use.node).is("Shape"))
          graph_.set_input(use.node, 0,
                           input(name + std::string(kShapeSuffix), DType::kFloat32, 4));
      }
    }
    mark_buffer(model_, cache);
    const ValueId present = present_of(cache);
    if (!graph_.node(graph_.value(present).producer).is("Concat")) return;
    Node scatter = take_node(graph_, graph_.value(present).producer);
    if (halves && is_float_tensor(graph_, present)) {
      scatter.inputs[1] =
          Rewriter(graph_, nullptr).emit(cast_node(scatter.inputs[1], DType::kFloat16));
      for (ValueInfo* info : {&model_.inputs[cache.past].info, &model_.outputs[cache.present].info,
                              &graph_.value(past_of(cache)).info})
        info->type.element = DType::kFloat16;
    }
    scatter.op_type = "TensorScatter";
    scatter.opset = 24;
    scatter.inputs.push_back(input(kPastLengths, DType::kInt64, 1));
    graph_.add_node(std::move(scatter));
  }

  // The past lengths, and the new tokens.
  ValueId lengths() {
    if (lengths_ != kAbsent) return lengths_;
    Rewriter adding(graph_, nullptr);
    const ValueId fresh = adding.emit({.op_type = "Shape",
                                       .opset = 15,
                                       .attributes = {{"start", int64_t{1}}},
                                       .inputs = {input("input_ids", DType::kInt64, 2)}});
    return lengths_ = adding.emit({.op_type = "Add",
                                   .opset = 14,
                                   .inputs = {input(kPastLengths, DType::kInt64, 1), fresh}});
  }

  void give_lengths(NodeId id) {
    Node node = take_node(graph_, id);
    const auto give = [&](size_t position, ValueId value) {
      node.inputs.resize(std::max(node.inputs.size(), position + 1), kAbsent);
      node.inputs[position] = value;
    };
    if (node.op_type == "MultiHeadAttention") {
      give(kPastLengthInput, input(kPastLength, DType::kInt32, 1));
    } else if (ops::is_fused_attention(node.op_type, node.domain)) {
      give(ops::attention_input::kKeyShape, kAbsent);
      give(ops::attention_input::kValueShape, kAbsent);
      give(ops::attention_input::kLengths, lengths());
    } else {
      node.op_type = "CachedAttention";
      node.domain = kFusedDomain;
      give(kBufferedLengthsInput, lengths());
    }
    graph_.add_node(std::move(node));
  }

  Model& model_;
  Graph& graph_;
  PassContext& context_;
  std::vector<Cache> caches_;
  std::map<NodeId, int> attentions_;  // with the number of caches that each reads
  ValueId lengths_ = kAbsent;
};

}  // namespace

ModelEdits decoder_edits(int64_t head_size, bool halves, bool for_gpu) {
  return {.name = fmt::format("decoder, heads of {}, halves {}", head_size, halves),
          .as_read =
              [=](Model& model) {
                const DecoderPorts ports(model.inputs, model.outputs, head_size);
                keep_last_logits(model, ports.logits);
                prepare_group_query_attention(model, ports, halves);
                if (for_gpu) bypass_mask(model, ports);
              },
          .as_lowered =
              [=](Model& model, PassContext& context) {
                BufferMaker(model, context, DecoderPorts(model.inputs, model.outputs, head_size))
                    .run(halves);
              }};
}

}  // namespace sard
