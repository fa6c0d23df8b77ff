// A library of custom operators on ONNX Runtime's own interface.
#include <onnxruntime_cxx_api.h>

namespace {

struct ShoutKernel {
  explicit ShoutKernel(const OrtKernelInfo* info)
      : ending(Ort::ConstKernelInfo(info).GetAttribute<std::string>("ending")) {}

  void Compute(OrtKernelContext* own) const {
    const Ort::KernelContext context(own);
    const Ort::ConstValue input = context.GetInput(0);
    Ort::UnownedValue output = context.GetOutput(0, input.GetTensorTypeAndShapeInfo().GetShape());
    for (size_t at = 0; at < input.GetTensorTypeAndShapeInfo().GetElementCount(); ++at) {
      const std::string text = input.GetStringTensorElement(at);
      if (text.empty()) throw Ort::Exception("there is nothing to shout", ORT_FAIL);
      output.FillStringTensorElement((text + ending).c_str(), at);
    }
  }

  std::string ending;
};

template <class T>
struct TwiceKernel {
  explicit TwiceKernel(const OrtKernelInfo* /*info*/) {}

  void Compute(OrtKernelContext* own) const {
    const Ort::KernelContext context(own);
    const auto info = context.GetInput(0).GetTensorTypeAndShapeInfo();
    T* output = context.GetOutput(0, info.GetShape()).GetTensorMutableData<T>();
    for (size_t at = 0; at < info.GetElementCount(); ++at)
      output[at] = 2 * context.GetInput(0).GetTensorData<T>()[at];
  }
};

template <class Kernel, ONNXTensorElementDataType kType>
struct Unary : Ort::CustomOpBase<Unary<Kernel, kType>, Kernel> {
  explicit Unary(const char* own_name) : name(own_name) {}

  void* CreateKernel(const OrtApi& /*api*/, const OrtKernelInfo* info) const {
    return new Kernel(info);
  }
  const char* GetName() const { return name; }
  size_t GetInputTypeCount() const { return 1; }
  size_t GetOutputTypeCount() const { return 1; }
  ONNXTensorElementDataType GetInputType(size_t /*index*/) const { return kType; }
  ONNXTensorElementDataType GetOutputType(size_t /*index*/) const { return kType; }

  const char* name;
};

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  static const Unary<ShoutKernel, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING> shout("Shout");
  static const Unary<TwiceKernel<int32_t>, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32> integers("Twice");
  static const Unary<TwiceKernel<float>, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT> floats("Twice");
  static Ort::CustomOpDomain domain = [] {
    Ort::CustomOpDomain made("survey");
    made.Add(&shout);
    made.Add(&integers);
    made.Add(&floats);
    return made;
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
