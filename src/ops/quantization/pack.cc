// Pack and Unpack.
#include <algorithm>
#include <bit>

#include "ops/common/lines.h"
#include "registry/operator.h"

namespace sard::ops::pack_op {

// Each group of codes is one number in base `radix`, stored in `width` bits.
struct Packing {
  explicit Packing(const Attributes& attributes) : axis(attributes.get_int("axis", -1)) {
    const bool by_bits = attributes.has("bits");
    SARD_REQUIRE(by_bits != attributes.has("radix") && by_bits != attributes.has("group_size"),
                 "either bits, or both radix and group_size, must be given");
    const int64_t bits = attributes.get_int("bits", 1);
    SARD_REQUIRE(bits >= 1 && bits <= 8, "bits must be in [1, 8], not {}", bits);
    radix = attributes.get_int("radix", int64_t{1} << bits);
    group_size = attributes.get_int("group_size", 1);
    SARD_REQUIRE(radix >= 2 && radix <= 256, "radix must be in [2, 256], not {}", radix);
    SARD_REQUIRE(group_size > 0, "group_size must be positive, not {}", group_size);
    int64_t numbers = 1;
    for (int64_t digit = 0; digit < group_size; ++digit) {
      SARD_REQUIRE(numbers <= INT64_MAX / radix, "{} to the power of {} does not fit in int64",
                   radix, group_size);
      numbers *= radix;
    }
    width = static_cast<int>(std::bit_width(static_cast<uint64_t>(numbers - 1)));
  }

  Dim words_for(Dim codes, DType word) const {
    if (!codes.known()) return {};
    return ceil_div(checked_mul(ceil_div(codes.value(), group_size), width), element_bits(word));
  }

  int64_t axis;
  int64_t radix;
  int64_t group_size;
  int width;
};

// Holds a group's number beside the bits that are left of a word.
__extension__ using BitQueue = unsigned __int128;

// In both, a line's codes and its words lie `stride` apart.
template <class Word>
void pack_line(const Packing& packing, const uint8_t* codes, int64_t count, Word* words,
               int64_t stride) {
  constexpr int kWordBits = 8 * sizeof(Word);
  const auto radix = static_cast<uint64_t>(packing.radix);
  BitQueue queue = 0;
  int queued = 0;
  int64_t written = 0;
  for (int64_t first = 0; first < count; first += packing.group_size) {
    uint64_t number = 0;
    for (int64_t index = std::min(count, first + packing.group_size) - 1; index >= first; --index) {
      const uint64_t code = codes[index * stride];
      SARD_REQUIRE(code < radix, "codes must be below {}, but one is {}", radix, code);
      number = number * radix + code;
    }
    queue |= BitQueue{number} << queued;
    for (queued += packing.width; queued >= kWordBits; queued -= kWordBits, queue >>= kWordBits) {
      words[written++ * stride] = static_cast<Word>(queue);
    }
  }
  if (queued > 0) words[written * stride] = static_cast<Word>(queue);
}

template <class Word>
void unpack_line(const Packing packing, const Word* words, uint8_t* codes, int64_t count,
                 int64_t stride) {
  const auto radix = static_cast<uint64_t>(packing.radix);
  BitQueue queue = 0;
  int queued = 0;
  int64_t read = 0;
  for (int64_t first = 0; first < count; first += packing.group_size) {
    for (; queued < packing.width; queued += 8 * sizeof(Word)) {
      queue |= BitQueue{words[read++ * stride]} << queued;
    }
    uint64_t number = static_cast<uint64_t>(queue) & ((uint64_t{1} << packing.width) - 1);
    queue >>= packing.width;
    queued -= packing.width;
    for (int64_t index = first; index < std::min(count, first + packing.group_size); ++index) {
      const uint64_t higher = number < radix ? 0 : number / radix;
      codes[index * stride] = static_cast<uint8_t>(number - higher * radix);
      number = higher;
    }
  }
}

// Calls body(offset of the codes, offset of the words, code count, stride) for each line.
template <class Body>
void for_each_line(const Tensor& codes, const Tensor& words, int64_t axis, Threads threads,
                   const Body& body) {
  const Lines loose = Lines::along(codes.shape(), axis);
  const Lines packed = Lines::along(words.shape(), axis);
  loose.for_each_strip(threads, 1, [&](int64_t matrix, int64_t column, int64_t) {
    body(loose.offset(matrix, column), packed.offset(matrix, column), loose.length, loose.inner);
  });
}

class Pack final : public Operator {
 public:
  explicit Pack(const NodeInfo& node)
      : packing_(node.attributes), word_(node.attributes.get_dtype("output_type", DType::kUint8)) {
    SARD_REQUIRE(word_ == DType::kUint8 || word_ == DType::kUint32,
                 "output_type must be uint8 or uint32, not {}", word_);
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {word_});
    Dims shape = context.shape(0);
    Dim& length = shape[normalize_axis(packing_.axis, shape.rank())];
    length = packing_.words_for(length, word_);
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& codes = context.input(0);
    Tensor& words = context.output(0);
    dispatch<uint8_t, uint32_t>(word_, [&]<class Word>() {
      for_each_line(codes, words, packing_.axis, context.threads(),
                    [&](int64_t code, int64_t word, int64_t count, int64_t stride) {
                      pack_line(packing_, codes.data<uint8_t>() + code, count,
                                words.data<Word>() + word, stride);
                    });
    });
  }

 private:
  Packing packing_;
  DType word_;
};

class Unpack final : public Operator {
 public:
  explicit Unpack(const NodeInfo& node) : packing_(node.attributes) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    Dim& length = shape[normalize_axis(packing_.axis, shape.rank())];
    const Dim words = std::exchange(length, Dim());
    context.set_shape(0, shape);
    const int64_t count = to_integer(context.value(1), "count");
    SARD_REQUIRE(count >= 0, "count must not be negative, but is {}", count);
    const Dim needed = packing_.words_for(count, context.element_type(0));
    SARD_REQUIRE(words.may_be(needed), "{} codes take {} words, but axis {} has {}", count, needed,
                 packing_.axis, words);
    length = count;
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& words = context.input(0);
    Tensor& codes = context.output(0);
    dispatch<uint8_t, uint32_t>(words.type(), [&]<class Word>() {
      for_each_line(codes, words, packing_.axis, context.threads(),
                    [&](int64_t code, int64_t word, int64_t count, int64_t stride) {
                      unpack_line(packing_, words.data<Word>() + word, codes.data<uint8_t>() + code,
                                  count, stride);
                    });
    });
  }

 private:
  Packing packing_;
};

constexpr TypeSet kWordTypes = DType::kUint8 | DType::kUint32;

SARD_OPERATORS({.name = "Pack",
                .since = 29,
                .signature = "X:uint8 -> Y:TStorage",
                .types = {{{"TStorage", kWordTypes}}},
                .attributes = "axis:int, bits:int, group_size:int, output_type:int, radix:int",
                .create = make<Pack>},
               {.name = "Unpack",
                .since = 29,
                .signature = "X:TStorage, count:int64 -> Y:uint8",
                .types = {{{"TStorage", kWordTypes}}},
                .attributes = "axis:int, bits:int, group_size:int, radix:int",
                .shape_inputs = inputs_at(1),
                .create = make<Unpack>})

}  // namespace sard::ops::pack_op
