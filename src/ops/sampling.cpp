// filter_logits, sample and sample_with_logprobs.
#include <utility>

#include "core/dtype.h"
#include "core/error.h"
#include "ops/row_parameters.h"
#include "ops/take_ranks.h"

namespace ts {
namespace {

// Keeps columns within 31 bits, and sums of masses within 63.
constexpr i64 kMaxTokens = i64{1} << 30;
constexpr i64 kMaxTokensForLogprobs = i64{1} << (63 - kFineMassBits);
// A GPU draws a row's tokens with one block, so this bounds the time of a kernel.
constexpr i64 kMaxDraws = 1 << 16;
// A top-k that all rows share is selected first if it drops all but one token in this many.
constexpr i64 kMinPreselectionRatio = 8;
// Rows up to this long are sampled directly, so that they need no workspace.
constexpr i64 kMaxDirectLength = 8192;
// As the option "n": one draw, and no axis for it.
constexpr i64 kNoDrawAxis = INT32_MIN;

// filter_logits has only those up to kAllowed. kUniform is for one draw, and kUniforms for n.
enum Input {
  kFirstFilter = 1,
  kAllowed = kFirstFilter + Sample::kFilters,
  kUniform,
  kUniforms,
  kSeed,
  kStep
};
enum Result { kTokens, kLogprobs, kRanks, kTopTokens, kTopLogprobs };

// In the order of Sample::Parameter.
constexpr RowParameter kFilters[] = {
    {"temperature", "0 or more", [](double value) { return value >= 0; }},
    {"top_k", "1 or more, or else 0 or -1 for off", [](double value) { return value >= -1; }},
    {"top_p", "in [0, 1]", [](double value) { return value >= 0 && value <= 1; }},
    {"min_p", "in [0, 1]", [](double value) { return value >= 0 && value <= 1; }},
};
constexpr RowParameter kUniformNumbers = {"uniform", "in [0, 1)",
                                          [](double value) { return value >= 0 && value < 1; }};

Tensor* per_row(Arguments& arguments, int parameter) {
  return arguments.optional_input(kFirstFilter + parameter);
}

// The parameters that are one number for all rows.
Filter shared_filter(Arguments& arguments) {
  const auto real = [&](int parameter) {
    return shared_float(arguments, kFilters[parameter], per_row(arguments, parameter));
  };
  const i64 top_k = arguments.integer("top_k");
  if (arguments.sizes().is_known(top_k) && per_row(arguments, Sample::kTopK) == nullptr)
    require_valid(kFilters[Sample::kTopK], static_cast<double>(top_k));
  return {real(Sample::kTemperature), real(Sample::kTopP), real(Sample::kMinP), 0, top_k};
}

void declare_filters(Arguments& arguments, const Shape& batch) {
  shared_filter(arguments);
  for (int parameter = 0; parameter < Sample::kFilters; ++parameter) {
    if (Tensor* numbers = per_row(arguments, parameter)) broadcast_to_rows(arguments, *numbers, batch);
  }
  Tensor* allowed = arguments.optional_input(kAllowed);
  if (allowed == nullptr) return;
  if (allowed->item_bytes != 4)
    fail(TS_ERROR_TYPE, "allowed has type ", dtype_name(allowed->dtype), "; it must be int32 or uint32");
  const i64 length = arguments.input(0).row_length();
  broadcast_vectors_to_rows(
      arguments, *allowed, batch,
      arguments.sizes().is_known(length) ? ceil_div(length, MaskLogits::kTokensPerWord) : kAnyLength,
      "one bit for each token");
}

void declare_filter_logits(Arguments& arguments) {
  const Tensor& logits = arguments.input(0);
  declare_filters(arguments, require_logits(logits, kMaxTokens, "tokens"));
  if (!make_logit_format(logits.name, logits.dtype).narrow.has_infinity) {
    fail(TS_ERROR_TYPE, "logits has type ", dtype_name(logits.dtype),
         ", which has no -inf; convert it to a wider float");
  }
  arguments.declare_values(0, logits.sizes());
}

Tensor* uniform_of(Arguments& arguments) {
  Tensor* const one = arguments.optional_input(kUniform);
  return one != nullptr ? one : arguments.optional_input(kUniforms);
}

// Rows that shared a uniform number, or a seed without knowing it, would not draw independently. So neither
// broadcasts.
void declare_randomness(Arguments& arguments, const Shape& batch, const Shape& drawn) {
  const SizeArithmetic& sizes = arguments.sizes();
  const Tensor* const uniform = uniform_of(arguments);
  Tensor* const seeds = arguments.optional_input(kSeed);
  const bool shares_seed = arguments.flag("shares_seed");
  if ((uniform != nullptr) == (shares_seed || seeds != nullptr)) {
    fail(TS_ERROR_VALUE, uniform != nullptr ? "both uniform and seed are" : "neither uniform nor seed is",
         " given; pass exactly one");
  }
  if (uniform != nullptr) {
    const i64 step = arguments.integer("step");
    if (arguments.optional_input(kStep) != nullptr || (sizes.is_known(step) && step != 0))
      fail(TS_ERROR_VALUE,
           "step is given with uniform, where it has no effect; pass seed, or leave step out");
    require_parameter_type(*uniform);
    if (drawn.rank() == batch.rank()) return require_one_per_row(arguments, *uniform, batch);
    if (!sizes.differ(uniform->sizes(), drawn)) return;
    fail(TS_ERROR_VALUE, "uniform has shape ", shape_text(uniform->sizes()), "; it must be ",
         shape_text(drawn), ", with n values for each row of logits");
  }
  if (seeds != nullptr)
    shares_seed ? broadcast_to_rows(arguments, *seeds, batch) : require_one_per_row(arguments, *seeds, batch);
  if (Tensor* steps = arguments.optional_input(kStep)) return broadcast_to_rows(arguments, *steps, batch);
  const i64 step = arguments.integer("step");
  if (sizes.is_known(step) && step < 0) fail(TS_ERROR_VALUE, "step is ", step, "; it must be 0 or more");
}

template <bool kHasLogprobs>
void declare_sample(Arguments& arguments) {
  const SizeArithmetic& sizes = arguments.sizes();
  const Tensor& logits = arguments.input(0);
  const Shape batch = require_logits(logits, kHasLogprobs ? kMaxTokensForLogprobs : kMaxTokens, "tokens");
  const i64 length = logits.row_length();
  declare_filters(arguments, batch);
  const i64 n = arguments.integer("n");
  if (n != kNoDrawAxis && sizes.is_known(n) && (n < 1 || n > kMaxDraws))
    fail(TS_ERROR_VALUE, "n is ", n, "; use 1 to ", kMaxDraws);
  const Shape drawn = n == kNoDrawAxis ? batch : with_last(batch, n);
  declare_randomness(arguments, batch, drawn);
  if (length == 0 && sizes.product(batch) != 0)
    fail(TS_ERROR_VALUE, "logits has shape ", shape_text(logits.sizes()),
         "; a row must have at least one token");
  arguments.declare_indices(kTokens, drawn, length);
  if (!kHasLogprobs) return;

  const i64 top = arguments.integer("top");
  if (sizes.is_known(top) && (top < 0 || (sizes.is_known(length) && top > length)))
    fail(TS_ERROR_VALUE, "top is ", top, "; use 0 to the number of tokens in a row",
         sizes.is_known(length) ? concat(", ", length) : "");
  arguments.declare_typed(kLogprobs, drawn, kFloat32);
  arguments.declare_indices(kRanks, drawn, length);
  arguments.declare_indices(kTopTokens, with_last(batch, top), length);
  arguments.declare_typed(kTopLogprobs, with_last(batch, top), kFloat32);
}

void check_filters(Arguments& arguments, const Call& call) {
  for (int parameter = 0; parameter < Sample::kFilters; ++parameter) {
    if (const Tensor* numbers = per_row(arguments, parameter))
      check_rows(kFilters[parameter], *numbers, call);
  }
}

KeyCodec<u64> likeliest_first(const Tensor& logits) {
  return make_codec(logits.name, logits.dtype, true, TS_NAN_LAST);
}

// A job with all but its rows and its draws.
Sample filtering(Steps& steps, Arguments& arguments) {
  const Tensor& logits = arguments.input(0);
  Sample job = {};
  job.format = make_logit_format(logits.name, logits.dtype);
  job.shared = shared_filter(arguments);
  for (int i = 0; i < Sample::kFilters; ++i) job.per_row[i] = steps.per_row(per_row(arguments, i));
  if (const Tensor* allowed = arguments.optional_input(kAllowed))
    job.allowed = row_view(steps.even_input(*allowed));
  return job;
}

// Takes the mask from the job, and returns the logits without the tokens that it forbids. `room`, unless
// null, is memory that they may go to.
Tensor apply_mask(Steps& steps, Sample& job, const Tensor& logits, const Tensor* room) {
  if (job.allowed.bytes == 0) return logits;
  const Tensor masked = room != nullptr ? steps.even_result(*room) : steps.scratch(logits.dtype, logits);
  // The least key that is never drawn is its own bits: -inf, or NaN where there is none.
  steps.run(&Primitives::mask_logits,
            MaskLogits{row_view(steps.even_input(logits)), std::exchange(job.allowed, {}), row_view(masked),
                       logits.count / logits.row_length(), logits.row_length(), job.format.dead_key});
  return masked;
}

void run_filter_logits(Arguments& arguments, Call& call) {
  const Tensor& out = arguments.result(0);
  if (out.count == 0) return;
  check_filters(arguments, call);
  call.bind(arguments);
  compose(call, [&](Steps& steps) {
    Sample job = filtering(steps, arguments);
    job.row = last_axis_rows(likeliest_first(out), arguments.input(0), &out, nullptr);
    if (!steps.primitives().samples_in_one_step(job, steps.queue()))
      job.row =
          last_axis_rows(job.row.codec, apply_mask(steps, job, arguments.input(0), &out), &out, nullptr);
    steps.run(&Primitives::sample_workspace, &Primitives::sample, job);
  });
}

// Returns the logits to draw from: all, or else those that a shared top-k keeps, whose tokens become the
// job's labels. The selection keeps their order, so it changes no token.
Tensor preselect(Steps& steps, Sample& job, const Tensor& logits, ts_dtype token_type) {
  if (logits.row_length() <= kMaxDirectLength) return logits;
  Filter known = job.shared;
  if (job.per_row[Sample::kTemperature].data != nullptr) known.temperature = kFloatOne;
  if (job.per_row[Sample::kTopK].data != nullptr) known.top_k = 0;
  const i64 k = known.most_tokens(logits.row_length());
  const KeyCodec<u64> codec = likeliest_first(logits);
  Select select = {last_axis_rows(codec, logits, nullptr, nullptr), k, false, {}, 0, nullptr};
  if (k * kMinPreselectionRatio > logits.row_length() ||
      steps.primitives().selection(select, steps.queue()) == Selection::kNone)
    return logits;
  const Tensor best = steps.scratch(logits.dtype, logits, k);
  const Tensor columns = steps.scratch(token_type, best);
  select.row = last_axis_rows(codec, logits, &best, &columns);
  steps.run(&Primitives::select_workspace, &Primitives::select, select);
  job.labels = columns.data;
  return best;
}

// With an axis of draws at the end, even if the caller's has none.
Tensor by_draws(Arguments& arguments, const Tensor& tensor) {
  return tensor.rank == arguments.input(0).rank ? tensor : tensor.unsqueezed();
}

void draw(Steps& steps, Arguments& arguments, const Tensor& tokens) {
  Sample job = filtering(steps, arguments);
  job.draws = static_cast<int>(tokens.row_length());
  if (const Tensor* uniform = uniform_of(arguments)) {
    job.uniform = row_view(steps.even_input(by_draws(arguments, *uniform)));
  } else {
    const auto half = [&](const char* option) { return u64{static_cast<u32>(arguments.integer(option))}; };
    job.seeds = {steps.per_row(arguments.optional_input(kSeed)),
                 steps.per_row(arguments.optional_input(kStep)), half("seed_high") << 32 | half("seed_low"),
                 static_cast<u64>(arguments.integer("step")), arguments.flag("shares_seed")};
  }
  const Tensor& logits = arguments.input(0);
  job.row = last_axis_rows(likeliest_first(logits), logits, nullptr, &tokens);
  if (!steps.primitives().samples_in_one_step(job, steps.queue())) {
    const Tensor rest = preselect(steps, job, apply_mask(steps, job, logits, nullptr), tokens.dtype);
    job.row = last_axis_rows(job.row.codec, rest, nullptr, &tokens);
  }
  steps.run(&Primitives::sample_workspace, &Primitives::sample, job);
}

void draw_with_logprobs(Steps& steps, Arguments& arguments) {
  const auto wanted = [&](int result) { return by_draws(arguments, arguments.result(result)); };
  const auto even = [&](int result) { return steps.even_result(wanted(result)); };
  const Tensor logits = steps.even_input(arguments.input(0));
  const i64 top = arguments.integer("top");
  const Tensor results[] = {even(kTokens), even(kLogprobs), even(kRanks),
                            top > 0 ? even(kTopTokens) : steps.scratch(kInt32, logits, 1),
                            even(kTopLogprobs)};
  draw(steps, arguments, results[kTokens]);
  const KeyCodec<u64> codec = likeliest_first(logits);
  take_ranks(steps, {codec, 0, greater<i64>(top, 1), true, false}, logits, {}, nullptr, results[kTopTokens]);
  steps.run(&Primitives::log_probabilities_workspace, &Primitives::log_probabilities,
            LogProbabilities{
                codec,
                make_logit_format(logits.name, logits.dtype),
                row_view(logits),
                logits.count / logits.row_length(),
                static_cast<int>(logits.row_length()),
                {row_view(results[kTokens]), row_view(results[kLogprobs]),
                 static_cast<int>(results[kTokens].row_length())},
                {row_view(results[kTopTokens]), row_view(results[kTopLogprobs]), static_cast<int>(top)},
                row_view(results[kRanks])});
  for (int result = 0; result < std::ssize(results); ++result) steps.deliver(wanted(result), results[result]);
}

template <bool kHasLogprobs>
void run_sample(Arguments& arguments, Call& call) {
  check_filters(arguments, call);
  const Tensor& tokens = arguments.result(kTokens);
  if (const Tensor* uniform = uniform_of(arguments))
    check_rows(kUniformNumbers, *uniform, call, greater<i64>(arguments.integer("n"), 1));
  if (tokens.count == 0) return;
  call.bind(arguments);
  compose(call, [&](Steps& steps) {
    kHasLogprobs ? draw_with_logprobs(steps, arguments) : draw(steps, arguments, by_draws(arguments, tokens));
  });
}

constexpr int kOptionalVectors = TS_INPUT_OPTIONAL | TS_INPUT_VECTOR_PER_ROW;
constexpr ts_input kTemperatures = input("temperature", TS_HOLDS_FLOATS, kOptionalPerRow);
constexpr ts_input kTopKs = input("top_k", TS_HOLDS_INTEGERS, kOptionalPerRow);
constexpr ts_input kTopPs = input("top_p", TS_HOLDS_FLOATS, kOptionalPerRow);
constexpr ts_input kMinPs = input("min_p", TS_HOLDS_FLOATS, kOptionalPerRow);
constexpr ts_input kMasks = input("allowed", TS_HOLDS_INTEGERS, kOptionalVectors);
constexpr ts_input kOneUniform = input("uniform", TS_HOLDS_FLOATS, kOptionalPerRow);
constexpr ts_input kManyUniforms = input("uniforms", TS_HOLDS_FLOATS, kOptionalVectors);
constexpr ts_input kSeeds = input("seed", TS_HOLDS_INTEGERS, kOptionalPerRow);
constexpr ts_input kSteps = input("step", TS_HOLDS_INTEGERS, kOptionalPerRow);
constexpr ts_option kTemperature = real_option("temperature", 1);
constexpr ts_option kTopK = option("top_k", TS_OPTION_SIZE);
constexpr ts_option kTopP = real_option("top_p", 1);
constexpr ts_option kMinP = real_option("min_p", 0);
constexpr ts_option kN = option("n", TS_OPTION_SIZE, kNoDrawAxis);
// One seed for all rows: the input, or else the two halves of 32 bits.
constexpr ts_option kSharesSeed = option("shares_seed", TS_OPTION_FLAG);
constexpr ts_option kSeedLow = option("seed_low", TS_OPTION_SIZE);
constexpr ts_option kSeedHigh = option("seed_high", TS_OPTION_SIZE);
constexpr ts_option kSharedStep = option("step", TS_OPTION_SIZE);

}  // namespace

extern constexpr Operation kFilterLogits = {
    "filter_logits",
    Operation::kByRows,
    {kLogits, kTemperatures, kTopKs, kTopPs, kMinPs, kMasks},
    {kTemperature, kTopK, kTopP, kMinP},
    {values_of(0, "out", kFirstInput)},
    declare_filter_logits,
    run_filter_logits,
};

extern constexpr Operation kSample = {
    "sample",
    Operation::kByRows,
    {kLogits, kTemperatures, kTopKs, kTopPs, kMinPs, kMasks, kOneUniform, kManyUniforms, kSeeds, kSteps},
    {kTemperature, kTopK, kTopP, kMinP, kN, kSharesSeed, kSeedLow, kSeedHigh, kSharedStep, kIndexDtype},
    {indices("out")},
    declare_sample<false>,
    run_sample<false>,
};

extern constexpr Operation kSampleWithLogprobs = {
    "sample_with_logprobs",
    Operation::kByRows,
    {kLogits, kTemperatures, kTopKs, kTopPs, kMinPs, kMasks, kOneUniform, kManyUniforms, kSeeds, kSteps},
    {kTemperature, kTopK, kTopP, kMinP, kN, kSharesSeed, kSeedLow, kSeedHigh, kSharedStep, kIndexDtype,
     option("top", TS_OPTION_SIZE)},
    {indices("out.tokens"), floats("out.logprobs"), indices("out.ranks"), indices("out.top_tokens"),
     floats("out.top_logprobs")},
    declare_sample<true>,
    run_sample<true>,
};

}  // namespace ts
