// filter_logits and sample.
#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/ops.h"
#include "ops/per_row.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

// Keeps columns within 31 bits, and sums of masses within 63.
constexpr i64 kMaxTokens = i64{1} << 30;
// A top-k that all rows share is selected first if it drops all but one token in this many.
constexpr i64 kMinShortlistRatio = 8;
// Rows up to this long are sampled directly, so that they need no workspace.
constexpr i64 kMaxDirectLength = 8192;

constexpr const char* kNames[] = {"temperature", "top_k", "top_p", "min_p", "uniform"};
constexpr const char* kRanges[] = {"0 or more", "1 or more, or else 0 or -1 for off", "in [0, 1]",
                                   "in [0, 1]", "in [0, 1)"};

// `row` is negative for a scalar.
void require_valid(Sample::Parameter parameter, const PerRow& number, i64 row) {
  const double value = parameter == Sample::kTopK ? static_cast<double>(number.integer(0))
                       : number.type.bytes == 8   ? same_bits<double>(number.bits(0))
                                                  : same_bits<float>(static_cast<u32>(number.bits(0)));
  const bool is_below_top =
      parameter == Sample::kUniform ? value < 1 : parameter < Sample::kTopP || value <= 1;
  if (value >= (parameter == Sample::kTopK ? -1 : 0) && is_below_top) return;
  std::ostringstream text;
  text.precision(9);
  text << value;
  fail(TS_ERROR_VALUE, kNames[parameter], " is ", text.str(), row < 0 ? "" : concat(" for row ", row),
       "; it must be ", kRanges[parameter]);
}

class Sampler {
 public:
  // `uniform` is null for filter_logits.
  Sampler(Tensor& logits, Tensor* uniform, const ts_sampling_options& options)
      : logits_(logits),
        given_{{kNames[0], options.row_temperature},
               {kNames[1], options.row_top_k},
               {kNames[2], options.row_top_p},
               {kNames[3], options.row_min_p}},
        per_row_{given_[0].get(), given_[1].get(), given_[2].get(), given_[3].get(), uniform} {
    job_.format = make_logit_format(logits.name, logits.dtype);
    if (logits.rank == 0) fail(TS_ERROR_VALUE, "logits has shape []; it must have an axis of tokens");
    if (logits.row_length() > kMaxTokens)
      fail(TS_ERROR_VALUE, "logits has ", logits.row_length(), " tokens in a row; the limit is ", kMaxTokens);
    logits.require_aligned();
    const auto shared = [&](Sample::Parameter parameter, const void* scalar) {
      const PerRow number = {scalar, 0, {8, true}};
      if (per_row_[parameter] == nullptr) require_valid(parameter, number, -1);
      return number;
    };
    const u64 reals[] = {same_bits<u64>(options.temperature), same_bits<u64>(options.top_p),
                         same_bits<u64>(options.min_p)};
    job_.shared = {
        shared(Sample::kTemperature, &reals[0]).float_bits(0), shared(Sample::kTopP, &reals[1]).float_bits(0),
        shared(Sample::kMinP, &reals[2]).float_bits(0), 0, shared(Sample::kTopK, &options.top_k).integer(0)};
    for_each_tensor([&](Sample::Parameter parameter, Tensor& numbers) {
      if (parameter == Sample::kTopK) {
        require_integers(numbers);
      } else if (numbers.dtype.code != TS_CODE_FLOAT ||
                 (numbers.item_bytes != 4 && numbers.item_bytes != 8)) {
        fail(TS_ERROR_TYPE, numbers.name, " has type ", dtype_name(numbers.dtype),
             "; it must be float32 or float64");
      }
      // Rows that shared one uniform number would not draw independently.
      if (parameter != Sample::kUniform) broadcast_to_rows(numbers, batch());
      check_per_row(numbers, logits, batch());
    });
  }

  [[nodiscard]] std::span<const i64> batch() const { return logits_.sizes().first(logits_.rank - 1); }
  [[nodiscard]] bool has_infinity() const { return job_.format.narrow.has_infinity; }

  void run(Tensor& result, const ts_context& context) {
    Call call(context, logits_);
    for_each_tensor([&](Sample::Parameter parameter, const Tensor& numbers) {
      require_disjoint(result, numbers);
      inspect_per_row(numbers, call,
                      [&](const PerRow& number, i64 row) { require_valid(parameter, number, row); });
    });
    if (result.count == 0) return static_cast<void>(call.answer_query(0));
    call.bind_input(logits_);
    for_each_tensor([&](Sample::Parameter /*parameter*/, Tensor& numbers) { call.bind_input(numbers); });
    call.bind_result(result);
    compose(call, [&](Steps& steps) {
      for (int i = 0; i < Sample::kParameters; ++i) job_.per_row[i] = steps.per_row(per_row_[i]);
      const KeyCodec<u64> codec = make_codec(logits_.name, logits_.dtype, true, TS_NAN_LAST);
      if (per_row_[Sample::kUniform] == nullptr) {
        job_.row = last_axis_rows(codec, logits_, &result, nullptr);
      } else {
        const Tensor tokens = result.unsqueezed();
        job_.row = last_axis_rows(codec, shortlist(steps, codec, tokens.dtype), nullptr, &tokens);
      }
      steps.run(&Primitives::sample_workspace, &Primitives::sample, job_);
    });
  }

 private:
  template <class Visit>
  void for_each_tensor(Visit visit) {
    for (int i = 0; i < Sample::kParameters; ++i) {
      if (per_row_[i] != nullptr) visit(static_cast<Sample::Parameter>(i), *per_row_[i]);
    }
  }

  // The logits to draw from. A selection keeps their order, so it changes no token.
  Tensor shortlist(Steps& steps, const KeyCodec<u64>& codec, ts_dtype token_type) {
    Filter known = job_.shared;
    if (per_row_[Sample::kTemperature] != nullptr) known.temperature = kFloatOne;
    if (per_row_[Sample::kTopK] != nullptr) known.top_k = 0;
    Select job = {last_axis_rows(codec, logits_, nullptr, nullptr),
                  known.most_tokens(logits_.row_length()),
                  false,
                  {},
                  0,
                  nullptr};
    if (job.row.length <= kMaxDirectLength || job.k * kMinShortlistRatio > job.row.length ||
        steps.backend().selection(job, steps.queue()) == Selection::kNone)
      return logits_;
    const Tensor best = steps.scratch(logits_.dtype, logits_, job.k);
    const Tensor columns = steps.scratch(token_type, best);
    job.row = last_axis_rows(codec, logits_, &best, &columns);
    steps.run(&Primitives::select_workspace, &Primitives::select, job);
    job_.labels = columns.data;
    return best;
  }

  Tensor& logits_;
  MaybeTensor given_[Sample::kUniform];
  Tensor* per_row_[Sample::kParameters];
  Sample job_ = {};
};

}  // namespace

void filter_logits(Tensor& logits, Tensor& out, const ts_sampling_options& options,
                   const ts_context& context) {
  Sampler sampler(logits, nullptr, options);
  if (!sampler.has_infinity()) {
    fail(TS_ERROR_TYPE, "logits has type ", dtype_name(logits.dtype),
         ", which has no -inf; convert it to a wider float");
  }
  require_same_dtype(out, logits);
  check_result(out, logits, logits.sizes());
  sampler.run(out, context);
}

void sample(Tensor& logits, Tensor& uniform, Tensor& tokens, const ts_sampling_options& options,
            const ts_context& context) {
  Sampler sampler(logits, &uniform, options);
  check_index_type(tokens, logits.row_length());
  check_result(tokens, logits, sampler.batch());
  require_disjoint(tokens, logits);
  if (logits.row_length() == 0 && tokens.count > 0)
    fail(TS_ERROR_VALUE, "logits has shape ", shape_text(logits.sizes()),
         "; a row must have at least one token");
  sampler.run(tokens, context);
}

}  // namespace ts
