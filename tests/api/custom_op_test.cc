// Each field of SardOp, each helper, and lambdas.
#include <numeric>
#include <thread>

#include "custom_op_testing.h"

namespace sard::testing {
namespace {

// Plug-ins that have been built depend on these.
static_assert(sizeof(SardPorts) == 40 && offsetof(SardOp, compute) == 88 &&
              offsetof(SardOp, context) == 136);
static_assert(offsetof(SardHost, parallel_for) == 96 && offsetof(SardView, type) == 32);

TEST(CustomOp, FollowsChangingShapesWithAndWithoutAShapeRule) {
  const TestModel model = {
      {{"x", SARD_FLOAT}},
      {{"Op", {"x"}, {"a"}}, {"Neg", {"a"}, {"b"}, {}, ""}, {"Op", {"b"}, {"y"}}},
      {{"y"}}};
  for (const auto rule : {same_dims, decltype(&same_dims){}}) {
    SardOp row = unary();
    row.shape = rule;
    const Session session = model.load(with({row}));
    const std::vector<Value> kept = session.run({{"x", tensor<float>({5, 5})}});
    for (const int size : {2, 2, 0, 3, 5000, 5000, 2}) {
      EXPECT_EQ(run_on(session, Floats(size, 7)), Floats(size, -7));
    }
    EXPECT_EQ(elements<float>(kept[0]), (Floats{-5, -5}));
  }
}

TEST(CustomOp, AShapeRuleTellsTheOutputsShapeAtLoad) {
  SardOp row = unary();
  row.shape = same_dims;
  TestModel model = unary_model();
  model.inputs[0].dims = {2, 3};
  EXPECT_EQ(model.load(with({row})).outputs()[0].shape->at(1).size, 3);
}

TEST(CustomOp, EmptyTensorsHavePointers) {
  const SardOp row = unary([](SardKernel* k) {
    EXPECT_NE(sard_input(k, 0)->data, nullptr);
    EXPECT_NE(sard_scratch(k, 0, 4), nullptr);
    return copy_input(k);
  });
  EXPECT_EQ(run_on(unary_model().load(with({row})), {}), Floats{});
}

TEST(CustomOp, ATypePerPort) {
  const SardType input_types[] = {SARD_ANY, SARD_INT64, SARD_SAME_AS(0)};
  const SardType output_types[] = {SARD_SAME_AS(0), SARD_INT32};
  const Options options = with({{.name = "Op",
                                 .inputs = {.count = 3, .types = input_types},
                                 .outputs = {.count = 2, .types = output_types},
                                 .compute = [](SardKernel* k) {
                                   give<int32_t>(k, 1, {sard_output_type(k, 0)});
                                   return copy_input(k);
                                 }}});
  TestModel model = {{{"x", SARD_DOUBLE}, {"n", SARD_INT64}},
                     {{"Op", {"x", "n", "x"}, {"y", "type"}}},
                     {{"y"}, {"type"}}};
  const auto results =
      model.load(options).run({{"x", tensor<double>({0.1})}, {"n", tensor<int64_t>({1})}});
  EXPECT_EQ(elements<double>(results[0]), std::vector{0.1});
  EXPECT_EQ(elements<int32_t>(results[1]), std::vector<int32_t>{SARD_DOUBLE});
  model.nodes[0].inputs[2] = "n";
  EXPECT_FAILS(model.load(options), SARD_INVALID_MODEL,
               "input 2 has elements of type int64, but the operator takes double");
}

TEST(CustomOp, AnOpenOutputTypeComesFromCreateOrTheModelOrTheInput) {
  SardOp row = unary([](SardKernel* k) { return give<uint8_t>(k, 0, {}); });
  row.outputs.type = SARD_ANY;
  row.create = [](SardKernel* k, void**) -> SardStatus {
    const auto type = static_cast<SardType>(sard_attribute_int(k, "to", 0));
    return type != 0 ? sard_set_output_type(k, 0, type) : SARD_OK;
  };
  const auto type_in = [&](const TestModel& model) {
    return model.load(with({row})).run({{"x", tensor<float>({1})}})[0].type();
  };
  TestModel model = unary_model();
  EXPECT_EQ(type_in(model), SARD_FLOAT);
  model.outputs[0].type = SARD_INT16;
  EXPECT_EQ(type_in(model), SARD_INT16);
  EXPECT_EQ(type_in(unary_model({{"to", int64_t{SARD_BOOL}}})), SARD_BOOL);
}

TEST(CustomOp, OptionalInputsAndOutputs) {
  const Options options =
      with({{.name = "Op",
             .inputs = {.count = 3, .type = SARD_FLOAT, .optional = 2},
             .outputs = {.count = 3, .type = SARD_INT64, .optional = 2},
             .compute = [](SardKernel* k) {
               give<int64_t>(k, 1, {1, 2, 3});
               if (sard_has_output(k, 2) != 0) give<int64_t>(k, 2, {});
               return give<int64_t>(k, 0,
                                    {sard_input(k, 1) != nullptr, sard_input(k, 2) != nullptr,
                                     sard_has_output(k, 1), sard_has_output(k, 2)});
             }}});
  const auto present = [&](std::vector<std::string> inputs, std::vector<std::string> outputs) {
    const TestModel model = {
        {{"x", SARD_FLOAT}}, {{"Op", std::move(inputs), std::move(outputs)}}, {{"y"}}};
    return elements<int64_t>(model.load(options).run({{"x", tensor<float>({1})}})[0]);
  };
  EXPECT_EQ(present({"x"}, {"y"}), (Ints{0, 0, 0, 0}));
  EXPECT_EQ(present({"x", "", "x"}, {"y", "", "z"}), (Ints{0, 1, 0, 1}));
  EXPECT_EQ(present({"x", "x"}, {"y", "z"}), (Ints{1, 0, 1, 0}));
}

TEST(CustomOp, VariadicInputsAndOutputs) {
  const Options options =
      with({{.name = "Op",
             .inputs = {.count = 1, .type = SARD_FLOAT, .optional = 1, .variadic = 1},
             .outputs = {.count = 1, .type = SARD_INT64, .variadic = 1},
             .compute = [](SardKernel* k) -> SardStatus {
               int64_t total = 0;
               for (size_t i = 0; i < sard_input_count(k); ++i)
                 total += static_cast<int64_t>(sard_input(k, i)->size);
               for (size_t i = 0; i < sard_output_count(k); ++i)
                 give<int64_t>(k, i, {total, static_cast<int64_t>(i)});
               return SARD_OK;
             }}});
  const TestModel model = {{{"x", SARD_FLOAT}},
                           {{"Op", {"x", "x", "x"}, {"a", "b", "c"}}, {"Op", {}, {"d"}}},
                           {{"c"}, {"d"}}};
  const auto results = model.load(options).run({{"x", tensor<float>({1, 2})}});
  EXPECT_EQ(elements<int64_t>(results[0]), (Ints{6, 2}));
  EXPECT_EQ(elements<int64_t>(results[1]), (Ints{0, 0}));
}

TEST(CustomOp, OnlyAPureOneIsFoldedOrMerged) {
  for (const uint64_t flags : {0, int{SARD_PURE}}) {
    float calls = 0;
    const SardOp row = {.name = "Op",
                        .outputs = kOneFloat,
                        .compute =
                            [](SardKernel* k) {
                              return give<float>(k, 0, {++*static_cast<float*>(sard_context(k))});
                            },
                        .flags = flags,
                        .context = &calls};
    const TestModel model = {{}, {{"Op", {}, {"a"}}, {"Op", {}, {"b"}}}, {{"a"}, {"b"}}};
    const Session session = model.load(with({row}));
    const float at_load = calls;
    for (int round = 0; round < 3; ++round) session.run({});
    EXPECT_EQ(at_load > 0, flags == SARD_PURE);
    EXPECT_EQ(calls - at_load, flags == SARD_PURE ? 0 : 6);
  }
}

TEST(CustomOp, AttributesAndTheirDefaults) {
  const SardOp row = unary([](SardKernel* k) {
    Floats seen = {static_cast<float>(sard_attribute_int(k, "i", -1)),
                   sard_attribute_float(k, "f", -2),
                   static_cast<float>(std::strlen(sard_attribute_string(k, "s", "")))};
    if (const SardView* list = sard_attribute(k, "ints", SARD_ATTRIBUTE_INTS))
      seen.push_back(static_cast<float>(Input<int64_t>(*list)[1]));
    if (const SardView* list = sard_attribute(k, "floats", SARD_ATTRIBUTE_FLOATS))
      seen.push_back(Input<float>(*list)[0]);
    if (const SardView* list = sard_attribute(k, "strings", SARD_ATTRIBUTE_STRINGS))
      seen.push_back(static_cast<float>(Input<SardString>(*list)[1].length));
    size_t count = 0;
    while (sard_attribute_name(k, count, nullptr) != nullptr) ++count;
    seen.push_back(static_cast<float>(count));
    return give(k, 0, seen);
  });
  EXPECT_EQ(run_on(unary_model().load(with({row})), {}), (Floats{-1, -2, 0, 0}));
  const TestModel model = unary_model({{"i", int64_t{4}},
                                       {"f", 0.5F},
                                       {"s", "abc"},
                                       {"ints", Ints{7, 8}},
                                       {"floats", Floats{9}},
                                       {"strings", std::vector<std::string>{"a", "bc"}}});
  EXPECT_EQ(run_on(model.load(with({row})), {}), (Floats{4, 0.5F, 3, 8, 9, 2, 6}));
}

TEST(CustomOp, EachNodeHasItsOwnStateUntilTheSessionGoes) {
  static int live = 0;
  SardOp row =
      unary([](SardKernel* k) { return give<float>(k, 0, {*static_cast<float*>(sard_state(k))}); });
  row.create = [](SardKernel* k, void** state) -> SardStatus {
    EXPECT_EQ(sard_input(k, 0)->type, SARD_FLOAT);
    const float number = sard_attribute_float(k, "f", 0);
    *state = new float(number);
    ++live;
    return number < 0 ? sard_fail(k, "%g is negative", number) : SARD_OK;
  };
  row.destroy = [](void* state) {
    delete static_cast<float*>(state);
    --live;
  };
  TestModel model = {{{"x", SARD_FLOAT}},
                     {{"Op", {"x"}, {"a"}, {{"f", 1.0F}}}, {"Op", {"x"}, {"b"}, {{"f", 2.0F}}}},
                     {{"a"}, {"b"}}};
  {
    const Session session = model.load(with({row}));
    const auto results = session.run({{"x", tensor<float>({})}});
    EXPECT_EQ(elements<float>(results[0]), Floats{1});
    EXPECT_EQ(elements<float>(results[1]), Floats{2});
    EXPECT_EQ(live, 2);
  }
  EXPECT_EQ(live, 0);
  model.nodes[1].attributes["f"] = -2.0F;
  EXPECT_FAILS(model.load(with({row})), SARD_INVALID_MODEL, "node 'b' (Op): -2 is negative");
  EXPECT_EQ(live, 0);
}

TEST(CustomOp, Strings) {
  Options options;
  register_op(options, "test", "Op", [](SardKernel* k, Input<SardString> x, Output<SardString> y) {
    const std::span<SardString> parts = y.allocate({3});
    parts[0] = {x[0].text + 1, x[0].length - 1};
    const std::string temporary = std::string(x[1].text) + " is long enough for the heap";
    sard_copy_string(k, &parts[1], temporary.data(), temporary.size());
  });
  TestModel model = unary_model();
  model.inputs[0].type = SARD_STRING;
  const Session session = model.load(options);
  const std::vector<std::string> texts = {std::string("ab\0c", 4), "this"};
  for (int round = 0; round < 2; ++round) {
    const auto results = session.run({{"x", Value::strings({2}, texts)}});
    EXPECT_EQ(results[0].string(0), std::string("b\0c", 3));
    EXPECT_EQ(results[0].string(1), "this is long enough for the heap");
    EXPECT_EQ(results[0].string(2), "");
  }
}

TEST(CustomOp, ParallelTasksCoverTheRangeAndShareTheHelpers) {
  Options options;
  register_op(options, "test", "Op", [](SardKernel* k, Input<float> x, Output<float> y) {
    const std::span<float> firsts = y.allocate(x.dims());
    parallel_for(k, x.size(), 7, [&](size_t begin, size_t end) {
      if (x[begin] < 0) throw std::domain_error("a negative piece");
      auto* room = static_cast<float*>(sard_scratch(k, end - begin, sizeof(float)));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(room) % 64, 0U);
      std::fill_n(room, end - begin, static_cast<float>(begin));
      std::copy_n(room, end - begin, &firsts[begin]);
    });
  });
  const Session session = unary_model().load(options.set_threads(3));
  Floats x(1000);
  const Floats firsts = run_on(session, x);
  for (size_t i = 0; i < x.size(); ++i) ASSERT_EQ(firsts[i], i - i % 7);
  x[700] = -1;
  EXPECT_FAILS(run_on(session, x), SARD_FAILED, "a negative piece");
}

TEST(CustomOp, ConcurrentRuns) {
  const Session session = unary_model().load(with({unary()}));
  std::vector<std::jthread> threads;
  for (const float number : {1.0F, 2.0F, 3.0F}) {
    threads.emplace_back([&session, number] {
      for (int round = 0; round < 300; ++round)
        EXPECT_EQ(run_on(session, {number}), Floats{number});
    });
  }
}

TEST(CustomOp, OpsetRanges) {
  SardOp old = unary([](SardKernel* k) { return give<float>(k, 0, {2}); });
  old.first_opset = 2;
  old.last_opset = 3;
  SardOp recent = unary([](SardKernel* k) { return give<float>(k, 0, {5}); });
  recent.first_opset = 5;
  const auto run_in = [&](int opset) {
    TestModel model = unary_model();
    model.test_opset = opset;
    return run_on(model.load(with({recent, old})), {});
  };
  EXPECT_FAILS(run_in(1), SARD_UNSUPPORTED, "Op (domain test, opset 1)");
  EXPECT_EQ(run_in(3), Floats{2});
  EXPECT_FAILS(run_in(4), SARD_UNSUPPORTED, "serves opsets 2 to 3");
  EXPECT_EQ(run_in(9), Floats{5});
}

TEST(CustomOp, ReplacesABuiltInOneOnlyInItsSessionsAndOpsets) {
  SardOp row = unary([](SardKernel* k) { return give<float>(k, 0, {42}); });
  row.name = "Identity";  // which a pass would otherwise drop
  const TestModel model = {{{"x", SARD_FLOAT}},
                           {{"Identity", {"x"}, {"a"}, {}, ""}, {"Neg", {"a"}, {"y"}, {}, ""}},
                           {{"y"}}};
  EXPECT_FAILS(with({row}, ""), SARD_INVALID_ARGUMENT, "SARD_REPLACES_BUILTIN");
  row.flags = SARD_REPLACES_BUILTIN;
  EXPECT_EQ(run_on(model.load(with({row}, "ai.onnx")), {1}), Floats{-42});
  EXPECT_EQ(run_on(model.load(), {1}), Floats{-1});
  row.last_opset = 12;
  EXPECT_EQ(run_on(model.load(with({row}, "")), {1}), Floats{-1});
}

TEST(CustomOp, ALambdaOutlivesItsOptionsButNotItsSession) {
  auto factor = std::make_shared<float>(3);
  std::optional<Session> session;
  {
    Options options;
    register_op(options, "test", "Op",
                [factor](Input<float> x, std::optional<Input<int64_t>> absent, Output<float> y) {
                  EXPECT_FALSE(absent);
                  y.allocate({1})[0] = *factor * std::accumulate(x.begin(), x.end(), 0.0F);
                });
    session = unary_model().load(options);
  }
  EXPECT_EQ(run_on(*session, {1, 2}), Floats{9});
  session.reset();
  EXPECT_EQ(factor.use_count(), 1);
}

TEST(Plugin, RowsMayBeShorterThanTheHosts) {
  const TestModel model = {{}, {{"One", {}, {"a"}}, {"Two", {}, {"b"}}}, {{"a"}, {"b"}}};
  const Session session = model.load(Options().load_plugin(PLUGIN_FOLDER "/short_rows.so"));
  const auto results = session.run({});
  EXPECT_EQ(elements<float>(results[0]), Floats{1});
  EXPECT_EQ(elements<float>(results[1]), Floats{2});
  EXPECT_FAILS(model.load(), SARD_UNSUPPORTED, "One (domain test");
}

TEST(Plugin, RowsMayBeLongerIfTheyLeaveTheRestOut) {
  struct {
    SardOp row;
    uint64_t later_field;
  } longer = {unary(), 0};
  const SardOpTable table = {SARD_PLUGIN_ABI, sizeof(longer), "test", &longer.row, 1};
  EXPECT_EQ(run_on(unary_model().load(Options().register_ops(table)), {1}), Floats{1});
  longer.later_field = 1;
  EXPECT_FAILS(Options().register_ops(table), SARD_UNSUPPORTED, "upgrade Sard");
}

}  // namespace
}  // namespace sard::testing
