#include <algorithm>

#include "ops/common/integer_list.h"
#include "ops/common/strided_copy.h"
#include "ops/indexing/indices.h"
#include "ops/indexing/ordering.h"

namespace sard::ops::top_k_op {

constexpr int64_t kInsertionLimit = 32;  // the largest k whose candidates are kept sorted
constexpr int64_t kScanBlock = 32;

// The best elements of a row so far. The smallest key is the best.
class Candidates {
 public:
  // The entries that a row of this length needs; the storage is twice that.
  static int64_t capacity(int64_t k, int64_t length) {
    return k <= kInsertionLimit ? k : std::min(length, 4 * k);
  }

  Candidates(int64_t k, int64_t capacity, KeyedIndex* storage)
      : k_(k), capacity_(capacity), entries_(storage) {}

  // Null until there are k candidates. Only a smaller key than this one's is worth adding.
  const KeyedIndex* bar() const { return has_bar_ ? &bar_ : nullptr; }

  void add(KeyedIndex entry) {
    if (has_bar_ && entry.key >= bar_.key) return;
    if (k_ > kInsertionLimit) {
      if (size_ == capacity_) keep_best();
      entries_[size_++] = entry;
      return;
    }
    int64_t at = size_ < k_ ? size_++ : k_ - 1;
    for (; at > 0 && entries_[at - 1].key > entry.key; --at) entries_[at] = entries_[at - 1];
    entries_[at] = entry;
    has_bar_ = size_ == k_;
    if (has_bar_) bar_ = entries_[k_ - 1];
  }

  // The best k, and possibly more after them.
  const KeyedIndex* sorted() {
    if (k_ <= kInsertionLimit) return entries_;
    return sort_by_key({entries_, entries_ + size_}, entries_ + capacity_).data();
  }

 private:
  // Leaves the entries in the order of their indices.
  void keep_best() {
    KeyedIndex* spare = entries_ + capacity_;
    std::copy_n(entries_, size_, spare);
    std::nth_element(spare, spare + k_ - 1, spare + size_);
    bar_ = spare[k_ - 1];
    has_bar_ = true;
    const int64_t before = std::exchange(size_, 0);
    for (int64_t at = 0; at < before; ++at) {
      entries_[size_] = entries_[at];
      size_ += bar_ < entries_[at] ? 0 : 1;
    }
  }

  int64_t k_;
  int64_t capacity_;
  KeyedIndex* entries_;
  int64_t size_ = 0;
  KeyedIndex bar_ = {};
  bool has_bar_ = false;
};

// Written for the compiler to vectorize. NaN may beat anything, as far as this test goes.
template <class T>
bool block_may_beat(const T* block, T bar, bool largest) {
  int beaten = 0;
  if (largest) {
    for (int64_t at = 0; at < kScanBlock; ++at) beaten += block[at] <= bar ? 1 : 0;
  } else {
    for (int64_t at = 0; at < kScanBlock; ++at) beaten += block[at] >= bar ? 1 : 0;
  }
  return beaten < kScanBlock;
}

// Where one row's results go. Either pointer may be null.
struct Results {
  std::byte* values;
  int64_t* indices;
  int64_t count;
  int64_t stride;
};

template <class T>
void select_row(const std::byte* elements, int64_t length, bool largest, Candidates candidates,
                const Results& results) {
  const T* row = reinterpret_cast<const T*>(elements);
  const uint64_t flip = largest ? kLargestKey<T> : 0;
  for (int64_t first = 0; first < length; first += kScanBlock) {
    const int64_t last = std::min(length, first + kScanBlock);
    const KeyedIndex* bar = candidates.bar();
    if (bar != nullptr && last - first == kScanBlock &&
        !block_may_beat(row + first, row[bar->index], largest)) {
      continue;
    }
    for (int64_t at = first; at < last; ++at) candidates.add({order_key(row[at]) ^ flip, at});
  }
  const KeyedIndex* best = candidates.sorted();
  T* values = reinterpret_cast<T*>(results.values);
  for (int64_t place = 0; place < results.count; ++place) {
    if (values != nullptr) values[place * results.stride] = row[best[place].index];
    if (results.indices != nullptr) results.indices[place * results.stride] = best[place].index;
  }
}

// The results are sorted even where `sorted` is 0, which leaves their order open.
class TopK final : public Operator {
 public:
  explicit TopK(const NodeInfo& node)
      : axis_(node.attributes.get_int("axis", -1)),
        k_(node.has_input(1) ? Ints() : Ints{node.attributes.get_int("k")}),
        largest_(node.attributes.get_flag("largest", true)),
        select_(
            dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                     uint64_t>(node.input_type(0), []<class T>() { return &select_row<T>; })) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    Dim& length = shape[normalize_axis(axis_, shape.rank())];
    const Dims k =
        context.has_input(1) ? known_dims(context, 1).value_or(Dims{Dim()}) : Dims{k_[0]};
    SARD_REQUIRE(k.rank() == 1, "K must have one element, but has {}", k.rank());
    SARD_REQUIRE(
        !k[0].known() || (k[0].value() >= 0 && (!length.known() || k[0].value() <= length.value())),
        "k is {}, but must be between 0 and the axis's length, {}", k[0], length);
    length = k[0];
    context.set_shape(0, shape);
    context.set_shape(1, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    Plan& plan = context.state<Plan>();
    plan.split = AxisSplit(input.shape(), normalize_axis(axis_, input.rank()));
    plan.k = given_list(context, 1, k_)[0];
    plan.capacity = Candidates::capacity(plan.k, plan.split.length);
    plan.row_bytes = plan.split.inner > 1 ? plan.split.length * element_size(input.type()) : 0;
    const int64_t workers = plan.split.length < input.size() ? context.threads().count() : 1;
    plan.entries = context.reserve<KeyedIndex>(checked_mul(workers, 2, plan.capacity));
    plan.rows = context.reserve<std::byte>(checked_mul(workers, plan.row_bytes));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const int64_t rows = plan.split.outer * plan.split.inner;
    const int64_t grain = rows_per_task(plan.split.length + 16 * plan.capacity);
    context.threads().for_each(ceil_div(rows, grain), [&](int64_t task, int worker) {
      for (int64_t row = task * grain; row < std::min(rows, (task + 1) * grain); ++row) {
        run_row(context, plan, row, worker);
      }
    });
  }

 private:
  struct Plan {
    AxisSplit split;
    int64_t k = 0;
    int64_t capacity = 0;
    int64_t row_bytes = 0;  // of a copy of one row, where rows are not contiguous
    Scratch<KeyedIndex> entries;
    Scratch<std::byte> rows;
  };

  void run_row(const RunContext& context, const Plan& plan, int64_t row, int64_t worker) const {
    const Tensor& input = context.input(0);
    const int64_t width = element_size(input.type());
    const int64_t inner = plan.split.inner;
    const auto start = [&](int64_t length) { return row / inner * length * inner + row % inner; };
    const std::byte* elements = input.bytes() + start(plan.split.length) * width;
    if (inner > 1) {
      std::byte* copy = context.scratch(plan.rows) + worker * plan.row_bytes;
      copy_rows(input.type(), elements, inner, copy, 1, plan.split.length, 1);
      elements = copy;
    }
    KeyedIndex* storage = context.scratch(plan.entries) + worker * 2 * plan.capacity;
    select_(elements, plan.split.length, largest_, Candidates(plan.k, plan.capacity, storage),
            {context.has_output(0) ? context.output(0).bytes() + start(plan.k) * width : nullptr,
             context.has_output(1) ? context.output(1).data<int64_t>() + start(plan.k) : nullptr,
             plan.k, inner});
  }

  int64_t axis_;
  Ints k_;
  bool largest_;
  decltype(&select_row<float>) select_;
};

SARD_OPERATORS({.name = "TopK",
                .signature = "X:T -> Values:T, Indices:int64",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axis:int, k:int",
                .traits = kWidensHalves,
                .create = make<TopK>},
               {.name = "TopK",
                .since = 10,
                .signature = "X:T, K:int64 -> Values:T, Indices:int64",
                .types = {{{"T", kNumberTypes}}},
                .attributes = "axis:int, largest:int, sorted:int",
                .shape_inputs = inputs_at(1),
                .traits = kWidensHalves,
                .create = make<TopK>})

}  // namespace sard::ops::top_k_op
