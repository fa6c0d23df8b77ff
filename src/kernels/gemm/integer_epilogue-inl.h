// The epilogue of integer products: from sums to the elements of the output.
#if defined(SARD_KERNELS_GEMM_INTEGER_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_INTEGER_EPILOGUE_INL_H
#undef SARD_KERNELS_GEMM_INTEGER_EPILOGUE_INL_H
#else
#define SARD_KERNELS_GEMM_INTEGER_EPILOGUE_INL_H
#endif

#include "kernels/elementwise/integer_codes-inl.h"
#include "kernels/gemm/integer_gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

enum class OutputForm : uint8_t { kSums, kFloats, kBytes, kAddedBytes };

// Writes up to kPanelWidth columns of an output. The bias and the activation are left to the
// caller. Loops should use a copy of their own, which the stores cannot be taken to change.
class PanelWriter {
 public:
  using Kind = IntegerOutput::Kind;

  HWY_INLINE PanelWriter(const IntegerOutput& output, int64_t column, int64_t count)
      : output_(output),
        column_(column),
        stride_(output.row_stride),
        data_(output.data),
        addend_(output.kind == Kind::kBytes ? static_cast<const void*>(output.byte_addend)
                                            : output.addend),
        row_scales_(output.row_scales),
        count_(std::min(count, kPanelWidth)),
        codes_(output.coding),
        sum_codes_(output.sum_coding),
        adder_(output.coding, output.addend_coding, output.sum_coding) {
    for (int64_t lane = 0; output.kind != Kind::kSums && lane < kPanelWidth; lane += kLanes) {
      const auto load = [&](const float* values) HWY_ATTR {
        return values != nullptr ? load_available(kFloats, values + column + lane, count - lane)
                                 : splat(0);
      };
      FloatVector scales = hn::Mul(splat(output.scale), load(output.scales));
      FloatVector shifts = load(output.shifts);
      if (output.kind == Kind::kBytes) {
        scales = hn::Div(scales, splat(output.coding.scale));
        if (output.shifts != nullptr) shifts = hn::Div(shifts, splat(output.coding.scale));
      }
      scales_[lane / kLanes] = scales;
      shifts_[lane / kLanes] = shifts;
    }
  }

  HWY_INLINE IntVector bias(int64_t lane) const {
    if (output_.bias == nullptr) return hn::Zero(kInts);
    return load_available(kInts, output_.bias + column_ + lane, count_ - lane);
  }

  // Calls body.operator()<form>().
  template <class Body>
  HWY_INLINE void with_form(const Body& body) const {
    if (output_.kind == Kind::kSums) return body.template operator()<OutputForm::kSums>();
    if (output_.kind == Kind::kFloats) return body.template operator()<OutputForm::kFloats>();
    if (addend_ == nullptr) return body.template operator()<OutputForm::kBytes>();
    body.template operator()<OutputForm::kAddedBytes>();
  }

  // Whether the panel is whole, and the rows have no scales of their own.
  HWY_INLINE bool is_plain() const { return count_ == kPanelWidth && row_scales_ == nullptr; }

  // Asks for the memory that a row will touch.
  template <OutputForm kForm>
  HWY_INLINE void prefetch_row(int64_t row) const {
    constexpr int64_t kWidth = kForm >= OutputForm::kBytes ? 1 : 4;
    const int64_t offset = (row * stride_ + column_) * kWidth;
    SARD_UNROLL
    for (int64_t at = 0; at < kPanelWidth * kWidth; at += kBufferAlignment) {
      __builtin_prefetch(static_cast<const char*>(data_) + offset + at);
      if (kForm != OutputForm::kBytes && addend_ != nullptr)
        __builtin_prefetch(static_cast<const char*>(addend_) + offset + at);
    }
  }

  // sum_at(lane) gives the vector of sums that begins at that column. Bytes without scales for
  // their rows may say how many vectors they have.
  template <OutputForm kForm, bool kPlain, int kVectors = 0, class Sums>
  HWY_INLINE void write_row(int64_t row, const Sums& sum_at) const {
    using Count = std::conditional_t<!kPlain && (kVectors > 0), MaskedCount, int64_t>;
    const Count count = {kPlain ? kPanelWidth : count_};
    const int64_t offset = row * stride_ + column_;
    const auto value_at = [&](int64_t lane) HWY_ATTR {
      if (kVectors > 0 && lane >= kVectors * kLanes) return splat(0);
      const FloatVector sum = hn::ConvertTo(kFloats, sum_at(lane));
      const FloatVector scale = scales_[lane / kLanes];
      const FloatVector shift = shifts_[lane / kLanes];
      if (kPlain || kVectors > 0 || row_scales_ == nullptr) return hn::MulAdd(sum, scale, shift);
      return hn::MulAdd(hn::Mul(sum, scale), splat(row_scales_[row]), shift);
    };
    if constexpr (kForm == OutputForm::kBytes) {
      codes_.store(static_cast<uint8_t*>(data_) + offset, count, value_at);
    } else if constexpr (kForm == OutputForm::kAddedBytes) {
      const uint8_t* addend = static_cast<const uint8_t*>(addend_) + offset;
      sum_codes_.store(static_cast<uint8_t*>(data_) + offset, count, [&](int64_t lane) HWY_ATTR {
        if (kVectors > 0 && lane >= kVectors * kLanes) return splat(0);
        return adder_(codes_.rounded(value_at(lane)), addend + lane, count - lane);
      });
    } else {
      SARD_UNROLL
      for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
        if constexpr (kForm == OutputForm::kSums) {
          store_available(sum_at(lane), kInts, static_cast<int32_t*>(data_) + offset + lane,
                          count - lane);
        } else {
          FloatVector value = value_at(lane);
          if (const auto* addend = static_cast<const float*>(addend_))
            value = hn::Add(value, load_available(kFloats, addend + offset + lane, count - lane));
          store_available(value, kFloats, static_cast<float*>(data_) + offset + lane, count - lane);
        }
      }
    }
  }

  // Does all that for sums that lie in rows of kPanelWidth, and prefetches as many rows more.
  HWY_INLINE void write(const int32_t* sums, int64_t first_row, int64_t rows) const {
    with_form([&]<OutputForm kForm>() HWY_ATTR {
      is_plain() ? write_rows<kForm, true>(sums, first_row, rows)
                 : write_rows<kForm, false>(sums, first_row, rows);
    });
  }

 private:
  template <OutputForm kForm, bool kPlain>
  HWY_NOINLINE HWY_FLATTEN void write_rows(const int32_t* sums, int64_t first_row,
                                           int64_t rows) const {
    const PanelWriter self = *this;
    for (int64_t row = first_row; row < first_row + rows; ++row, sums += kPanelWidth) {
      self.prefetch_row<kForm>(row + rows);
      self.write_row<kForm, kPlain>(
          row, [=](int64_t lane) HWY_ATTR { return hn::Load(kInts, sums + lane); });
    }
  }

  const IntegerOutput& output_;
  int64_t column_;
  int64_t stride_;
  void* data_;
  const void* addend_;
  const float* row_scales_;
  int64_t count_;
  CodeWriter codes_;
  CodeWriter sum_codes_;
  LevelAdder adder_;
  FloatVector scales_[kTileVectors] = {};
  FloatVector shifts_[kTileVectors] = {};
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
