// MatMul, Gemm, and the fused operator Linear.
#include "ops/fused/fused_epilogue.h"
#include "ops/linear_algebra/gemm_attributes.h"
#include "vulkan/encoding/copies.h"
#include "vulkan/encoding/products.h"

namespace sard::vulkan::matmul_kernel {

// The product of input 0, whose last axis is the depth, with a matrix that is input 1.
class MatrixKernel : public Kernel {
 public:
  explicit MatrixKernel(bool transposed) : transposed_(transposed) {}

  void pack(Packer& packer) final { packed_ = RightSide::packed_matrix(packer, 1, transposed_); }

  double depth(std::span<const Shape> inputs) const override {
    return inputs[0].empty() ? 0 : static_cast<double>(inputs[0].back());
  }

 protected:
  int64_t columns(const Encoder& encoder) const {
    return encoder.input(1).rank() == 1 ? 1 : encoder.input(1).dim(transposed_ ? 0 : 1);
  }

  Product product_into(Encoder& encoder, Span output) const {
    const int64_t depth = encoder.input(1).dim(transposed_ ? 1 : 0);
    return {.rows = output.size / columns(encoder),
            .depth = depth,
            .columns = columns(encoder),
            .left = {encoder.source(0), 0, depth},
            .output = {output, 0, columns(encoder)}};
  }

  void multiply(Encoder& encoder, const Product& product) const {
    if (packed_) return packed_.multiply(encoder, product);
    const Matrices right = transposed_ ? Matrices{encoder.source(1), 0, 1, product.depth}
                                       : Matrices{encoder.source(1), 0, product.columns};
    RightSide(right, product.columns).multiply(encoder, product);
  }

 private:
  bool transposed_;
  RightSide packed_;
};

class MatMul final : public MatrixKernel {
 public:
  MatMul() : MatrixKernel(false) {}

  void encode(Encoder& encoder) const override {
    const Shape& b = encoder.input(1).shape();
    if (b.rank() <= 2) return multiply(encoder, product_into(encoder, encoder.target()));
    Shape a = encoder.input(0).shape();
    const Shape& y = encoder.output().shape();
    const Shape batch = y.slice(0, y.rank() - std::min(a.rank(), 2));
    if (a.rank() == 1) a.insert(0, 1);
    const int64_t rows = a[a.rank() - 2];
    RightSide(batched(encoder, encoder.source(1), b, batch), b.back())
        .multiply(encoder, {.batches = product(batch),
                            .rows = rows,
                            .depth = a.back(),
                            .columns = b.back(),
                            .left = batched(encoder, encoder.source(0), a, batch),
                            .output = {encoder.target(), rows * b.back(), b.back()}});
  }

 private:
  // Matrices that are broadcast along only some axes of the batch are written out.
  static Matrices batched(Encoder& encoder, Span span, const Shape& shape, Shape batch) {
    const Shape matrix = shape.from(shape.rank() - 2);
    const int64_t count = product(shape, 0, shape.rank() - 2);
    if (count == 1) return {span, 0, shape.back()};
    if (count != product(batch)) {
      batch.append(matrix);
      span = expanded(encoder, span, shape, batch);
    }
    return {span, product(matrix), shape.back()};
  }
};

class Gemm final : public MatrixKernel {
 public:
  explicit Gemm(const KernelInfo& node) : Gemm(ops::GemmAttributes(node)) {}
  explicit Gemm(const ops::GemmAttributes& attributes)
      : MatrixKernel(attributes.transposes_b), attributes_(attributes) {}

  void encode(Encoder& encoder) const override {
    const Tensor& y = encoder.output();
    const Span sums = attributes_.adds_c ? encoder.temporary(y.size()) : encoder.target();
    Product product = product_into(encoder, sums);
    product.scale = attributes_.alpha;
    if (attributes_.transposes_a) {
      if (encoder.input(0).rank() != 2) throw Unfit{"the GPU transposes only one matrix"};
      // One column is laid out as one row is.
      if (product.rows > 1) product.left = {product.left.span, 0, 1, product.rows};
    }
    multiply(encoder, product);
    if (!attributes_.adds_c) return;
    Expression expression(encoder);
    const auto c = expression.apply({codes::kAffine, attributes_.beta}, expression.input(2));
    expression.write(expression.apply({codes::kAdd}, expression.operand(sums, y.shape()), c));
  }

 private:
  ops::GemmAttributes attributes_;
};

class Linear final : public MatrixKernel {
 public:
  explicit Linear(const KernelInfo& node)
      : MatrixKernel(ops::product_parameters(node.attributes).transposed),
        activation_(to_function(ops::product_parameters(node.attributes).activation)) {}

  void encode(Encoder& encoder) const override {
    Shape shape = encoder.input(0).shape();
    shape.back() = columns(encoder);
    encode_with_epilogue(encoder, shape, activation_, [&](Span output, const Epilogue& epilogue) {
      Product product = product_into(encoder, output);
      product.epilogue = epilogue;
      multiply(encoder, product);
    });
  }

 private:
  Function activation_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "MatMul", .inputs = 2, .create = make<MatMul>},
          {.name = "Gemm",
           .attributes = "alpha beta transA transB broadcast",
           .inputs = 3,
           .create = make<Gemm>},
          {.name = "Linear", .domain = kFusedDomain, .inputs = 4, .create = make<Linear>}};
}

}  // namespace sard::vulkan::matmul_kernel
