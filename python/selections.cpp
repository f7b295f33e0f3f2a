// The bridge for top-k, sampling, searching and grouping.
#include <deque>
#include <vector>

#include "operand.h"

namespace native {
namespace {

void topk(nb::handle call, nb::handle x_description, std::int64_t k, nb::handle lengths_description,
          nb::handle values_description, nb::handle indices_description, std::int32_t axis, bool largest,
          bool sorted, std::int32_t nan, nb::handle backend, bool check) {
  const Operand x(x_description);
  const Operand lengths(lengths_description);
  const Operand values(values_description);
  const Operand indices(indices_description);
  const ts_topk_options options = {sizeof options, axis, largest, sorted, nan};
  run(call, x, x.is_small(), name_or_null(backend), index_check(check), [&](const ts_context& context) {
    return ts_topk(x.get(), k, lengths.get(), values.get(), indices.get(), &options, &context);
  });
}

void kthvalue(nb::handle call, nb::handle x_description, std::int64_t k, nb::handle values_description,
              nb::handle indices_description, std::int32_t axis, std::int32_t nan, nb::handle backend) {
  const Operand x(x_description);
  const Operand values(values_description);
  const Operand indices(indices_description);
  const ts_sort_options options = {sizeof options, axis, 0, nan, 0};
  run(call, x, x.is_small(), name_or_null(backend), TS_CHECK_DEFAULT, [&](const ts_context& context) {
    return ts_kthvalue(x.get(), k, values.get(), indices.get(), &options, &context);
  });
}

// Without `uniform`, it filters. Each parameter is a number or a description.
void sample(nb::handle call, nb::handle logits_description, nb::handle uniform_description,
            nb::handle out_description, const nb::list& parameters, nb::handle backend, bool check) {
  const Operand logits(logits_description);
  const Operand uniform(uniform_description);
  const Operand out(out_description);
  ts_sampling_options options = TS_SAMPLING_OPTIONS_INIT;
  std::deque<Operand> rows;
  const auto read = [&]<class Scalar>(nb::handle parameter, Scalar& scalar, const ts_tensor*& tensor) {
    if (nb::isinstance<nb::tuple>(parameter)) {
      tensor = rows.emplace_back(parameter).get();
    } else {
      scalar = nb::cast<Scalar>(parameter);
    }
  };
  read(parameters[0], options.temperature, options.row_temperature);
  read(parameters[1], options.top_k, options.row_top_k);
  read(parameters[2], options.top_p, options.row_top_p);
  read(parameters[3], options.min_p, options.row_min_p);
  run(call, logits, logits.is_small(), name_or_null(backend), check ? TS_CHECK_ALL : TS_CHECK_DEFAULT,
      [&](const ts_context& context) {
        if (uniform.get() == nullptr) return ts_filter_logits(logits.get(), out.get(), &options, &context);
        return ts_sample(logits.get(), uniform.get(), out.get(), &options, &context);
      });
}

void searchsorted(nb::handle call, nb::handle sorted_description, nb::handle values_description,
                  nb::handle out_description, std::int32_t side, bool descending, std::int32_t nan,
                  nb::handle backend) {
  const Operand sorted(sorted_description);
  const Operand values(values_description);
  const Operand out(out_description);
  const ts_search_options options = {sizeof options, side, descending, nan, 0};
  run(call, sorted, out.is_small(), name_or_null(backend), TS_CHECK_DEFAULT, [&](const ts_context& context) {
    return ts_searchsorted(sorted.get(), values.get(), out.get(), &options, &context);
  });
}

// The results are the values, index, inverse and counts.
std::int64_t unique(nb::handle call, nb::handle x_description, const nb::list& descriptions,
                    nb::handle backend) {
  const Operand x(x_description);
  const std::deque<Operand> results(descriptions.begin(), descriptions.end());
  std::int64_t count = 0;
  run(call, x, x.is_small(), name_or_null(backend), TS_CHECK_DEFAULT, [&](const ts_context& context) {
    return ts_unique(x.get(), results[0].get(), results[1].get(), results[2].get(), results[3].get(), &count,
                     &context);
  });
  return count;
}

void lexsort(nb::handle call, const nb::list& descriptions, nb::handle out_description, std::int32_t axis,
             nb::handle backend) {
  std::deque<Operand> keys;
  std::vector<ts_tensor> tensors;
  for (const nb::handle description : descriptions) tensors.push_back(*keys.emplace_back(description).get());
  const Operand out(out_description);
  const ts_sort_options options = {sizeof options, axis, 0, TS_NAN_LARGEST, 0};
  run(call, out, out.is_small(), name_or_null(backend), TS_CHECK_DEFAULT, [&](const ts_context& context) {
    return ts_lexsort(tensors.data(), static_cast<std::int32_t>(tensors.size()), out.get(), &options,
                      &context);
  });
}

void group_by(nb::handle call, nb::handle ids_description, std::int64_t num_groups,
              nb::handle order_description, nb::handle offsets_description, nb::handle backend) {
  const Operand ids(ids_description);
  const Operand order(order_description);
  const Operand offsets(offsets_description);
  run(call, ids, ids.is_small() && offsets.is_small(), name_or_null(backend), TS_CHECK_DEFAULT,
      [&](const ts_context& context) {
        return ts_group_by(ids.get(), num_groups, order.get(), offsets.get(), &context);
      });
}

}  // namespace

void add_selections(nb::module_& module) {
  using namespace nb::literals;
  module.def("topk", topk, "call"_a, "x"_a, "k"_a, "lengths"_a.none(), "values"_a, "indices"_a, "axis"_a,
             "largest"_a, "sorted"_a, "nan"_a, "backend"_a.none(), "check"_a);
  module.def("kthvalue", kthvalue, "call"_a, "x"_a, "k"_a, "values"_a, "indices"_a, "axis"_a, "nan"_a,
             "backend"_a.none());
  module.def("sample", sample, "call"_a, "logits"_a, "uniform"_a.none(), "out"_a, "parameters"_a,
             "backend"_a.none(), "check"_a);
  module.def("searchsorted", searchsorted, "call"_a, "sorted"_a, "values"_a, "out"_a, "side"_a,
             "descending"_a, "nan"_a, "backend"_a.none());
  module.def("unique", unique, "call"_a, "x"_a, "results"_a, "backend"_a.none());
  module.def("lexsort", lexsort, "call"_a, "keys"_a, "out"_a, "axis"_a, "backend"_a.none());
  module.def("group_by", group_by, "call"_a, "ids"_a, "num_groups"_a, "order"_a, "offsets"_a,
             "backend"_a.none());
}

}  // namespace native
