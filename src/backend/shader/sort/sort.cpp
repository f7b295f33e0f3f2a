// Chooses how to sort rows, and plans the sorts that take one workgroup for each row.
#include "backend/shader/sort/sort.h"

namespace ts::shader {
namespace {

// A radix pass takes three or more dispatches and 256 counters for each tile, which short rows do not repay.
constexpr i64 kMaxLengthWithoutRadix = 8192;
// With fewer rows side by side, most of a transposed block would be empty.
constexpr i64 kMinTransposedRows = 16;
// A tile of this many interleaved rows uses whole 32-byte sectors of 32-bit elements, and needs no
// transposes.
constexpr i64 kRowsFillingSectors = 8;

enum Method { kSortingNetwork, kBucketSort, kBlockedSort, kCountingSort, kRadixSort, kMergeSort };
constexpr const char* kMethodNames[] = {"workgroup_sorting_network",
                                        "workgroup_bucket_sort",
                                        "transposed_workgroup_sort",
                                        "counting_sort",
                                        "radix_sort",
                                        "merge_sort"};

// A kernel with buckets uses them for a row that has the tile to itself.
Method method_of(const Kernel& kernel, i64 length) {
  return kernel.has_buckets && 2 * length > kernel.slots() ? kBucketSort : kSortingNetwork;
}

bool interleaves(const SortRows& row) {
  return row.is_across(SortRows::kInput) || row.is_across(SortRows::kValues) ||
         row.is_across(SortRows::kIndices);
}

// The best kernel whose tile holds a row, and that can use `method` if one is given. Null if there is none.
const Kernel* tile_kernel(const Planner& planner, const RowSort& job, std::optional<Method> method) {
  const i64 length = job.row.length;
  for (const View* view : {&job.input.keys, &job.input.payload, &job.results.keys, &job.results.payload}) {
    if (view->columns_within(planner.max_span()) < length) return nullptr;
  }
  std::vector<const Kernel*> kernels = planner.kernels(Family::kSortRows, words_in(job.row.key_bytes));
  std::erase_if(kernels, [&](const Kernel* kernel) {
    return method == kBucketSort ? !kernel->has_buckets
                                 : method == kSortingNetwork && method != method_of(*kernel, length);
  });
  const bool is_across = method != kBlockedSort && interleaves(job.row);
  if (job.is_small() || (length <= kShortAxis && !is_across)) {
    std::ranges::stable_sort(kernels, {}, &Kernel::items);
  } else if (is_across) {
    // The more rows a tile holds, the better its reads coalesce.
    if (const Kernel* wide = first_holding(kernels, length * kStridedRowsPerTile)) return wide;
    std::ranges::stable_sort(kernels, std::greater{}, &Kernel::slots);
  }
  return first_holding(kernels, length);
}

Method choose(const Planner& planner, const RowSort& job) {
  const bool is_byte_integer =
      job.row.key_bytes == 1 && job.field.mask == kDigits - 1 && job.field.whole.only_flips();
  for (const Method method : {kSortingNetwork, kBucketSort}) {
    if (planner.forces(kMethodNames[method]) && tile_kernel(planner, job, method) != nullptr) return method;
  }
  const bool can_count =
      is_byte_integer ? radix_passes(planner, job, true) > 0 : can_count_keys(planner, job);
  if (planner.forces(kMethodNames[kCountingSort]) && can_count) return kCountingSort;
  if (planner.forces(kMethodNames[kRadixSort]) && radix_passes(planner, job, false) > 0) return kRadixSort;
  if (planner.forces(kMethodNames[kMergeSort])) return kMergeSort;

  if (const Kernel* kernel = tile_kernel(planner, job, std::nullopt)) {
    const bool repays_transposes = !job.is_small() && job.layout.fastest().size >= kBlockSide &&
                                   job.row.length * kRowsFillingSectors > kernel->slots();
    const bool transposes =
        interleaves(job.row) && (repays_transposes || planner.forces(kMethodNames[kBlockedSort]));
    return transposes ? kBlockedSort : method_of(*kernel, job.row.length);
  }
  if (can_count && !is_byte_integer && counting_pays(planner, job)) return kCountingSort;
  const int passes =
      job.row.length > kMaxLengthWithoutRadix ? radix_passes(planner, job, is_byte_integer) : 0;
  if (passes == 0 || passes > merge_passes(planner, job)) return kMergeSort;
  return is_byte_integer ? kCountingSort : kRadixSort;
}

void plan_method(Planner& planner, const RowSort& job, Method method, Arena& arena, Mode mode) {
  switch (method) {
    case kMergeSort: return plan_merge_sort(planner, job, arena, mode);
    case kCountingSort:
      return job.row.key_bytes == 1 ? plan_radix_sort(planner, job, true, arena, mode)
                                    : plan_counting_sort(planner, job, arena, mode);
    case kRadixSort: return plan_radix_sort(planner, job, false, arena, mode);
    case kSortingNetwork:
    case kBucketSort:
    case kBlockedSort:
      if (mode == Mode::kSize) return;
      const Kernel& kernel = *tile_kernel(planner, job, method);
      const i64 length = job.row.length;
      const int row_bits = index_bits(method == kBucketSort ? kernel.slots() : greater<i64>(length, 2));
      if (method == kBlockedSort) return plan_blocked_sort(planner, job, kernel, row_bits);
      job.sort_pieces(planner, kernel, length, row_bits, job.input, job.results, 0, length);
  }
}

// A row goes through a packed copy if its gaps make it too long to bind, or if it interleaves with others and
// takes several passes.
class PackedCopies {
 public:
  PackedCopies(Planner& planner, const RowSort& job) : planner_(planner), job_(job) {
    const bool is_forced = planner.forces("transpose");
    transposes_ = interleaves(job.row) && (is_forced || job.layout.fastest().size >= kMinTransposedRows);
    packs_interleaved_ =
        transposes_ && (is_forced || !job.is_small()) && tile_kernel(planner, job, std::nullopt) == nullptr;
  }

  [[nodiscard]] bool suit(const View& view) const {
    return view.is_too_sparse(job_.row.length, planner_.max_span()) ||
           (packs_interleaved_ && is_across(view));
  }

  void add(const View& to, const View& from) const {
    const auto plan = transposes_ && (is_across(to) || is_across(from)) ? plan_transpose : plan_copy;
    plan(planner_, to, from, job_.row.length, job_.layout);
  }

 private:
  static bool is_across(const View& view) {
    return view.data != 0 && std::abs(view.strides[0]) < std::abs(view.step);
  }

  Planner& planner_;
  const RowSort& job_;
  bool transposes_;
  bool packs_interleaved_;
};

}  // namespace

const Kernel* first_holding(const std::vector<const Kernel*>& kernels, i64 slots) {
  const auto found = std::ranges::find_if(kernels, [&](auto* kernel) { return kernel->slots() >= slots; });
  return found == kernels.end() ? nullptr : *found;
}

bool RowSort::has_dense_rows(const Planner& planner) const {
  const auto is_dense = [&](const View& view) {
    return view.data == 0 || (view.step == 1 && view.columns_within(planner.max_span()) >= row.length);
  };
  return is_dense(input.keys) && is_dense(input.payload) && is_dense(results.keys) &&
         is_dense(results.payload);
}

void RowSort::for_each_box(const Planner& planner, const Records& from, const Records& to, i64 first, i64 end,
                           const std::function<void(const Box&)>& visit) const {
  Box whole({from.keys, from.payload, to.keys, to.payload}, layout, first, end);
  whole.arrange(2, kShortAxis);
  whole.for_each_part(3, planner.max_span(), 0, visit);
}

void RowSort::sort_pieces(Planner& planner, const Kernel& kernel, i64 piece, int row_bits,
                          const Records& from, const Records& to, i64 first, i64 end) const {
  for_each_box(planner, from, to, first, end,
               [&](const Box& box) { sort_box(planner, kernel, piece, row_bits, box); });
}

void RowSort::sort_box(Planner& planner, const Kernel& kernel, i64 piece, int row_bits,
                       const Box& box) const {
  const Bound bound = planner.bind(box, planner.fallback_flags());
  auto constants = Planner::tiled<SortConstants>(box, bound);
  constants.order = order_of(field, row.key_bytes);
  constants.shape = planner.shape(kernel, row_bits, piece);
  std::tie(constants.position_low, constants.position_high) = halves(box.axis(0).first);
  const i64 row_groups = ceil_div(box.axis(1).size, kernel.slots() >> row_bits);
  planner.add_tiled(kernel, ceil_div(box.axis(0).size, piece) * row_groups * box.axis(2).size, bound,
                    constants);
}

// An input without a single stride also goes through a packed copy.
Planned plan(Planner& planner, const SortPairs& pairs, const void* workspace, Mode mode) {
  const SortRows& row = pairs.row;
  // Between passes, positions are kept in 32 bits if they fit.
  const int position_bytes = row.indices == nullptr ? 0 : row.length > i64{1} << 32 ? 8 : 4;
  const Records input = {view_of(row, SortRows::kInput),
                         pairs.payload == nullptr
                             ? View{0, position_bytes}
                             : View{address_of(pairs.payload), row.index_bytes, pairs.payload_step}};
  const Records results = {view_of(row, SortRows::kValues), view_of(row, SortRows::kIndices)};
  RowSort job = {row, pairs.field, row.scattered ? Layout{} : row.layout, input, results};
  const PackedCopies copies(planner, job);
  Arena arena(workspace);
  for (View Records::* const part : {&Records::keys, &Records::payload}) {
    const bool is_scattered = row.scattered && part == &Records::keys;
    const bool packs_input = is_scattered || copies.suit(input.*part);
    const bool packs_result = copies.suit(results.*part);
    if (!packs_input && !packs_result) continue;
    const View packed = job.scratch(arena, greater((input.*part).bytes, (results.*part).bytes));
    if (packs_result) job.results.*part = packed;
    if (packs_input) job.input.*part = packed;
    planner.fallbacks.push_back("packed_copy");
    if (!packs_input || mode == Mode::kSize) continue;
    const Layout& walk = row.layout;
    is_scattered ? plan_copy(planner, View::packed(packed.data, packed.bytes, 1, walk),
                             View::of(row.input, packed.bytes, 0, walk, SortRows::kInput), 1, walk)
                 : copies.add(packed, input.*part);
  }
  const Method method = pairs.count != nullptr ? kMergeSort : choose(planner, job);
  pairs.count != nullptr ? plan_counted_sort(planner, job, pairs, arena, mode)
                         : plan_method(planner, job, method, arena, mode);
  for (View Records::* const part : {&Records::keys, &Records::payload}) {
    if (mode == Mode::kPlan && (job.results.*part).data != (results.*part).data)
      copies.add(results.*part, job.results.*part);
  }
  return {kMethodNames[method], arena.bytes()};
}

}  // namespace ts::shader
