#include "hosted/jobs.h"

namespace test {
namespace {

ts::Context forcing(const char* method, ts::Context context) {
  context.method = method;
  return context;
}

}  // namespace

std::vector<Job> Hosted::jobs_on(const KeyType& type, const char* data, std::int64_t rows,
                                 std::int64_t length) {
  const ts::Shape shape = {rows, length};
  const std::int64_t count = rows * length;
  Array x(type.dtype, shape);
  draw_rows(x, type, -1, distribution(data));
  Array line(type.dtype, {count});
  line.fill(x.elements());
  const Array values(type.dtype, shape);
  const Array indices(ts::i64, shape);
  const Array positions(ts::i64, {count});
  const Array tokens(ts::i32, {rows});
  const auto numbers = [](ts::DType dtype, const ts::Shape& sizes, const auto& number_at) {
    Array array(dtype, sizes);
    for (std::int64_t i = 0; i < array.count(); ++i) array.set(i, number_at(i));
    return array;
  };
  const Array columns = numbers(ts::i32, shape, [&](std::int64_t) { return random_() % length; });
  const Array offsets = numbers(ts::i64, {rows + 1}, [&](std::int64_t i) { return i * length; });
  const Array uniform = numbers(ts::f32, {rows}, [](std::int64_t) { return kF32.from(0.6); });
  const std::int64_t k = std::min<std::int64_t>(length, 50);
  const std::int64_t side = std::min<std::int64_t>(length, 300);

#define CALL(...) [=](const Views& v, const ts::Context& context) { __VA_ARGS__; }
  std::vector<Job> jobs = {
      {"sort in place", {x}, CALL(ts::sort(v[0], v[0], {}, context)), 1, length},
      {"argsort", {x, indices}, CALL(ts::argsort(v[0], v[1], {.descending = true}, context))},
      {"sort in place by blocks",
       {x},
       CALL(ts::sort(v[0], v[0], {}, forcing("in_place_bucket_sort", context))),
       1,
       length},
      {"sort_with_indices in place",
       {x, indices},
       CALL(ts::sort_with_indices(v[0], v[0], v[1], {}, context)),
       2,
       length},
      {"sort along axis 0", {x, values}, CALL(ts::sort(v[0], v[1], {.axis = 0}, context))},
      {"sort_pairs in place",
       {x, columns},
       CALL(ts::sort_pairs(v[0], v[1], v[0], v[1], {}, context)),
       2,
       count},
      {"segmented_sort in place",
       {line, offsets, positions},
       CALL(ts::segmented_sort(v[0], v[1], v[0], v[2], {}, context)),
       1,
       length},
      {"topk",
       {x, {type.dtype, {rows, k}}, {ts::i64, {rows, k}}},
       CALL(ts::topk(v[0], k, v[1], v[2], {}, context))},
      {"topk in place",
       {x, indices},
       CALL(ts::topk(v[0], length, v[0], v[1], {.sorted = false}, context)),
       1,
       length},
      {"kthvalue",
       {x, {type.dtype, {rows}}, tokens},
       CALL(ts::kthvalue(v[0], (length + 1) / 2, v[1], v[2], {}, context))},
      {"median",
       {x, {ts::f32, {rows}}},
       CALL(ts::median(v[0], v[1], {.axes = {1}, .omit_nans = true}, context))},
      {"rank", {x, {ts::f64, shape}}, CALL(ts::rank(v[0], v[1], {}, context))},
      {"isin", {x, columns, {ts::boolean, shape}}, CALL(ts::isin(v[0], v[1], v[2], context))},
      {"unique", {x, line, indices}, CALL(ts::unique(v[0], {.values = v[1], .inverse = v[2]}, context))},
      {"lexsort", {x, columns, indices}, CALL(ts::lexsort({v[0], v[1]}, v[2], {}, context))},
      {"group_by",
       {columns, positions, {ts::i64, {k + 1}}},
       CALL(ts::group_by(v[0], k, v[1], v[2], context))},
      {"searchsorted",
       {offsets, numbers(ts::i64, shape, std::identity()), indices},
       CALL(ts::searchsorted(v[0], v[1], v[2], {}, context))},
      {"take_along_axis in place",
       {x, columns},
       CALL(ts::take_along_axis(v[0], v[1], v[0], -1, context)),
       1,
       count},
      {"scan in place", {x}, CALL(ts::scan(v[0], v[0], {}, context)), 1, length},
      {"scan along axis 0",
       {x, values},
       CALL(ts::scan(v[0], v[1], {.axis = 0, .op = ts::ScanOp::max}, context))},
      {"diag", {{type.dtype, {side}}, {type.dtype, {side, side}}}, CALL(ts::diag(v[0], v[1], 0, context))},
  };
  if (type.is_float()) {
    jobs.push_back({"filter_logits in place",
                    {x},
                    CALL(ts::filter_logits(v[0], v[0], {.top_p = 0.9}, context)),
                    1,
                    length});
    jobs.push_back({"sample",
                    {x, uniform, tokens},
                    CALL(ts::sample(v[0], v[1], v[2], {.temperature = 0.7, .top_k = 40}, context))});
    const Array floats(ts::f32, {rows});
    const Array best(ts::i32, {rows, 2});
    const Array best_floats(ts::f32, {rows, 2});
    jobs.push_back({"sample_with_logprobs",
                    {x, tokens, floats, tokens, best, best_floats},
                    CALL(ts::sample_with_logprobs(v[0], std::nullopt, 2, {v[1], v[2], v[3], v[4], v[5]},
                                                  {.seed = 5}, context))});
    jobs.push_back({"penalize in place",
                    {x, columns},
                    CALL(ts::penalize(v[0], v[1], v[0], {1.5, 0.25}, context)),
                    1,
                    length});
    if (length <= 1024) {
      jobs.push_back({"route_experts",
                      {x, best_floats, best},
                      CALL(ts::route_experts(v[0], 2, v[1], v[2], {.groups = 4, .top_groups = 2}, context))});
    }
  }
#undef CALL

  for (Job& job : jobs) {
    job.name += std::string(" of ") + type.name + " " + testing::PrintToString(shape) + ", " + data;
    job.expected = job.arrays;
    Views views;
    for (Array& array : job.expected) views.push_back(array.place(device()));
    job.call(views, context_);
    for (Array& array : job.expected) array.fetch();
  }
  return jobs;
}

std::vector<Job> Hosted::jobs_of_every_size() {
  std::vector<Job> jobs;
  const auto add = [&](const KeyType& type, const char* data, std::int64_t rows, std::int64_t length) {
    std::ranges::move(jobs_on(type, data, rows, length), std::back_inserter(jobs));
  };
  add(kBf16, "special", 40, 12);
  add(kI64, "clustered", 3, 1500);
  if (is_slow() && !is_cpu()) return jobs;
  add(kF32, "special", 100, 700);
  add(kF64, "nested", 1, 140'000);
  if (is_slow()) return jobs;
  add(kU64, "16 values", 1, 140'000);
  add(kI16, "reversed", 1, 140'000);
  add(kU8, "usual", 1, 140'000);
  return jobs;
}

testing::AssertionResult does(const Job& job, ts::Device device, const ts::Context& context) {
  std::vector<Array> arrays = job.arrays;
  return writes(arrays, job.expected, device, [&](const Views& views) { job.call(views, context); })
         << " (" << job.name << ")";
}

}  // namespace test
