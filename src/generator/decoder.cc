#include "generator/decoder.h"

#include <algorithm>
#include <numeric>

#include "base/run_limits.h"
#include "generator/decoder_edits.h"
#include "tensor/convert.h"

namespace sard {
namespace {

// A longer prompt is read in pieces, which bounds the memory between the layers.
constexpr int64_t kMostChunkTokens = 512;
constexpr int64_t kCapacityStep = 256;

using enum DecoderPorts::Cache::Kind;

// Calls visit(left's, right's, size) for the runs of bytes that hold a slot's first tokens.
template <class Visit>
void pair_up(DecoderPorts::Cache::Kind kind, int64_t tokens, Tensor left, int64_t left_slot,
             Tensor right, int64_t right_slot, const Visit& visit) {
  const int64_t runs = kind == kState ? 1 : left.dim(1);
  const auto stride = [&](const Tensor& cache) {
    return product(cache.shape().from(kind == kState ? 1 : 2)) * element_size(cache.type());
  };
  const int64_t size =
      kind == kState ? stride(left) : tokens * left.dim(3) * element_size(left.type());
  for (int64_t run = 0; run < runs && tokens > 0; ++run) {
    visit(left.bytes() + (left_slot * runs + run) * stride(left),
          right.bytes() + (right_slot * runs + run) * stride(right), size);
  }
}

void copy_bytes(const std::byte* from, std::byte* to, int64_t size) { std::copy_n(from, size, to); }

SessionOptions with_edits(SessionOptions options, int64_t head_size) {
  options.edits = decoder_edits(head_size,
                                options.precision_or_default() == Precision::kFast &&
                                    options.optimization == OptimizationLevel::kAll,
                                options.device.has_value());
  return options;
}

}  // namespace

Decoder::Decoder(const ModelFolder& folder, const SessionOptions& options)
    : session_(folder.decoder, with_edits(options, folder.head_size)),
      ports_(session_.inputs(), session_.outputs(), folder.head_size),
      device_(options.device) {
  for (size_t index = 0; index < ports_.caches.size(); ++index)
    buffers_.push_back(new_cache(index, 0, 0));
}

CacheBuffer Decoder::new_cache(size_t index, int64_t slots, int64_t length) const {
  const DecoderPorts::Cache& cache = ports_.caches[index];
  Shape shape = cache.shape;
  shape[0] = slots;
  if (cache.kind != kState) shape[2] = length;
  const bool is_on_gpu = cache.kind == kBuffer && session_.device().takes_device_input(cache.past);
  return {session_.inputs()[cache.past].info.type.element, shape,
          is_on_gpu ? device_ : std::nullopt};
}

// One buffer at a time, so that only one exists twice.
void Decoder::resize_buffers(int64_t slots, int64_t capacity) {
  capacity = std::max({capacity, capacity_, expected_length_});
  const bool has_tokens =
      std::ranges::any_of(slots_, [](const Slot& slot) { return !slot.tokens.empty(); });
  for (size_t index = 0; index < buffers_.size(); ++index) {
    CacheBuffer& buffer = buffers_[index];
    const DecoderPorts::Cache::Kind kind = ports_.caches[index].kind;
    if (kind == kCopied ||
        (buffer.shape()[0] >= slots && (kind == kState || buffer.shape()[2] >= capacity)))
      continue;
    CacheBuffer larger = new_cache(index, slots, capacity);
    if (has_tokens) {
      const auto [from, to] = std::pair(buffer.fetch(), larger.fetch());
      for (int64_t slot = 0; slot < slots; ++slot)
        pair_up(kind, std::ssize(tokens(slot)), from, slot, to, slot, copy_bytes);
      larger.store(to);
    }
    buffer = std::move(larger);
  }
  capacity_ = capacity;
}

void Decoder::set_slot_count(int64_t count) { slots_.resize(count); }

void Decoder::expect_length(int64_t length) {
  if (device_) expected_length_ = round_up(length + 1, kCapacityStep);
}

void Decoder::swap_slots(int64_t left, int64_t right) {
  const auto length = static_cast<int64_t>(std::max(tokens(left).size(), tokens(right).size()));
  for (size_t index = 0; left != right && index < buffers_.size(); ++index) {
    if (ports_.caches[index].kind == kCopied) continue;
    const Tensor buffer = buffers_[index].fetch();
    pair_up(ports_.caches[index].kind, length, buffer, left, buffer, right,
            [](std::byte* one, std::byte* other, int64_t size) {
              std::swap_ranges(one, one + size, other);
            });
    buffers_[index].store(buffer);
  }
  std::swap(slots_[left], slots_[right]);
}

void Decoder::truncate(int64_t slot, int64_t length) {
  Slot& own = slots_[slot];
  if (length >= std::ssize(own.tokens)) return;
  if (ports_.has(kState)) length = 0;
  std::vector<Tensor> shorter(own.copies.size());
  for (size_t index = 0; index < shorter.size(); ++index) {
    if (ports_.caches[index].kind != kCopied) continue;
    shorter[index] = new_cache(index, 1, length).fetch();
    pair_up(kCopied, length, own.copies[index], 0, shorter[index], 0, copy_bytes);
  }
  own.copies = std::move(shorter);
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
    if (error.code() != ErrorCode::kFailed || slots_[slot].tokens.empty()) throw;
  }
  truncate(slot, 0);
  resize_buffers(slot_count(), round_up(std::ssize(whole) + 1, kCapacityStep));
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
  for (int64_t slot = 0; slot < count; ++slot) {
    const int64_t length = std::ssize(slots_[slot].tokens);
    if (length >= capacity_)
      resize_buffers(slot_count(), round_up(length + 1 + length / 4, kCapacityStep));
  }
  if (!ports_.takes_batches()) {
    for (int64_t slot = 0; slot < count; ++slot)
      logits.push_back(run(slot, 1, {&tokens[slot], 1}, true));
    return logits;
  }
  const Tensor all = run(0, count, tokens, true);
  for (int64_t slot = 0, width = all.size() / count; slot < count; ++slot)
    logits.push_back(all.part(slot * width, {width}));
  return logits;
}

void Decoder::add_token_inputs(std::span<const Slot> slots, std::span<const int64_t> tokens,
                               std::vector<Value>& inputs) const {
  const int64_t count = std::ssize(slots);
  const int64_t fresh = std::ssize(tokens) / count;
  std::vector<int64_t> pasts;
  for (const Slot& slot : slots) pasts.push_back(std::ssize(slot.tokens));
  const int64_t longest = std::ranges::max(pasts);
  // GroupQueryAttention has shorter sequences at the mask's start. All else expects the new tokens
  // at its end.
  const bool pads_start = ports_.past_lengths || ports_.has(kState);
  // Multimodal decoders have a position in time, height and width, which are the same for text.
  const auto& declared = session_.inputs()[ports_.positions.value_or(ports_.tokens)].info.shape;
  const int64_t planes = declared && declared->rank() == 3 ? 3 : 1;
  Tensor mask = Tensor::zeros(DType::kInt64, {count, longest + fresh});
  Tensor positions(DType::kInt64, planes > 1 ? Shape{planes, count, fresh} : Shape{count, fresh});
  for (int64_t slot = 0; slot < count; ++slot) {
    const int64_t past = pasts[slot];
    std::fill_n(mask.data<int64_t>() + slot * mask.dim(1) + (pads_start ? longest - past : 0),
                past + fresh, 1);
    for (int64_t plane = 0; plane < planes; ++plane) {
      int64_t* row = positions.data<int64_t>() + (plane * count + slot) * fresh;
      std::iota(row, row + fresh, past);
    }
  }
  const auto give = [&](std::optional<size_t> input, const Tensor& tensor) {
    if (input) inputs[*input] = converted(tensor, session_.inputs()[*input].info.type.element);
  };
  give(ports_.tokens, Tensor::of<int64_t>({count, fresh}, tokens));
  give(ports_.mask, mask);
  give(ports_.positions, positions);
  give(ports_.uses_cache, Tensor::scalar(longest > 0).reshaped({1}));
  give(ports_.past_lengths, Tensor::vector<int64_t>(pasts));
  give(ports_.past_length, Tensor::scalar(longest).reshaped({1}));
  for (int64_t& length : pasts) length += fresh - 1;
  give(ports_.last_keys, Tensor::vector<int64_t>(pasts));
  give(ports_.capacity, Tensor::scalar(capacity_));
}

void Decoder::add_cache_inputs(int64_t first_slot, int64_t slots, int64_t fresh,
                               std::vector<Value>& inputs) {
  int64_t longest = 0;
  for (int64_t slot = first_slot; slot < first_slot + slots; ++slot)
    longest = std::max<int64_t>(longest, std::ssize(tokens(slot)));
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const DecoderPorts::Cache& cache = ports_.caches[index];
    if (cache.kind == kCopied) {
      inputs[cache.past] =
          longest == 0 ? new_cache(index, 1, 0).fetch() : slots_[first_slot].copies[index];
      continue;
    }
    const Shape& shape = buffers_[index].shape();
    Value& own = inputs[cache.past] = buffers_[index].slots(first_slot, slots);
    if (cache.kind == kState && longest == 0)
      std::fill_n(own.tensor().bytes(), own.tensor().byte_size(), std::byte{0});
    for (const auto& [input, length] :
         {std::pair(cache.past_shape, longest), std::pair(cache.present_shape, longest + fresh)}) {
      if (input)
        inputs[*input] =
            Tensor::borrow(DType::kFloat32, {slots, shape[1], length, shape[3]}, nullptr);
    }
  }
}

Tensor Decoder::run(int64_t first_slot, int64_t slots, std::span<const int64_t> tokens,
                    bool wants_logits) {
  const std::span<Slot> own = std::span(slots_).subspan(first_slot, slots);
  const int64_t fresh = std::ssize(tokens) / slots;
  std::vector<Value> values(session_.inputs().size());
  add_token_inputs(own, tokens, values);
  add_cache_inputs(first_slot, slots, fresh, values);
  std::vector<BoundOutput> outputs;
  for (const DecoderPorts::Cache& cache : ports_.caches) {
    BoundOutput& output = outputs.emplace_back(BoundOutput{cache.present});
    output.on_device = !values[cache.past].is_tensor();
    if (cache.kind != kCopied && !output.on_device) output.memory = &values[cache.past].tensor();
  }
  if (wants_logits) outputs.push_back({ports_.logits});
  std::vector<BoundInput> inputs(values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    if (!session_.inputs()[index].default_value || values[index].is_tensor())
      inputs[index].value = &values[index];
  }
  std::vector<Value> results(ports_.caches.size() + 1);
  try {
    session_.run({inputs, outputs},
                 [&](size_t position, Value& result) { results[position] = std::move(result); });
  } catch (...) {
    // Some states may have moved on.
    for (int64_t slot = 0; slot < slots && ports_.has(kState); ++slot) own[slot].tokens.clear();
    throw;
  }
  const Value& logits = results.back();
  SARD_REQUIRE(!wants_logits || (logits.tensor().rank() == 3 && logits.tensor().dim(0) == slots &&
                                 logits.tensor().size() > 0),
               ErrorCode::kInvalidArgument,
               "the model is no decoder: its logits are not [batch, tokens, vocabulary]");
  for (size_t index = 0; index < ports_.caches.size(); ++index) {
    if (outputs[index].on_device)
      CacheBuffer::take_present(values[ports_.caches[index].past], results[index]);
  }
  std::vector<Tensor> copies(ports_.has(kCopied) ? ports_.caches.size() : 0);
  for (size_t index = 0; index < copies.size(); ++index) {
    if (ports_.caches[index].kind != kCopied) continue;
    const Tensor& past = values[ports_.caches[index].past].tensor();
    const Shape grown = {1, past.dim(1), past.dim(2) + fresh, past.dim(3)};
    SARD_REQUIRE(results[index].is_tensor() && results[index].tensor().type() == past.type() &&
                     results[index].tensor().shape() == grown,
                 ErrorCode::kUnsupported, "the cache '{}' should have grown to {}, but is {}",
                 session_.outputs()[outputs[index].index].name, grown, to_string(results[index]));
    copies[index] = results[index].tensor();
  }
  for (int64_t slot = 0; slot < slots; ++slot) {
    const auto added = tokens.subspan(slot * fresh, fresh);
    own[slot].tokens.insert(own[slot].tokens.end(), added.begin(), added.end());
  }
  own[0].copies = std::move(copies);
  return wants_logits ? logits.tensor() : Tensor();
}

}  // namespace sard
