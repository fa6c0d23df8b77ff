#include "generator/decoder.h"

#include <algorithm>
#include <numeric>

#include "base/run_limits.h"
#include "tensor/convert.h"

namespace sard {
namespace {

// A longer prompt is read in pieces, which bounds the memory between the layers.
constexpr int64_t kMostChunkTokens = 512;
constexpr int64_t kCapacityStep = 256;

int64_t row_bytes(const Tensor& cache) { return cache.dim(3) * element_size(cache.type()); }

std::byte* head_of(Tensor& cache, int64_t slot, int64_t head) {
  return cache.bytes() + (slot * cache.dim(1) + head) * cache.dim(2) * row_bytes(cache);
}

void copy_tokens(Tensor from, Tensor& to, int64_t slot, int64_t count) {
  for (int64_t head = 0; head < to.dim(1); ++head)
    std::copy_n(head_of(from, slot, head), count * row_bytes(to), head_of(to, slot, head));
}

}  // namespace

Decoder::Decoder(const ModelFolder& folder, SessionOptions options) {
  const bool halves = options.precision_or_default() == Precision::kFast &&
                      options.optimization == OptimizationLevel::kAll;
  options.edit = [&](Model& model) {
    ports_ = DecoderPorts(model, folder.head_size);
    keep_last_logits(model, ports_);
    if (halves && ports_.has_buffers) halve_caches(model, ports_);
  };
  session_ = std::make_unique<Session>(folder.decoder, options);
  for (size_t index = 0; ports_.has_buffers && index < ports_.caches.size(); ++index)
    buffers_.push_back(new_cache(index, 0, 0));
}

Tensor Decoder::new_cache(size_t index, int64_t slots, int64_t length) const {
  const DecoderPorts::Cache& cache = ports_.caches[index];
  return {session_->inputs()[cache.past].info.type.element,
          {slots, cache.heads, length, cache.depth}};
}

// One buffer at a time, so that only one exists twice.
void Decoder::resize_buffers(int64_t slots, int64_t capacity) {
  for (size_t index = 0; index < buffers_.size(); ++index) {
    Tensor& buffer = buffers_[index];
    if (buffer.dim(0) >= slots && buffer.dim(2) >= capacity) continue;
    Tensor larger = new_cache(index, slots, std::max(capacity, buffer.dim(2)));
    for (int64_t slot = 0; slot < slots; ++slot) {
      if (!slots_[slot].tokens.empty())
        copy_tokens(buffer, larger, slot, std::ssize(slots_[slot].tokens));
    }
    buffer = std::move(larger);
  }
}

void Decoder::set_slot_count(int64_t count) { slots_.resize(count); }

void Decoder::swap_slots(int64_t left, int64_t right) {
  const auto length = static_cast<int64_t>(std::max(tokens(left).size(), tokens(right).size()));
  for (Tensor& buffer : buffers_) {
    for (int64_t head = 0; left != right && head < buffer.dim(1); ++head) {
      std::byte* first = head_of(buffer, left, head);
      std::swap_ranges(first, first + length * row_bytes(buffer), head_of(buffer, right, head));
    }
  }
  std::swap(slots_[left], slots_[right]);
}

void Decoder::truncate(int64_t slot, int64_t length) {
  Slot& own = slots_[slot];
  if (length >= std::ssize(own.tokens)) return;
  std::vector<Value> shorter;
  for (const Value& cache : own.caches) {
    Tensor part = new_cache(shorter.size(), 1, length);
    copy_tokens(cache.tensor(), part, 0, length);
    shorter.emplace_back(std::move(part));
  }
  own.caches = std::move(shorter);
  own.tokens.resize(length);
}

// Some exports build a mask that fits several tokens only where there is no past. They fail on the
// first try, and from then on read each prompt whole.
Tensor Decoder::read(int64_t slot, std::span<const int64_t> tokens) {
  std::vector<int64_t> whole = slots_[slot].tokens;
  whole.insert(whole.end(), tokens.begin(), tokens.end());
  try {
    if (takes_chunks_) return read_chunks(slot, tokens);
  } catch (const RunStopped&) {
    throw;
  } catch (const Error& error) {
    if (ports_.has_buffers || error.code() != ErrorCode::kFailed || slots_[slot].tokens.empty())
      throw;
  }
  truncate(slot, 0);
  Tensor logits = run(slot, 1, whole, true);
  takes_chunks_ = false;
  return logits;
}

Tensor Decoder::read_chunks(int64_t slot, std::span<const int64_t> tokens) {
  const int64_t length = std::ssize(slots_[slot].tokens) + std::ssize(tokens);
  resize_buffers(slot_count(), round_up(length + 1, kCapacityStep));
  for (int64_t chunks = ceil_div(std::ssize(tokens), kMostChunkTokens); chunks > 1; --chunks) {
    const size_t size = tokens.size() / chunks;
    run(slot, 1, tokens.first(size), false);
    tokens = tokens.subspan(size);
  }
  return run(slot, 1, tokens, true);
}

std::vector<Tensor> Decoder::step(std::span<const int64_t> tokens) {
  const int64_t count = std::ssize(tokens);
  std::vector<Tensor> logits;
  if (!ports_.has_buffers) {
    for (int64_t slot = 0; slot < count; ++slot)
      logits.push_back(run(slot, 1, {&tokens[slot], 1}, true));
    return logits;
  }
  for (int64_t slot = 0; slot < count; ++slot) {
    const int64_t length = std::ssize(slots_[slot].tokens);
    if (length >= buffers_.back().dim(2))
      resize_buffers(slot_count(), round_up(length + 1 + length / 4, kCapacityStep));
  }
  const Tensor all = run(0, count, tokens, true);
  for (int64_t slot = 0, width = all.size() / count; slot < count; ++slot)
    logits.push_back(all.part(slot * width, {width}));
  return logits;
}

// Shorter sequences are padded at their ends.
void Decoder::add_token_inputs(std::span<const Slot> slots, std::span<const int64_t> tokens,
                               std::vector<Value>& inputs) const {
  const int64_t count = std::ssize(slots);
  const int64_t fresh = std::ssize(tokens) / count;
  int64_t longest = 0;
  for (const Slot& slot : slots) longest = std::max(longest, std::ssize(slot.tokens));
  Tensor mask = Tensor::zeros(DType::kInt64, {count, longest + fresh});
  Tensor positions(DType::kInt64, {count, fresh});
  for (int64_t slot = 0; slot < count; ++slot) {
    const int64_t past = std::ssize(slots[slot].tokens);
    std::fill_n(mask.data<int64_t>() + slot * mask.dim(1), past + fresh, 1);
    int64_t* row = positions.data<int64_t>() + slot * fresh;
    std::iota(row, row + fresh, past);
  }
  const auto give = [&](std::optional<size_t> input, const Tensor& tensor) {
    if (input) inputs[*input] = converted(tensor, session_->inputs()[*input].info.type.element);
  };
  give(ports_.tokens, Tensor::of<int64_t>({count, fresh}, tokens));
  give(ports_.mask, mask);
  give(ports_.positions, positions);
  give(ports_.uses_cache, Tensor::scalar(longest > 0).reshaped({1}));
}

Tensor Decoder::run(int64_t first_slot, int64_t slots, std::span<const int64_t> tokens,
                    bool wants_logits) {
  const std::span<Slot> own = std::span(slots_).subspan(first_slot, slots);
  std::vector<Value> values(session_->inputs().size());
  add_token_inputs(own, tokens, values);
  std::vector<BoundOutput> outputs;
  for (const DecoderPorts::Cache& cache : ports_.caches) {
    const size_t index = outputs.size();
    Value& past = values[cache.past];
    if (ports_.has_buffers) {
      Shape shape = buffers_[index].shape();
      shape[0] = slots;
      past = buffers_[index].part(first_slot * product(shape.from(1)), shape);
    } else {
      past = own[0].caches.empty() ? Value(new_cache(index, 1, 0)) : own[0].caches[index];
    }
    outputs.push_back({cache.present, ports_.has_buffers ? &past.tensor() : nullptr});
  }
  if (wants_logits) outputs.push_back({ports_.logits});
  std::vector<BoundInput> inputs(values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    if (!session_->inputs()[index].default_value || values[index].is_tensor())
      inputs[index].value = &values[index];
  }
  std::vector<Value> results(ports_.caches.size() + 1);
  session_->run({inputs, outputs},
                [&](size_t position, Value& result) { results[position] = std::move(result); });
  const Value logits = std::move(results.back());
  results.pop_back();
  const int64_t fresh = std::ssize(tokens) / slots;
  SARD_REQUIRE(!wants_logits || (logits.tensor().rank() == 3 && logits.tensor().dim(0) == slots &&
                                 logits.tensor().size() > 0),
               ErrorCode::kInvalidArgument,
               "the model is no decoder: its logits are not [batch, tokens, vocabulary]");
  for (size_t index = 0; !ports_.has_buffers && index < results.size(); ++index) {
    const Tensor& past = values[ports_.caches[index].past].tensor();
    const Shape grown = {1, past.dim(1), past.dim(2) + fresh, past.dim(3)};
    SARD_REQUIRE(results[index].is_tensor() && results[index].tensor().type() == past.type() &&
                     results[index].tensor().shape() == grown,
                 ErrorCode::kUnsupported, "the cache '{}' should have grown to {}, but is {}",
                 session_->outputs()[outputs[index].index].name, grown, to_string(results[index]));
  }
  for (int64_t slot = 0; slot < slots; ++slot) {
    const auto added = tokens.subspan(slot * fresh, fresh);
    own[slot].tokens.insert(own[slot].tokens.end(), added.begin(), added.end());
  }
  if (!ports_.has_buffers) own[0].caches = std::move(results);
  return wants_logits ? logits.tensor() : Tensor();
}

}  // namespace sard
