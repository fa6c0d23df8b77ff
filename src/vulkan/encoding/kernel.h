// The interface of GPU kernels. docs/gpu.md walks through adding one.
#pragma once

#include <memory>
#include <string>

#include "ir/graph.h"
#include "vulkan/encoding/encoder.h"

namespace sard::vulkan {

// Gives a kernel's constant inputs their place on the device.
class Packer {
 public:
  Packer(const Graph& graph, const Node& node, const Target& target)
      : graph_(graph), node_(node), target_(target) {}

  // Null unless the input is present and constant.
  const Tensor* constant(size_t index) const { return graph_.constant(node_.input(index)); }
  const Target& target() const { return target_; }

  // Uploads a rearranged constant of `words` words instead of the constant itself. Nodes that name
  // the same layout of the same constant share it, so `arrange` may not be called.
  virtual Span pack(size_t index, const std::string& layout, int64_t words,
                    FunctionRef<void(uint32_t* words)> arrange) = 0;

 protected:
  ~Packer() = default;

 private:
  const Graph& graph_;
  const Node& node_;
  const Target& target_;
};

// One node on the GPU. The CPU's operator still gives the shapes and checks the inputs. A
// constructor that throws Unfit leaves the node on the CPU.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual void pack(Packer& /*packer*/) {}

  // Lists the dispatches for the present shapes. It is not called when every output is empty.
  virtual void encode(Encoder& encoder) const = 0;

  // The multiply-adds for each element of the output, given guesses of the inputs' shapes. Regions
  // grow from the nodes that have some.
  virtual double depth(std::span<const Shape> /*inputs*/) const { return 0; }
};

// For a kernel's constructor. Nothing here outlives it.
struct KernelInfo : NodeInfo {
  const Operator& cpu_operator;
  std::span<const ValueInfo> inputs;
  DType output_type;

  std::string_view name() const { return definition.name; }
};

// A node with any attribute, input or output that its definition does not know stays on the CPU.
struct KernelDef {
  std::string_view name;
  std::string_view domain;
  std::string_view attributes;  // "axis keepdims"
  size_t inputs = 1;
  size_t outputs = 1;
  TypeSet types = DType::kFloat32;  // of the outputs, and of the inputs that the device reads
  uint32_t host_inputs = 0;         // that `encode` reads, besides those that the shape rule does
  // Null if the output is the first input in another shape.
  std::unique_ptr<Kernel> (*create)(const KernelInfo& node) = nullptr;
};

inline constexpr size_t kAnyNumber = SIZE_MAX;

template <class K>
std::unique_ptr<Kernel> make(const KernelInfo& node) {
  if constexpr (std::is_constructible_v<K, const KernelInfo&>) {
    return std::make_unique<K>(node);
  } else {
    return std::make_unique<K>();
  }
}

// Every definition in kernels/. The build generates this function.
std::vector<KernelDef> all_kernels();

}  // namespace sard::vulkan
