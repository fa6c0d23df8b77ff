// Each mistake that an operator's author can make gets a message.
#include "custom_op_testing.h"

namespace sard::testing {
namespace {

void load_plugin(const std::string& name) { Options().load_plugin(PLUGIN_FOLDER "/" + name); }

TEST(Mistakes, InLibraries) {
  EXPECT_FAILS(load_plugin("absent.so"), SARD_FILE_ERROR, "No such file");
  EXPECT_FAILS(load_plugin("cmake_install.cmake"), SARD_FILE_ERROR, "cannot load the plug-in");
  EXPECT_FAILS(load_plugin("no_entry_point.so"), SARD_INVALID_ARGUMENT, "SARD_PLUGIN(domain, ops)");
  EXPECT_FAILS(load_plugin("newer_abi.so"), SARD_UNSUPPORTED, "plug-in ABI 2");
}

TEST(Mistakes, InTables) {
  const SardOp row = unary();
  EXPECT_FAILS(Options().register_ops({.domain = "test", .ops = &row, .count = 1}),
               SARD_INVALID_ARGUMENT, "SARD_OP_TABLE");
  EXPECT_FAILS(with({row}, nullptr), SARD_INVALID_ARGUMENT, "`domain`");
  EXPECT_FAILS(with({row}, "sard"), SARD_INVALID_ARGUMENT, "Sard's own");
  const SardOp twice[] = {row, row};
  Options options;
  EXPECT_FAILS(options.register_ops(SARD_OP_TABLE("test", twice)), SARD_INVALID_ARGUMENT,
               "operator 'Op' of domain 'test': it is registered twice");
  EXPECT_FAILS(unary_model().load(options), SARD_UNSUPPORTED, "Op (domain test");
}

TEST(Mistakes, InRows) {
  static constexpr SardType kTypes[] = {SARD_FLOAT};
  const std::pair<void (*)(SardOp&), const char*> cases[] = {
      {[](SardOp& row) { row.name = nullptr; }, "row 0 has no name"},
      {[](SardOp& row) { row.compute = nullptr; }, "no compute function"},
      {[](SardOp& row) { row.inputs = {.count = 1}; }, "input 0 has no type"},
      {[](SardOp& row) { row.outputs = {.count = 1}; }, "output 0 has no type"},
      {[](SardOp& row) { row.outputs = {}; }, "no outputs"},
      {[](SardOp& row) { row.inputs.type = 99; }, "99 is not an element type"},
      {[](SardOp& row) { row.inputs.types = kTypes; }, "both .type and .types"},
      {[](SardOp& row) { row.inputs.count = SIZE_MAX; }, "the limit is"},
      {[](SardOp& row) { row.inputs.optional = 2; }, "cannot be optional"},
      {[](SardOp& row) { row.inputs = {.variadic = 1}; }, "at least 1"},
      {[](SardOp& row) { row.outputs.type = SARD_SAME_AS(1); }, "SARD_SAME_AS(1) must name"},
      {[](SardOp& row) { row.first_opset = 3, row.last_opset = 2; }, "not a range"},
      {[](SardOp& row) { row.destroy = std::free; }, "no create"},
  };
  for (const auto& mistake : cases) {
    SardOp row = unary();
    mistake.first(row);
    EXPECT_FAILS(with({row}), SARD_INVALID_ARGUMENT, mistake.second);
  }
  SardOp row = unary();
  row.flags = 1U << 20;
  EXPECT_FAILS(with({row}), SARD_UNSUPPORTED, "flags");
}

TEST(Mistakes, InNodes) {
  const std::pair<TestNode, const char*> cases[] = {
      {{"Op", {}, {"y"}}, "input 0 ('input0') is required"},
      {{"Op", {"x", "x"}, {"y"}}, "it has 2 inputs, but takes at most 1"},
      {{"Op", {"x"}, {"y", "z"}}, "it has 2 outputs, but gives at most 1"},
      {{"Op", {"n"}, {"y"}}, "input 0 has elements of type int64, but the operator takes float"},
      {{"Op", {"list"}, {"y"}},
       "input 0 is seq(tensor(float)), but a custom operator takes tensors"},
  };
  for (const auto& [node, message] : cases) {
    const TestModel model = {{{"x", SARD_FLOAT}, {"n", SARD_INT64}},
                             {{"SequenceConstruct", {"x"}, {"list"}, {}, ""}, node},
                             {{"y"}}};
    EXPECT_FAILS(model.load(with({unary()})), SARD_INVALID_MODEL,
                 std::string("node 'y' (Op): ") + message);
  }
}

void ask_for(SardKernel* k, const Ints& dims) {
  EXPECT_EQ(sard_output(k, 0, dims.data(), dims.size()), nullptr);
}

// Each makes its mistake and then claims success.
TEST(Mistakes, InCompute) {
  using Mistake = void (*)(SardKernel*);
  const std::pair<Mistake, const char*> cases[] = {
      {[](SardKernel* k) { sard_fail(k, "first %d", 1), sard_fail(k, "second"), copy_input(k); },
       "node 'y' (Op) on (float[2]): first 1"},
      {[](SardKernel* k) { EXPECT_EQ(sard_input(k, 1)->size, 0U); }, "input 1 is out of range"},
      {[](SardKernel* k) { EXPECT_EQ(sard_output(k, 1, nullptr, 0), nullptr); },
       "output 1 is out of range"},
      {[](SardKernel*) {}, "output 0 was never produced"},
      {[](SardKernel* k) { copy_input(k), ask_for(k, {2}); }, "output 0 was produced twice"},
      {[](SardKernel* k) {
         ask_for(k, {0, -2});
       },
       "shape [0, -2]: a dimension is negative"},
      {[](SardKernel* k) {
         ask_for(k, {1LL << 40, 1LL << 40});
       },
       "its size overflows"},
      {[](SardKernel* k) { ask_for(k, Ints(17, 1)); }, "17 axes"},
      {[](SardKernel* k) { sard_output(k, 0, nullptr, 1); }, "`dims` must not be NULL"},
      {[](SardKernel* k) { EXPECT_EQ(sard_scratch(k, SIZE_MAX, 2), nullptr); }, "overflows"},
      {[](SardKernel* k) { EXPECT_EQ(sard_attribute_float(k, "i", 7), 7); },
       "attribute 'i' is of kind int"},
      {[](SardKernel* k) { same_dims(k); }, "belongs in the shape function"},
      {[](SardKernel* k) { sard_set_output_type(k, 0, SARD_BOOL); },
       "belongs in the create function"},
      {[](SardKernel* k) {
         sard_parallel_for(
             k, 9, 0, [](SardKernel*, size_t, size_t, void*) { return 5; }, nullptr);
       },
       "task returned status 5"},
      {[](SardKernel*) { throw std::out_of_range("thrown"); },
       "node 'y' (Op) on (float[2]): thrown"},
  };
  Mistake current = nullptr;
  SardOp row = unary([](SardKernel* k) -> SardStatus {
    const Mistake mistake = *static_cast<Mistake*>(sard_context(k));
    if (mistake == nullptr) return copy_input(k);
    mistake(k);
    return SARD_OK;
  });
  row.context = &current;
  const Session session = unary_model({{"i", int64_t{1}}}).load(with({row}));
  for (const auto& mistake : cases) {
    current = mistake.first;
    EXPECT_FAILS(run_on(session, {1, 2}), SARD_FAILED, mistake.second);
    current = nullptr;
    EXPECT_EQ(run_on(session, {1, 2}), (Floats{1, 2}));
  }
  current = [](SardKernel* k) { ask_for(k, {1LL << 50}); };
  EXPECT_FAILS(run_on(session, {}), SARD_OUT_OF_MEMORY, "node 'y'");
}

TEST(Mistakes, AFailureWithoutAMessage) {
  const SardOp row = unary([](SardKernel*) -> SardStatus { return SARD_FAILED; });
  EXPECT_FAILS(run_on(unary_model().load(with({row})), {}), SARD_FAILED,
               "status 1 without a message");
}

TEST(Mistakes, InCreate) {
  SardOp row = unary();
  row.create = [](SardKernel* k, void**) { return copy_input(k); };
  EXPECT_FAILS(unary_model().load(with({row})), SARD_INVALID_MODEL,
               "sard_output belongs in the compute function");
  row.create = [](SardKernel* k, void**) { return sard_set_output_type(k, 0, SARD_BOOL); };
  EXPECT_FAILS(unary_model().load(with({row})), SARD_INVALID_MODEL, "not SARD_ANY");
}

TEST(Mistakes, InShapeRules) {
  const auto run_with = [](SardStatus (*rule)(SardKernel*)) {
    SardOp row = unary();
    row.shape = rule;
    run_on(unary_model().load(with({row})), {1, 2});
  };
  static constexpr int64_t kDims[] = {3, -3};
  const auto three = [](SardKernel* k) { return sard_set_output_dims(k, 0, kDims, 1); };
  const auto negative = [](SardKernel* k) { return sard_set_output_dims(k, 0, kDims, 2); };
  const auto silent = [](SardKernel*) -> SardStatus { return SARD_OK; };
  EXPECT_FAILS(run_with(three), SARD_FAILED, "output 0 has shape [2], but the shape rule gave [3]");
  EXPECT_FAILS(run_with(negative), SARD_FAILED, "negative");
  EXPECT_FAILS(run_with(silent), SARD_FAILED, "output 0 was never given a shape");
}

TEST(Mistakes, InLambdas) {
  Options options;
  register_op(options, "test", "Op", [](Input<float>, Output<float>) { throw 7; });
  EXPECT_FAILS(run_on(unary_model().load(options), {}), SARD_FAILED, "not a std::exception");
  const auto disordered = [](std::optional<Input<float>>, Input<float>, Output<float>) {};
  EXPECT_FAILS(register_op(options, "test", "Other", disordered), SARD_INVALID_ARGUMENT,
               "must come after");
}

}  // namespace
}  // namespace sard::testing
