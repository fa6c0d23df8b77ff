#include "generator_binding.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "device_binding.h"
#include "from_python.h"
#include "interruption.h"

namespace sard::python {

void bind_generator(nb::module_& module) {
  using Tokens = std::vector<int64_t>;
  nb::class_<Generator>(module, "Generator")
      .def("__init__",
           [](Generator* self, nb::handle path, const Options& options) {
             const std::string text = text_from_python(path);
             const Unlocked unlocked;
             new (self) Generator(text, options);
           })
      .def("context_length", &Generator::context_length)
      .def("counters", [](const Generator& self) { return counter_dict(self.counters()); })
      .def(
          "start",
          [](Generator& generator, const std::vector<Tokens>& prompts, int64_t max_new_tokens,
             double repetition_penalty, double temperature, int64_t top_k, double top_p,
             uint64_t seed, std::optional<Tokens> stop_tokens) {
            generator.start_batch(
                prompts, max_new_tokens,
                {temperature, top_k, top_p, repetition_penalty, seed, std::move(stop_tokens)});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
          nb::arg().none())
      .def(
          "next",
          [](Generator& generator, const RunOptions* options) {
            const Unlocked unlocked;
            return generator.next_batch(options != nullptr ? options : &default_run_options());
          },
          nb::arg().none());
}

}  // namespace sard::python
