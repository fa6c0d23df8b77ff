// MaxPool and AveragePool, in either layout.
#include "ops/common/image_layout.h"
#include "ops/common/window.h"
#include "vulkan/encoding/kernel.h"
#include "vulkan/encoding/plane_window.h"

namespace sard::vulkan::pool_kernel {

class Pool final : public Kernel {
 public:
  explicit Pool(const KernelInfo& node)
      : window_(node.attributes),
        channels_last_(!node.definition.domain.empty()),
        kind_(node.name() == "MaxPool"                        ? codes::kWindowMaximum
              : node.attributes.get_flag("count_include_pad") ? codes::kWindowPaddedAverage
                                                              : codes::kWindowAverage) {
    PlaneWindow::require_rank(window_.kernel_shape().rank());
  }

  // With the channels first, each plane is an image of one channel.
  void encode(Encoder& encoder) const override {
    const Shape& given = encoder.input(0).shape();
    const Shape x = channels_last_ ? ops::to_channels_first(given) : given;
    encode_channelwise(encoder,
                       {.kind = kind_,
                        .window = PlaneWindow(window_.resolve(x.from(2), window_.kernel_shape())),
                        .images = channels_last_ ? x[0] : x[0] * x[1],
                        .channels = channels_last_ ? x[1] : 1,
                        .input = encoder.source(0),
                        .output = encoder.target()});
  }

 private:
  ops::WindowAttributes window_;
  bool channels_last_;
  uint32_t kind_;
};

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view name, std::string_view domain) -> KernelDef {
    return {.name = name,
            .domain = domain,
            .attributes =
                "auto_pad ceil_mode dilations kernel_shape pads strides storage_order "
                "count_include_pad",
            .create = make<Pool>};
  };
  return {row("MaxPool", ""), row("MaxPool", "sard"), row("AveragePool", ""),
          row("AveragePool", "sard")};
}

}  // namespace sard::vulkan::pool_kernel
