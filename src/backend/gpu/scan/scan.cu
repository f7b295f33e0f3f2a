// Single-pass scan with decoupled look-back (Merrill and Garland, 2016). Unlike theirs, it adds floats in the
// fixed order of core/scan_rule.h, whichever tile finishes first, so its bits never vary. Bound by memory.
//
// A tile is a part of one or more rows, with `width` threads to each. Along a row, tiles form groups of
// `width`, as do those groups, and so on; every tile and group publishes its total. A tile builds Fenwick
// trees of its threads' totals and of its groups' earlier members, whose nodes are the partial sums of that
// order. Blocks take their tiles in order from a counter, so they wait only for blocks that have started.
#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {
namespace {

constexpr int kThreads = 256;
[[maybe_unused]] constexpr int kResidentBlocks = 4;  // Allows each thread 64 registers.
constexpr int kLongBytesPerThread = 128;             // Large tiles make few look-backs.
constexpr int kShortBytesPerThread = 32;             // For short rows, and devices with little shared memory.
constexpr int kMinLongRow = 129;  // Shorter rows would leave most of a large tile's slots empty.
constexpr int kRowsAcross = 32;   // On a strided axis, so that a tile uses whole cache lines.

// Nanoseconds before a tile first polls for earlier totals, and between polls. Polling sooner only slows the
// tiles that have yet to publish theirs.
struct Waits {
  int first;
  int later;
};
constexpr Waits kWaits = {1000, 200};
constexpr Waits kBusyWaits = {2200, 600};       // Totals come later when memory is busy.
constexpr int kBusyTilesPerMultiprocessor = 8;  // With more tiles of wide elements, it is.

struct ScanPlan {
  int items;  // For each thread.
  int width_bits;
  bool across;  // Neighbouring threads take neighbouring rows.
  i64 row_groups;
  i64 tiles;           // To a row.
  i64 totals_per_row;  // Of tiles, then of groups of each size.
  Waits waits;
  u32* tickets;
  u64* totals;  // Each word holds 32 bits of a total, below a flag that says it is there.
  Scan job;
};

template <class Arithmetic, int kItems>
class ScanTile {
  using Value = typename Arithmetic::Value;
  using Bits = typename Arithmetic::Bits;
  static constexpr int kWords = sizeof(Value) / 4;
  struct Words {
    u32 of[kWords];
  };

 public:
  struct Shared {
    Bits staged[kThreads * (kItems + 1)];  // The spare word keeps threads off each other's banks.
    Value partial[kThreads];
    i64 tile;
  };

  TS_DEVICE ScanTile(const ScanPlan& plan, i64 number)
      : plan_(plan), job_(plan.job), arithmetic_(job_.rule), width_(1 << plan.width_bits) {
    const int thread = lanes::thread_index();
    const int rows = kThreads >> plan.width_bits;
    tile_ = plan.row_groups == 1 ? number
            : plan.across        ? quotient(number, plan.row_groups)
                                 : number - quotient(number, plan.tiles) * plan.tiles;
    const i64 row_group = plan.row_groups == 1 ? 0
                          : plan.across        ? number - tile_ * plan.row_groups
                                               : quotient(number, plan.tiles);
    thread_stride_ = plan.across ? rows : 1;
    rank_ = plan.across ? thread >> (kThreadBits - plan.width_bits) : thread & (width_ - 1);
    row_ = row_group * rows + (plan.across ? thread & (rows - 1) : thread >> plan.width_bits);
  }

  TS_DEVICE void run() const {
    const i64 first = (tile_ << plan_.width_bits) * kItems;
    Offsets start = job_.layout.offsets(lesser(row_, job_.rows - 1));
    for (int i = 0; i < kOperands; ++i) start.of[i] += first * job_.step.of[i];
    const int length =
        row_ < job_.rows ? static_cast<int>(lesser<i64>(job_.length - first, width_ * kItems)) : 0;

    load(start.of[Scan::kInput], length);
    Results results;
    build_tree(scan_own(results));
    const Value total = tree_node(width_ - 1);
    if (plan_.tiles > 1 && is_publisher()) publish(row_totals() + tile_ * kWords, total);
    add_earlier(rank_, results);
    if (plan_.tiles > 1) look_back(total, results);
    stage(results);
    if (job_.exclusive && tile_ == 0 && rank_ == 0) staged(0) = static_cast<Bits>(job_.rule.empty);
    store(start.of[Scan::kOut], length);
  }

 private:
  static constexpr int kThreadBits = index_bits(kThreads);
  static constexpr bool kIsOrdered = std::is_floating_point_v<Value>;
  // Floats take each earlier block's total in turn. For the others, one value stands for all that is earlier.
  using Results = Value[kIsOrdered ? kItems : 1];

  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }
  TS_DEVICE static Bits& staged(int item) {
    return shared().staged[lanes::thread_index() * (kItems + 1) + item];
  }

  // A thread scans consecutive elements. So that accesses coalesce, this many lanes load and store them
  // striped, and transpose them through shared memory.
  [[nodiscard]] TS_DEVICE int sharers() const { return plan_.across ? 1 : lesser(width_, lanes::kLanes); }

  // Calls visit(its staged place, its address) for each element that this thread moves.
  template <class Element, class Visit>
  TS_DEVICE void for_each_moved(Element* data, i64 step, int length, Visit visit) const {
    const int lane = rank_ & (sharers() - 1);
    const int first = (rank_ - lane) * kItems + lane;
    Bits* const slots = shared().staged + (lanes::opaque(lanes::thread_index()) - lane) * (kItems + 1);
    data += first * step;
    if (step == 1 && sharers() == lanes::kLanes) {
      const int own = lanes::lane_index();
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (item * lanes::kLanes < length - first)
          visit(slots[own + own / kItems + item * (lanes::kLanes + lanes::kLanes / kItems)],
                data + item * lanes::kLanes);
      }
      return;
    }
    const int stride = sharers();
    TS_UNROLL
    for (int item = 0; item < kItems; ++item, data += stride * step) {
      const u32 within = item * stride + lane;
      if (item * stride < length - first) visit(slots[within + within / kItems], data);
    }
  }

  template <class Element>
  struct alignas(lanes::Quad) Packed {
    Element of[sizeof(lanes::Quad) / sizeof(Element)];
  };

  // A warp moves narrow elements a quad at a time, if all exist and are aligned and contiguous. Calls
  // visit(their staged places, their address), or else returns false.
  template <class Element, class Visit>
  TS_DEVICE bool for_each_quad(Element* data, i64 step, int length, Visit visit) const {
    constexpr int kInQuad = sizeof(lanes::Quad) / sizeof(Element);
    if constexpr (sizeof(Element) <= 2 && kItems >= kInQuad * 2) {
      const int lane = lanes::lane_index();
      const int first = (rank_ - lane) * kItems;
      if (step != 1 || sharers() != lanes::kLanes || length - first < lanes::kLanes * kItems ||
          lanes::bytes_to_quad(data) != 0)
        return false;
      Bits* const slots = shared().staged + (lanes::thread_index() - lane) * (kItems + 1);
      TS_UNROLL
      for (int quad = 0; quad < kItems / kInQuad; ++quad) {
        const u32 within = (quad * lanes::kLanes + lane) * kInQuad;
        visit(slots + within + within / kItems, data + first + within);
      }
      return true;
    }
    return false;
  }

  template <class Body>
  TS_DEVICE void with_input_type(Body body) const {
    if constexpr (std::is_same_v<Arithmetic, IntegerSum<u64, true>>) {
      if (job_.rule.input_bytes < 8) return with_element_type<u32>(job_.rule.input_bytes, body);
    }
    with_element_type<Bits>(job_.rule.input_bytes, body);
  }

  // What lies past a row's end comes after all of it, so it may be anything.
  TS_DEVICE void load(i64 start, int length) const {
    with_input_type([&](auto element) {
      using Element = decltype(element);
      const Element* input = static_cast<const Element*>(job_.input) + start;
      const auto unpack = [](Bits* slots, const Element* from) {
        const auto packed = same_bits<Packed<Element>>(*reinterpret_cast<const lanes::Quad*>(from));
        TS_UNROLL
        for (const Element one : packed.of) *slots++ = one;
      };
      if (for_each_quad(input, job_.step.of[Scan::kInput], length, unpack)) return;
      for_each_moved(input, job_.step.of[Scan::kInput], length, [](Bits& slot, const Element* from) {
        if constexpr (sizeof(Element) == sizeof(Bits)) {
          lanes::start_copy(&slot, from);
        } else {
          slot = *from;
        }
      });
    });
    lanes::finish_copies();
    lanes::warp_sync();
  }

  TS_DEVICE void store(i64 start, int length) const {
    lanes::warp_sync();
    with_element_type<Bits>(job_.rule.out_bytes, [&](auto element) {
      using Element = decltype(element);
      Element* const out = static_cast<Element*>(job_.out) + start;
      const auto pack = [](const Bits* slots, Element* to) {
        Packed<Element> packed;
        TS_UNROLL
        for (Element& one : packed.of) one = static_cast<Element>(*slots++);
        *reinterpret_cast<lanes::Quad*>(to) = same_bits<lanes::Quad>(packed);
      };
      if (for_each_quad(out, job_.step.of[Scan::kOut], length, pack)) return;
      for_each_moved(out, job_.step.of[Scan::kOut], length,
                     [](const Bits& slot, Element* to) { *to = static_cast<Element>(slot); });
    });
  }

  TS_DEVICE static Value from_lane(Value value, int lane) {
    auto words = same_bits<Words>(value);
    TS_UNROLL
    for (u32& word : words.of) word = lanes::shuffle(word, lane & (lanes::kLanes - 1));
    return same_bits<Value>(words);
  }

  // Starts the results of this thread's elements, and returns their total.
  TS_DEVICE Value scan_own(Results& results) const {
    if constexpr (kIsOrdered) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) results[item] = arithmetic_.read(staged(item));
      TS_UNROLL
      for (int level = 0; level < index_bits(kItems); ++level) {
        TS_UNROLL
        for (int item = 0; item < kItems; ++item) {
          if ((item >> level & 1) != 0) results[item] += results[(item >> level << level) - 1];
        }
      }
      const Value total = results[kItems - 1];
      if (job_.exclusive) {
        TS_UNROLL
        for (int item = kItems - 1; item > 0; --item) results[item] = results[item - 1];
        results[0] = arithmetic_.identity();
      }
      return total;
    } else {
      Value total = results[0] = arithmetic_.identity();
      TS_UNROLL
      for (int item = 0; item < kItems; ++item)
        total = Arithmetic::combine(total, arithmetic_.read(staged(item)));
      return total;
    }
  }

  TS_DEVICE void stage(const Results& results) const {
    Value running = results[0];
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      if constexpr (kIsOrdered) {
        staged(item) = arithmetic_.written(results[item]);
      } else {
        const Value next = Arithmetic::combine(running, arithmetic_.read(staged(item)));
        staged(item) = arithmetic_.written(job_.exclusive ? running : next);
        running = next;
      }
    }
  }

  // The threads of a row lie `thread_stride_` apart.
  [[nodiscard]] TS_DEVICE Value& tree_node(int rank) const {
    return shared().partial[lanes::thread_index() + (rank - rank_) * thread_stride_];
  }

  // From one value for each thread of a row. Node r is the total of the longest aligned block that ends at r.
  TS_DEVICE void build_tree(Value value) const {
    const int in_warp = lesser(greater(lanes::kLanes / thread_stride_, 1), width_);
    const auto ends_block = [&](int size) { return ((rank_ + 1) & (size - 1)) == 0; };
    for (int half = 1; half < in_warp; half *= 2) {
      const Value earlier = from_lane(value, lanes::lane_index() - half * thread_stride_);
      if (ends_block(2 * half)) value = Arithmetic::combine(earlier, value);
    }
    lanes::barrier();
    tree_node(rank_) = value;
    lanes::barrier();
    for (int half = in_warp; half < width_; half *= 2) {
      if (ends_block(2 * half))
        tree_node(rank_) = value = Arithmetic::combine(tree_node(rank_ - half), value);
      lanes::barrier();
    }
  }

  // Adds the blocks that make up the tree's first `count` values, the nearest first.
  TS_DEVICE void add_earlier(int count, Results& results) const {
    TS_NO_UNROLL
    for (; count > 0; count &= count - 1) {
      const Value block = tree_node(count - 1);
      TS_UNROLL
      for (Value& result : results) result = Arithmetic::combine(block, result);
    }
  }

  [[nodiscard]] TS_DEVICE bool is_publisher() const { return row_ < job_.rows && rank_ == 0; }
  [[nodiscard]] TS_DEVICE u64* row_totals() const {
    return plan_.totals + lesser(row_, job_.rows - 1) * plan_.totals_per_row * kWords;
  }

  TS_DEVICE void look_back(Value total, Results& results) const {
    u64* totals = row_totals();
    bool completes = true;  // Whether this tile is the last of its group.
    TS_NO_UNROLL
    for (i64 member = tile_, members = plan_.tiles; members > 1;) {
      const int earlier = static_cast<int>(member) & (width_ - 1);
      const u64* const group = totals + (member - earlier) * kWords;
      if (member == tile_ && earlier > 0) lanes::pause(plan_.waits.first);
      completes &= earlier == width_ - 1;
      totals += members * kWords;
      member >>= plan_.width_bits;
      members = (members + width_ - 1) >> plan_.width_bits;
      if (earlier == 0) continue;
      build_tree(row_ < job_.rows && rank_ < earlier ? await(group + rank_ * kWords) : total);
      total = tree_node(width_ - 1);
      if (completes && members > 1 && is_publisher()) publish(totals + member * kWords, total);
      add_earlier(earlier, results);
    }
  }

  TS_DEVICE static void publish(u64* to, Value value) {
    const auto words = same_bits<Words>(value);
    TS_UNROLL
    for (int i = 0; i < kWords; ++i) lanes::publish(to + i, u64{1} << 32 | words.of[i]);
  }

  TS_DEVICE Value await(const u64* from) const {
    while (true) {
      Words words;
      u64 present = 1;
      TS_UNROLL
      for (int i = 0; i < kWords; ++i) {
        const u64 word = lanes::load_published(from + i);
        words.of[i] = static_cast<u32>(word);
        present &= word >> 32;
      }
      if (present != 0) return same_bits<Value>(words);
      lanes::await_other_block(plan_.waits.later);
    }
  }

  const ScanPlan& plan_;
  const Scan& job_;
  Arithmetic arithmetic_;
  int width_;
  int thread_stride_;
  int rank_;
  i64 row_;
  i64 tile_;
};

template <class Tile>
TS_KERNEL(kThreads, kResidentBlocks)
scan_tiles(TS_ARGUMENT ScanPlan plan, i64 first_block) {
  i64 number = first_block + lanes::block_index();
  lanes::follow_earlier_kernel();
  if (plan.tiles > 1) {
    i64& drawn = reinterpret_cast<typename Tile::Shared*>(lanes::shared_memory())->tile;
    if (lanes::thread_index() == 0) drawn = lanes::atomic_add(plan.tickets, 1);
    lanes::barrier();
    number = drawn;
  }
  Tile(plan, number).run();
}

struct Launch {
  void (*kernel)(ScanPlan, i64);
  size_t shared_bytes;
  size_t workspace_bytes;
  ScanPlan plan;
};

template <class Arithmetic, int kBytesPerThread>
Launch plan_launch(const Scan& job) {
  using Tile = ScanTile<Arithmetic, kBytesPerThread / sizeof(typename Arithmetic::Bits)>;
  ScanPlan plan = {};
  plan.job = job;
  plan.items = kBytesPerThread / sizeof(typename Arithmetic::Bits);
  plan.across = job.is_across();
  const int rows_bits = plan.across ? index_bits(lesser<i64>(job.rows, kRowsAcross)) : 0;
  plan.width_bits = lesser(index_bits(ceil_div(job.length, plan.items)), index_bits(kThreads) - rows_bits);
  plan.row_groups = ceil_div(job.rows, kThreads >> plan.width_bits);
  plan.tiles = ceil_div(job.length, i64{plan.items} << plan.width_bits);
  for (i64 members = plan.tiles; members > 1; members = ceil_div(members, 1 << plan.width_bits))
    plan.totals_per_row += members;
  const size_t words = job.rows * plan.totals_per_row * (sizeof(typename Arithmetic::Value) / 4);
  return {scan_tiles<Tile>, sizeof(typename Tile::Shared), words == 0 ? 0 : (words + 1) * sizeof(u64), plan};
}

Launch plan_launch(const Scan& job, const DeviceLimits& limits) {
  Launch chosen;
  with_scan_types(job.rule, [&]<class Arithmetic>(auto /*in*/, auto /*out*/, Arithmetic /*arithmetic*/) {
    chosen = plan_launch<Arithmetic, kLongBytesPerThread>(job);
    if (chosen.shared_bytes > limits.shared_bytes || job.length < kMinLongRow)
      chosen = plan_launch<Arithmetic, kShortBytesPerThread>(job);
  });
  const i64 tiles = chosen.plan.row_groups * chosen.plan.tiles;
  const bool is_busy =
      job.rule.out_bytes >= 4 && tiles > i64{kBusyTilesPerMultiprocessor} * limits.multiprocessors;
  chosen.plan.waits = is_busy ? kBusyWaits : kWaits;
  return chosen;
}

}  // namespace

size_t GpuPrimitives::scan_workspace(const Scan& job, const Queue& queue) const {
  return plan_launch(job, runtime::limits(queue.device)).workspace_bytes;
}

void GpuPrimitives::scan(const Scan& job, void* workspace, const Queue& queue) {
  const Target target(queue, "scan", "decoupled_lookback");
  Launch chosen = plan_launch(job, target.limits);
  if (chosen.workspace_bytes > 0) {
    clear(workspace, chosen.workspace_bytes, target);
    chosen.plan.tickets = static_cast<u32*>(workspace);
    chosen.plan.totals = static_cast<u64*>(workspace) + 1;
  }
  launch("scan_tiles", chosen.kernel, chosen.plan,
         {chosen.plan.row_groups * chosen.plan.tiles, kThreads, chosen.shared_bytes}, target, true);
}

}  // namespace ts::gpu
