#include <sard/tools.h>

#include "capi/model_info.h"
#include "capi/npy_file.h"
#include "capi/options.h"
#include "capi/status.h"
#include "capi/values.h"
#include "toolbox/cache_report.h"
#include "toolbox/compare.h"
#include "toolbox/declarations.h"
#include "toolbox/image_input.h"
#include "toolbox/input_demands.h"
#include "toolbox/test_data.h"
#include "toolbox/tidy.h"
#include "toolbox/tune.h"
#include "toolbox/view.h"

using namespace sard;
using namespace sard::capi;

struct SardTidyOptions : toolbox::TidyOptions {};
struct SardImageOptions : toolbox::ImageOptions {};

static_assert(static_cast<SardColoring>(toolbox::Colouring::kTime) == SARD_COLOR_BY_TIME);
static_assert(static_cast<SardColoring>(toolbox::Colouring::kPlacement) == SARD_COLOR_BY_PLACEMENT);

namespace {

// The tools read models outside any session, and so need a budget of their own.
SardStatus run_tool(SardValue** result, FunctionRef<Tensor()> tool) {
  return create(result, [&] {
    const auto budget = std::make_shared<MemoryBudget>(available_memory());
    const BudgetScope scope(budget.get());
    return new_handle(tool());
  });
}

SardStatus make_report(SardValue** report, FunctionRef<std::string()> tool) {
  return run_tool(report, [&] { return Tensor::scalar(tool()); });
}

template <class Options>
Options or_default(const Options* options) {
  return options != nullptr ? *options : Options();
}

std::vector<const Value*> unwrap_all(const SardValue* const* inputs, size_t count) {
  std::vector<const Value*> values;
  for (size_t index = 0; index < count; ++index)
    values.push_back(unwrap(required(inputs, "inputs")[index]));
  return values;
}

void add_cut(toolbox::Cut& cut, std::vector<std::string>& ends, const char* name,
             const char* type) {
  required(name, "name");
  if (type != nullptr) cut.types[name] = toolbox::parse_type(name, type);
  ends.emplace_back(name);
}

const char* nonempty(const char* text, std::string_view name) {
  SARD_REQUIRE(*required(text, name) != '\0', ErrorCode::kInvalidArgument,
               "the {} must not be empty", name);
  return text;
}

int64_t image_length(int64_t length) {
  SARD_REQUIRE(length > 0, ErrorCode::kInvalidArgument, "an image cannot have a side of {}",
               length);
  return length;
}

}  // namespace

SardStatus sard_model_check(const char* path, const SardOptions* options, SardValue** report) {
  return make_report(report, [&] {
    return toolbox::check(required_path(path, "path"), or_default(options).session);
  });
}

SardStatus sard_model_compare(const char* first_path, const SardOptions* first_options,
                              const char* second_path, const SardOptions* second_options,
                              const SardValue* const* inputs, size_t input_count, double rtol,
                              double atol, SardValue** report) {
  return make_report(report, [&] {
    SARD_REQUIRE(rtol >= 0 && atol >= 0, ErrorCode::kInvalidArgument,
                 "a tolerance must be 0 or more");
    return toolbox::compare(
        {required_path(first_path, "first_path"), or_default(first_options).session},
        {required_path(second_path, "second_path"), or_default(second_options).session},
        unwrap_all(inputs, input_count), {rtol, atol});
  });
}

SardStatus sard_model_tune(const char* path, const SardOptions* options,
                           const SardValue* const* inputs, size_t input_count, double seconds,
                           void (*announce)(void*, size_t), void* user_data, SardValue** report) {
  return make_report(report, [&] {
    return toolbox::tune(required_path(path, "path"), or_default(options).session,
                         unwrap_all(inputs, input_count), seconds, [&](size_t trial) {
                           if (announce != nullptr) announce(user_data, trial);
                         });
  });
}

SardStatus sard_model_test(const char* folder, const SardOptions* options, double rtol, double atol,
                           SardValue** report) {
  return make_report(report, [&] {
    return toolbox::run_test_data(required_path(folder, "folder"), or_default(options).session,
                                  {rtol, atol});
  });
}

SardStatus sard_tidy_options_create(SardTidyOptions** options) {
  return create(options, [] { return new SardTidyOptions; });
}

void sard_tidy_options_release(SardTidyOptions* options) { delete options; }

SardStatus sard_tidy_options_inline_functions(SardTidyOptions* options) {
  return guarded([&] { required(options, "options")->inlines_functions = true; });
}

SardStatus sard_tidy_options_fold_constants(SardTidyOptions* options) {
  return guarded([&] { required(options, "options")->folds_constants = true; });
}

SardStatus sard_tidy_options_fix_dim(SardTidyOptions* options, const char* dimension,
                                     int64_t size) {
  return guarded([&] {
    SARD_REQUIRE(size >= 0, ErrorCode::kInvalidArgument, "a dimension cannot have the size {}",
                 size);
    required(options, "options")->dims.push_back({nonempty(dimension, "dimension"), size});
  });
}

SardStatus sard_tidy_options_free_dim(SardTidyOptions* options, const char* dimension,
                                      const char* name) {
  return guarded([&] {
    required(options, "options")
        ->dims.push_back({nonempty(dimension, "dimension"), nonempty(name, "name")});
  });
}

SardStatus sard_tidy_options_add_input(SardTidyOptions* options, const char* name,
                                       const char* type) {
  return guarded([&] {
    toolbox::Cut& cut = required(options, "options")->cut;
    add_cut(cut, cut.inputs, name, type);
  });
}

SardStatus sard_tidy_options_add_output(SardTidyOptions* options, const char* name,
                                        const char* type) {
  return guarded([&] {
    toolbox::Cut& cut = required(options, "options")->cut;
    add_cut(cut, cut.outputs, name, type);
  });
}

SardStatus sard_model_tidy(const char* path, const char* output_path,
                           const SardTidyOptions* options, SardValue** report) {
  return make_report(report, [&] {
    return toolbox::tidy(required_path(path, "path"), required_path(output_path, "output_path"),
                         or_default(options));
  });
}

SardStatus sard_model_tidy_in_place(const char* path, const SardTidyOptions* options,
                                    SardValue** report) {
  return make_report(report, [&] {
    return toolbox::tidy(required_path(path, "path"), std::nullopt, or_default(options));
  });
}

SardStatus sard_model_view(const char* path, const char* page_path, const SardOptions* options,
                           SardColoring colouring, const SardValue* const* inputs,
                           size_t input_count, SardValue** report) {
  return make_report(report, [&] {
    SARD_REQUIRE(colouring >= SARD_COLOR_BY_OPERATOR && colouring <= SARD_COLOR_BY_PLACEMENT,
                 ErrorCode::kInvalidArgument, "{} is not a colouring", colouring);
    return toolbox::view(required_path(path, "path"), required_path(page_path, "page_path"),
                         or_default(options).session, static_cast<toolbox::Colouring>(colouring),
                         unwrap_all(inputs, input_count));
  });
}

SardStatus sard_model_input_demands(const char* path, const SardOptions* options,
                                    SardValue** report) {
  return make_report(report, [&] {
    return toolbox::input_demands(required_path(path, "path"), or_default(options).session);
  });
}

SardStatus sard_tensor_parse_npy(const void* bytes, size_t size, SardValue** tensor) {
  return run_tool(tensor, [&] {
    return parse_npy({static_cast<const char*>(required(bytes, "bytes")), size});
  });
}

SardStatus sard_image_options_create(SardImageOptions** options) {
  return create(options, [] { return new SardImageOptions; });
}

void sard_image_options_release(SardImageOptions* options) { delete options; }

SardStatus sard_image_options_set_size(SardImageOptions* options, int64_t height, int64_t width) {
  return guarded([&] {
    required(options, "options");
    std::tie(options->height, options->width) =
        std::pair(image_length(height), image_length(width));
  });
}

SardStatus sard_image_options_set_short_side(SardImageOptions* options, int64_t length) {
  return guarded([&] {
    required(options, "options")->short_side = image_length(length);
    options->stretches = false;
  });
}

SardStatus sard_image_options_stretch(SardImageOptions* options) {
  return guarded([&] {
    required(options, "options")->stretches = true;
    options->short_side = 0;
  });
}

SardStatus sard_image_options_use_bgr(SardImageOptions* options) {
  return guarded([&] { required(options, "options")->is_bgr = true; });
}

SardStatus sard_image_options_normalize(SardImageOptions* options, const float* mean,
                                        const float* deviation) {
  return guarded([&] {
    const size_t count = required(options, "options")->mean.size();
    SARD_REQUIRE(std::ranges::count(std::span(required(deviation, "deviation"), count), 0.0F) == 0,
                 ErrorCode::kInvalidArgument, "a standard deviation must not be 0");
    std::copy_n(required(mean, "mean"), count, options->mean.begin());
    std::copy_n(deviation, count, options->deviation.begin());
  });
}

SardStatus sard_image_read(const char* path, const SardPort* input, const SardImageOptions* options,
                           SardValue** tensor) {
  return run_tool(tensor, [&] {
    return toolbox::read_image(required_path(path, "path"), required(input, "input")->info,
                               or_default(options));
  });
}

SardStatus sard_cache_manage(const SardOptions* options, SardCacheAction action,
                             SardValue** report) {
  return make_report(report, [&] {
    SARD_REQUIRE(action >= SARD_CACHE_LIST && action <= SARD_CACHE_CLEAR,
                 ErrorCode::kInvalidArgument, "{} is not an action on the cache", action);
    return toolbox::manage_cache(options != nullptr ? options->session.cache : cache::Settings(),
                                 static_cast<toolbox::CacheAction>(action));
  });
}
