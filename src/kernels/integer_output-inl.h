// The way out of integer products: from sums to the elements of the output.
#if defined(SARD_KERNELS_INTEGER_OUTPUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_INTEGER_OUTPUT_INL_H
#undef SARD_KERNELS_INTEGER_OUTPUT_INL_H
#else
#define SARD_KERNELS_INTEGER_OUTPUT_INL_H
#endif

#include "kernels/integer_codes-inl.h"
#include "kernels/integer_gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// Writes up to kPanelWidth columns of an output. The bias is left to whoever makes the sums.
class PanelWriter {
 public:
  using Kind = IntegerOutput::Kind;

  HWY_INLINE PanelWriter(const IntegerOutput& output, int64_t column, int64_t count)
      : output_(output),
        column_(column),
        count_(std::min(count, kPanelWidth)),
        codes_(output.coding),
        sum_codes_(output.sum_coding),
        addend_codes_(output.addend_coding),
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

  // Asks for the memory that `write` will touch.
  HWY_INLINE void prefetch(int64_t first_row, int64_t rows) const {
    const int64_t stride = output_.row_stride;
    const auto fetch = [&](const auto* start) HWY_ATTR {
      if (start == nullptr) return;
      start += first_row * stride + column_;
      for (int64_t row = 0; row < rows; ++row, start += stride) {
        SARD_UNROLL
        for (int64_t at = 0; at < kPanelWidth; at += kBufferAlignment / sizeof(*start))
          __builtin_prefetch(start + at);
      }
      asm volatile("");  // Without an effect, GCC drops the whole function.
    };
    if (output_.kind == Kind::kBytes) {
      fetch(output_.byte_addend);
      fetch(static_cast<const uint8_t*>(output_.data));
    } else {
      fetch(output_.addend);
      fetch(static_cast<const float*>(output_.data));
    }
  }

  // `sums` has rows of kPanelWidth.
  HWY_INLINE void write(const int32_t* sums, int64_t first_row, int64_t rows) const {
    const bool is_plain = count_ == kPanelWidth && output_.row_scales == nullptr;
    is_plain ? write_rows<true>(sums, first_row, rows) : write_rows<false>(sums, first_row, rows);
  }

 private:
  template <bool kPlain>
  HWY_NOINLINE HWY_FLATTEN void write_rows(const int32_t* sums, int64_t first_row,
                                           int64_t rows) const {
    // Copies, which stores of bytes cannot be taken to change.
    const PanelWriter self = *this;
    const int64_t count = kPlain ? kPanelWidth : count_;
    const int64_t stride = output_.row_stride;
    const int64_t start = first_row * stride + column_;
    const float* row_scales = kPlain ? nullptr : output_.row_scales;
    void* data = output_.data;
    // Calls body(offset in the output, the row's values by lane).
    const auto for_each_row = [&](const auto& body) HWY_ATTR {
      for (int64_t row = 0; row < rows; ++row, sums += kPanelWidth) {
        body(start + row * stride, [&](int64_t lane) HWY_ATTR {
          const FloatVector sum = hn::ConvertTo(kFloats, hn::Load(kInts, sums + lane));
          const FloatVector scale = self.scales_[lane / kLanes];
          const FloatVector shift = self.shifts_[lane / kLanes];
          if (row_scales == nullptr) return hn::MulAdd(sum, scale, shift);
          return hn::MulAdd(hn::Mul(sum, scale), splat(row_scales[first_row + row]), shift);
        });
      }
    };
    if (output_.kind == Kind::kSums) {
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(sums + row * kPanelWidth, count,
                    static_cast<int32_t*>(data) + start + row * stride);
      }
    } else if (output_.kind == Kind::kFloats) {
      const float* addend = output_.addend;
      for_each_row([&](int64_t offset, const auto& value_at) HWY_ATTR {
        SARD_UNROLL
        for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
          FloatVector value = value_at(lane);
          if (addend != nullptr)
            value = hn::Add(value, load_available(kFloats, addend + offset + lane, count - lane));
          store_available(value, kFloats, static_cast<float*>(data) + offset + lane, count - lane);
        }
      });
      if (output_.activation.kind != Activation::Kind::kIdentity)
        activate_rows(output_.activation, static_cast<float*>(data) + start, rows, count, stride);
    } else if (const uint8_t* addend = output_.byte_addend) {
      for_each_row([&](int64_t offset, const auto& level_at) HWY_ATTR {
        self.sum_codes_.store(
            static_cast<uint8_t*>(data) + offset, count, [&](int64_t lane) HWY_ATTR {
              return self.adder_(self.codes_.rounded(level_at(lane)),
                                 self.addend_codes_.load(addend + offset + lane, count - lane));
            });
      });
    } else {
      for_each_row([&](int64_t offset, const auto& level_at) HWY_ATTR {
        self.codes_.store(static_cast<uint8_t*>(data) + offset, count, level_at);
      });
    }
  }

  const IntegerOutput& output_;
  int64_t column_;
  int64_t count_;
  CodeWriter codes_;
  CodeWriter sum_codes_;
  CodeReader addend_codes_;
  LevelAdder adder_;
  FloatVector scales_[kTileVectors] = {};
  FloatVector shifts_[kTileVectors] = {};
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
