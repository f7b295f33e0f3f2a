/* The C ABI of tensorsort. Every call is thread-safe, and none throws or aborts. */
#ifndef TENSORSORT_TENSORSORT_H_
#define TENSORSORT_TENSORSORT_H_

#include <stddef.h>
#include <stdint.h>

#define TS_VERSION "0.2.0"

/* The library's own build sets this. A caller defines nothing, for a static library or a DLL. */
#ifndef TS_API
#if defined(__GNUC__) && !defined(_WIN32)
#define TS_API __attribute__((visibility("default")))
#else
#define TS_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Tensors are DLPack's. Include <dlpack/dlpack.h> first and ts_tensor is DLTensor itself; otherwise it is a
 * struct with the same fields and layout. */
#ifdef DLPACK_DLPACK_H_
typedef DLDevice ts_device;
typedef DLDataType ts_dtype;
typedef DLTensor ts_tensor;
#else
typedef struct ts_device {
  int32_t device_type; /* TS_DEVICE_* */
  int32_t device_id;
} ts_device;

typedef struct ts_dtype {
  uint8_t code; /* TS_CODE_* */
  uint8_t bits;
  uint16_t lanes; /* 1 */
} ts_dtype;

typedef struct ts_tensor {
  void* data;
  ts_device device;
  int32_t ndim;
  ts_dtype dtype;
  int64_t* shape;
  int64_t* strides; /* In elements; NULL for C order. */
  uint64_t byte_offset;
} ts_tensor;
#endif

/* DLPack's numbers for devices and types. */
enum {
  TS_DEVICE_CPU = 1,
  TS_DEVICE_CUDA = 2,
  TS_DEVICE_CUDA_HOST = 3,
  TS_DEVICE_VULKAN = 7,
  TS_DEVICE_METAL = 8,
  TS_DEVICE_ROCM = 10,
  TS_DEVICE_ROCM_HOST = 11,
  TS_DEVICE_CUDA_MANAGED = 13,
  TS_DEVICE_WEBGPU = 15
};
enum {
  TS_CODE_INT = 0,
  TS_CODE_UINT = 1,
  TS_CODE_FLOAT = 2,
  TS_CODE_OPAQUE = 3,
  TS_CODE_BFLOAT = 4,
  TS_CODE_COMPLEX = 5,
  TS_CODE_BOOL = 6,
  TS_CODE_FLOAT8_E4M3FN = 10,
  TS_CODE_FLOAT8_E5M2 = 12
};

typedef enum ts_status {
  TS_OK = 0,
  TS_ERROR_TYPE = 1,       /* An element type. */
  TS_ERROR_VALUE = 2,      /* A shape, device, range or overlap. */
  TS_ERROR_INDEX = 3,      /* An axis or an index. */
  TS_ERROR_MEMORY = 4,     /* An allocation failed. */
  TS_ERROR_BACKEND = 5,    /* A back end is missing or failed. */
  TS_ERROR_INTERRUPTED = 6 /* The context's `should_stop` asked for it. */
} ts_status;

enum {
  TS_NAN_LARGEST = 0, /* Above +inf: last ascending, first descending. */
  TS_NAN_LAST = 1,    /* Last in both directions. */
  TS_NAN_TOTAL = 2    /* IEEE 754 totalOrder, which also puts -0.0 before +0.0. */
};

/* As an axis: the whole tensor in C order, as one row. */
#define TS_AXIS_NONE INT32_MIN

enum {
  TS_BY_VALUE = 0,
  TS_BY_ABS = 1 /* By magnitude. A signed type's lowest value is the greatest. */
};

/* Option structs start with their own size so that they can grow. Start from the _INIT value; a NULL
 * pointer stands for that value. */
typedef struct ts_sort_options {
  size_t size;
  int32_t axis;
  int32_t descending;
  int32_t nan; /* TS_NAN_* */
  int32_t by;  /* TS_BY_*, for the three sorts along an axis and for ts_kthvalue. */
} ts_sort_options;
#define TS_SORT_OPTIONS_INIT {sizeof(ts_sort_options), -1, 0, TS_NAN_LARGEST, TS_BY_VALUE}

/* As an end bit: the width of the key's type. */
#define TS_ALL_BITS INT32_MIN

typedef struct ts_key_options {
  size_t size;
  int32_t begin_bit; /* Keys are compared by bits [begin_bit, end_bit) of their ordered form. */
  int32_t end_bit;
  int32_t descending;
  int32_t nan; /* TS_NAN_* */
  /* Unless NULL, one integer on the keys' device. Only that many leading elements are sorted. The rest of a
   * result is unspecified, but stays as it is in place. Under TS_CHECK_NEVER, a bad one on a GPU is clamped.
   */
  const ts_tensor* count;
} ts_key_options;
#define TS_KEY_OPTIONS_INIT {sizeof(ts_key_options), 0, TS_ALL_BITS, 0, TS_NAN_LARGEST, NULL}

enum { TS_SCAN_SUM = 0, TS_SCAN_MIN = 1, TS_SCAN_MAX = 2 };

typedef struct ts_scan_options {
  size_t size;
  int32_t axis;
  int32_t op;        /* TS_SCAN_* */
  int32_t exclusive; /* If set, each result leaves out its own element. */
  int32_t reserved;
} ts_scan_options;
#define TS_SCAN_OPTIONS_INIT {sizeof(ts_scan_options), -1, TS_SCAN_SUM, 0, 0}

typedef struct ts_topk_options {
  size_t size;
  int32_t axis;
  int32_t largest;
  int32_t sorted;          /* If not set, the results are in index order. */
  int32_t nan;             /* TS_NAN_* */
  const ts_tensor* starts; /* Unless NULL, each row's first column that takes part. */
  const ts_tensor* mask;   /* Unless NULL, bools that broadcast against `x`. False elements take no part. */
  int32_t by;              /* TS_BY_* */
  int32_t reserved;
} ts_topk_options;
#define TS_TOPK_OPTIONS_INIT {sizeof(ts_topk_options), -1, 1, 1, TS_NAN_LARGEST, NULL, NULL, TS_BY_VALUE, 0}

/* NumPy's methods. The first and the fifth interpolate, and the others pick an element. */
enum {
  TS_QUANTILE_LINEAR = 0,
  TS_QUANTILE_LOWER = 1,
  TS_QUANTILE_HIGHER = 2,
  TS_QUANTILE_NEAREST = 3,
  TS_QUANTILE_MIDPOINT = 4,
  TS_QUANTILE_INVERTED_CDF = 5
};
enum { TS_NAN_PROPAGATE = 0, TS_NAN_OMIT = 1 };

typedef struct ts_quantile_options {
  size_t size;
  int32_t axis;
  int32_t method;   /* TS_QUANTILE_* */
  int32_t nan;      /* TS_NAN_PROPAGATE or TS_NAN_OMIT */
  int32_t keepdims; /* If set, the reduced axes stay in the result, with a size of 1. */
  uint64_t axes;    /* Unless 0, it replaces `axis`: bit i stands for axis -1 - i. */
} ts_quantile_options;
#define TS_QUANTILE_OPTIONS_INIT \
  {sizeof(ts_quantile_options), TS_AXIS_NONE, TS_QUANTILE_LINEAR, TS_NAN_PROPAGATE, 0, 0}

/* What equal elements get: the mean, the least or the greatest of their places; one more than the elements
 * before them have; or each its own place. */
enum { TS_RANK_AVERAGE = 0, TS_RANK_MIN = 1, TS_RANK_MAX = 2, TS_RANK_DENSE = 3, TS_RANK_ORDINAL = 4 };

typedef struct ts_rank_options {
  size_t size;
  int32_t axis;
  int32_t method; /* TS_RANK_* */
  int32_t descending;
  int32_t nan; /* TS_NAN_LARGEST, TS_NAN_LAST or TS_NAN_TOTAL */
} ts_rank_options;
#define TS_RANK_OPTIONS_INIT {sizeof(ts_rank_options), -1, TS_RANK_AVERAGE, 0, TS_NAN_LARGEST}

/* The filters apply in this order. A tensor, unless NULL, replaces its scalar, and broadcasts against the
 * rows. It holds integers for `top_k`, and float32 or float64 for the others. */
typedef struct ts_sampling_options {
  size_t size;
  double temperature; /* 0 keeps only the first maximum. */
  int64_t top_k;      /* 0 and -1 are off. */
  double top_p;
  double min_p;
  const ts_tensor* row_temperature;
  const ts_tensor* row_top_k;
  const ts_tensor* row_top_p;
  const ts_tensor* row_min_p;
  /* Unless NULL, int32[..., ceil(tokens / 32)]. Token t may be drawn if bit t % 32 of word t / 32 is set.
   * This applies before the filters. */
  const ts_tensor* allowed;
  /* The rest is for drawing. With `has_seed` or `row_seed`, seeds and steps stand for the uniform numbers. */
  int32_t n; /* Draws from each row, along one more axis; 0 for one draw, and no such axis. */
  int32_t has_seed;
  uint64_t seed;
  int64_t step;
  const ts_tensor* row_seed; /* Integers: exactly one for each row, or else 0-d. */
  const ts_tensor* row_step;
} ts_sampling_options;
#define TS_SAMPLING_OPTIONS_INIT \
  {sizeof(ts_sampling_options), 1.0, 0, 1.0, 0.0, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL}

/* A tensor, unless NULL, replaces its scalar, and broadcasts against the rows. It holds float32 or float64.
 */
typedef struct ts_penalty_options {
  size_t size;
  double repetition;
  double presence;
  double frequency;
  const ts_tensor* row_repetition;
  const ts_tensor* row_presence;
  const ts_tensor* row_frequency;
} ts_penalty_options;
#define TS_PENALTY_OPTIONS_INIT {sizeof(ts_penalty_options), 1.0, 0.0, 0.0, NULL, NULL, NULL}

enum { TS_SCORE_SOFTMAX = 0, TS_SCORE_SIGMOID = 1 };
enum { TS_GROUP_SCORE_TOP2 = 0, TS_GROUP_SCORE_MAX = 1 };

typedef struct ts_routing_options {
  size_t size;
  int32_t score;       /* TS_SCORE_* */
  int32_t groups;      /* Equal groups of neighbouring experts. */
  int32_t top_groups;  /* Experts are chosen from this many of them. */
  int32_t group_score; /* TS_GROUP_SCORE_*: the sum of a group's best two, or its best. */
  int32_t renormalize; /* If set, the weights are divided by their sum before they are scaled. */
  int32_t reserved;
  double scale;
  const ts_tensor* bias; /* Unless NULL, floats [experts]. They are added to the scores only to choose. */
} ts_routing_options;
#define TS_ROUTING_OPTIONS_INIT \
  {sizeof(ts_routing_options), TS_SCORE_SOFTMAX, 1, 1, TS_GROUP_SCORE_TOP2, 1, 0, 1.0, NULL}

enum { TS_SIDE_LEFT = 0, TS_SIDE_RIGHT = 1 };

typedef struct ts_search_options {
  size_t size;
  int32_t side;       /* TS_SIDE_* */
  int32_t descending; /* This and `nan` are those of the sort that made the array. */
  int32_t nan;        /* TS_NAN_* */
  int32_t reserved;
} ts_search_options;
#define TS_SEARCH_OPTIONS_INIT {sizeof(ts_search_options), TS_SIDE_LEFT, 0, TS_NAN_LARGEST, 0}

/* What a call does about numbers on a GPU that may be bad. Numbers on the host are always checked. */
enum {
  /* It waits for the GPU, and fails on a bad index, offset or length. While a CUDA or HIP stream is being
   * captured, it queues a device-side assertion instead. A recorded shader call is refused. */
  TS_CHECK_DEFAULT = 0,
  TS_CHECK_ALL = 1,    /* The same, and it waits to check sampling parameters too. */
  TS_CHECK_NEVER = -1, /* It never waits. Each operation says what a bad number then gives. */
  TS_CHECK_ASSERT = -2 /* It never waits, and acts as the default does during a capture. */
};

/* What a call stores in the context's `status`. */
enum {
  TS_BAD_INDICES = 1,
  TS_BAD_OFFSETS = 2,
  TS_BAD_LENGTHS = 3,
  TS_BAD_STARTS = 4,
  TS_BAD_HISTORY = 5,
  TS_BAD_K = 6,
  TS_BAD_COUNT = 7
};

enum {
  TS_EVENT_METHOD = 0,  /* A primitive starts, with the method that it chose. */
  TS_EVENT_LAUNCH = 1,  /* A kernel is launched, or a shader dispatched. */
  TS_EVENT_FALLBACK = 2 /* The data made a slower method necessary. */
};

/* One step of a call. Its strings are valid until the function that receives it returns. */
typedef struct ts_event {
  int32_t kind;          /* TS_EVENT_* */
  int32_t group_threads; /* For a launch: the threads of each block or workgroup. */
  int64_t groups;        /* For a launch: how many of those. */
  const char* primitive; /* For a method: "sort_rows", "select", ... */
  const char* name;      /* Of the method or the kernel. */
} ts_event;

/* Where and with what an operation runs. */
typedef struct ts_context {
  size_t size;
  const char* backend;     /* "cpu", "cuda", ...; NULL for where the data lives. */
  void* stream;            /* The GPU stream to queue on; NULL for the default stream. See also shader.h. */
  void* workspace;         /* Device memory aligned to 16 bytes; NULL to draw on the library's pool. */
  size_t workspace_bytes;  /* The size of `workspace`. */
  size_t* workspace_query; /* If set, the call only checks its arguments and stores the workspace it needs. */
  int32_t threads;         /* CPU threads; 0 for ts_get_num_threads(). */
  int32_t check;           /* TS_CHECK_* */
  /* If set, a uint32 on the GPU. The call then runs as under TS_CHECK_NEVER, and stores TS_BAD_* here if an
   * index, offset, length, count, rank or token id is bad. Otherwise it leaves the word as it is. */
  void* status;
  /* If set, a CPU call asks this now and then, on the calling thread, and fails if the answer is not 0. A
   * result may then be partly written, but no element of an input is lost. */
  int32_t (*should_stop)(void* argument);
  void* should_stop_argument;
  /* If set, it receives each step of the call, one at a time, on any thread. With `workspace_query` nothing
   * runs, and it receives the methods and launches that the call would have. */
  void (*explain)(void* argument, const ts_event* event);
  void* explain_argument;
  /* If set, the name of a method to use wherever it can do the job. It changes the time, never the result. */
  const char* method;
  /* If set and `workspace` is not, a call that needs one asks this for it, on the calling thread. NULL
   * is an allocation that failed. */
  void* (*allocate_workspace)(void* argument, size_t bytes);
  void* allocate_workspace_argument;
  /* If not 0, the call only compiles its pipelines, at each length from this one up. See shader.h. */
  int64_t prepare_from;
} ts_context;
#define TS_CONTEXT_INIT \
  {sizeof(ts_context),  \
   NULL,                \
   NULL,                \
   NULL,                \
   0,                   \
   NULL,                \
   0,                   \
   TS_CHECK_DEFAULT,    \
   NULL,                \
   NULL,                \
   NULL,                \
   NULL,                \
   NULL,                \
   NULL,                \
   NULL,                \
   NULL,                \
   0}

/* Stable sorts along one axis. Results have the shape of `x` (one axis for TS_AXIS_NONE) and any strides.
 * `values` has the type of `x`; `indices` is int64, int32 or uint32. A result may be `x` itself. */
TS_API ts_status ts_sort(const ts_tensor* x, const ts_tensor* values, const ts_sort_options* options,
                         const ts_context* context);
TS_API ts_status ts_argsort(const ts_tensor* x, const ts_tensor* indices, const ts_sort_options* options,
                            const ts_context* context);
TS_API ts_status ts_sort_with_indices(const ts_tensor* x, const ts_tensor* values, const ts_tensor* indices,
                                      const ts_sort_options* options, const ts_context* context);

/* out[..., i, ...] = x[..., indices[..., i, ...], ...]. The other axes broadcast, and negative indices count
 * from the end. Under TS_CHECK_NEVER, an index out of range on a GPU yields zero bits. */
TS_API ts_status ts_take_along_axis(const ts_tensor* x, const ts_tensor* indices, const ts_tensor* out,
                                    int32_t axis, const ts_context* context);

/* Stable sorts of a whole tensor in C order, as one sequence. `values` has as many elements as `keys`, of 1,
 * 2, 4, 8 or 16 bytes each. A result has its input's type and number of elements, in any shape, and may be
 * that input itself. */
TS_API ts_status ts_sort_keys(const ts_tensor* keys, const ts_tensor* out, const ts_key_options* options,
                              const ts_context* context);
TS_API ts_status ts_sort_pairs(const ts_tensor* keys, const ts_tensor* values, const ts_tensor* keys_out,
                               const ts_tensor* values_out, const ts_key_options* options,
                               const ts_context* context);

/* Sorts each x[offsets[i]:offsets[i + 1]] of a one-axis `x`, and copies what lies outside them. `indices`
 * count from the start of `x`; `values` may be `x` itself. Under TS_CHECK_NEVER, offsets on a GPU that
 * decrease or leave `x` make it copy all of `x` unsorted. */
TS_API ts_status ts_segmented_sort(const ts_tensor* x, const ts_tensor* offsets, const ts_tensor* values,
                                   const ts_tensor* indices, const ts_sort_options* options,
                                   const ts_context* context);

/* The first k of a stable sort along one axis, for 0 <= k <= n. Results have the shape of `x`, with k on that
 * axis. `lengths`, unless NULL, has the other axes: only that many elements of each row take part,
 * from its start. Indices count from column 0 even with `starts`. `values` may be NULL.
 * Slots left over get an index of all ones, and the type's lowest value if `largest`, or else its highest;
 * infinities count. Under TS_CHECK_NEVER, a bad start or length on a GPU is clamped. */
TS_API ts_status ts_topk(const ts_tensor* x, int64_t k, const ts_tensor* lengths, const ts_tensor* values,
                         const ts_tensor* indices, const ts_topk_options* options, const ts_context* context);
/* Element k, from 1, of a stable sort along one axis. Results have the other axes. */
TS_API ts_status ts_kthvalue(const ts_tensor* x, int64_t k, const ts_tensor* values, const ts_tensor* indices,
                             const ts_sort_options* options, const ts_context* context);

/* The same for each of the integers k[m]. Results have the shape of `x`, with m on that axis. Under
 * TS_CHECK_NEVER, a bad rank on a GPU is clamped. */
TS_API ts_status ts_kthvalues(const ts_tensor* x, const ts_tensor* k, const ts_tensor* values,
                              const ts_tensor* indices, const ts_sort_options* options,
                              const ts_context* context);

/* Quantile `q`, from 0 to 1, over one axis or several. `out` has the other axes, and any float type; or, for
 * a method that picks an element, the type of `x`. A row of NaNs alone gives NaN. */
TS_API ts_status ts_quantile(const ts_tensor* x, double q, const ts_tensor* out,
                             const ts_quantile_options* options, const ts_context* context);
/* The same for each of `q`, which holds float32 or float64, and whose axes come first in `out`. A bad one on
 * a GPU gives NaN, or an integer type's highest value, if the call does not wait. */
TS_API ts_status ts_quantiles(const ts_tensor* x, const ts_tensor* q, const ts_tensor* out,
                              const ts_quantile_options* options, const ts_context* context);

/* Each element's place in its row's order, from 1. `out` has the shape of `x` (one axis for TS_AXIS_NONE). It
 * holds float64 or float32 for TS_RANK_AVERAGE, and otherwise int64 or int32. */
TS_API ts_status ts_rank(const ts_tensor* x, const ts_tensor* out, const ts_rank_options* options,
                         const ts_context* context);

/* Whether each element equals one of `values`, which may have any shape and key type. `out` holds bools. */
TS_API ts_status ts_isin(const ts_tensor* x, const ts_tensor* values, const ts_tensor* out,
                         const ts_context* context);

/* `logits` is [..., tokens], of any float type. ts_filter_logits turns the dropped ones into -inf; `out` may
 * be `logits` itself. ts_sample draws tokens[...] by uniform[...], float32 or float64 in [0, 1), which is
 * NULL if the options have a seed. A row with nothing above -inf keeps nothing, and gives -1. So does a bad
 * parameter on a GPU, except under TS_CHECK_ALL. */
TS_API ts_status ts_filter_logits(const ts_tensor* logits, const ts_tensor* out,
                                  const ts_sampling_options* options, const ts_context* context);
TS_API ts_status ts_sample(const ts_tensor* logits, const ts_tensor* uniform, const ts_tensor* tokens,
                           const ts_sampling_options* options, const ts_context* context);
/* ts_sample, and the float32 log-softmax of the logits as given, at the tokens and at the likeliest `top` of
 * each row. `ranks` count from 1. `top_tokens` and `top_logprobs` are [..., top]. A token of -1 has a rank of
 * -1 and a log-probability of -inf. */
TS_API ts_status ts_sample_with_logprobs(const ts_tensor* logits, const ts_tensor* uniform, int64_t top,
                                         const ts_tensor* tokens, const ts_tensor* logprobs,
                                         const ts_tensor* ranks, const ts_tensor* top_tokens,
                                         const ts_tensor* top_logprobs, const ts_sampling_options* options,
                                         const ts_context* context);

/* Lowers the logits of the token ids in history[..., length], which is padded with -1. `out` may be `logits`
 * itself, and then no other logit is touched. Under TS_CHECK_NEVER, a bad id on a GPU is skipped. A bad
 * parameter on a GPU makes those logits NaN, except under TS_CHECK_ALL. */
TS_API ts_status ts_penalize(const ts_tensor* logits, const ts_tensor* history, const ts_tensor* out,
                             const ts_penalty_options* options, const ts_context* context);

/* Chooses experts[..., k], best first, from logits[..., experts], and gives their float32 weights[..., k]. */
TS_API ts_status ts_route_experts(const ts_tensor* logits, int64_t k, const ts_tensor* weights,
                                  const ts_tensor* experts, const ts_routing_options* options,
                                  const ts_context* context);

/* Where each of values[..., m] would go in sorted[..., n]. The two may have any key types, and are compared
 * exactly. The leading axes broadcast; against one row, `values` may have any shape. */
TS_API ts_status ts_searchsorted(const ts_tensor* sorted, const ts_tensor* values, const ts_tensor* out,
                                 const ts_search_options* options, const ts_context* context);

/* The distinct elements of `x`, ascending; it waits for the device, and stores their number in `count`.
 * `values`, `index` and `counts` have one axis, with room for them all; `inverse` has the shape of `x`. All
 * results but `values` may be NULL. */
TS_API ts_status ts_unique(const ts_tensor* x, const ts_tensor* values, const ts_tensor* index,
                           const ts_tensor* inverse, const ts_tensor* counts, int64_t* count,
                           const ts_context* context);

/* The same for the slices along an axis, such as the rows of a matrix for axis 0, in lexicographic order.
 * ts_take_along_axis gives the slices from `index`. The other two results may be NULL. */
TS_API ts_status ts_unique_slices(const ts_tensor* x, int32_t axis, const ts_tensor* index,
                                  const ts_tensor* inverse, const ts_tensor* counts, int64_t* count,
                                  const ts_context* context);

/* The stable order by an array of tensors of one shape and any types. The last one leads. */
TS_API ts_status ts_lexsort(const ts_tensor* keys, int32_t key_count, const ts_tensor* indices,
                            const ts_sort_options* options, const ts_context* context);

/* The same, where key i goes against the options' direction if bit i of `reversed` is set. */
#define TS_MAX_REVERSED_KEYS 63
TS_API ts_status ts_lexsort_mixed(const ts_tensor* keys, int32_t key_count, uint64_t reversed,
                                  const ts_tensor* indices, const ts_sort_options* options,
                                  const ts_context* context);

/* The positions in the flattened `ids` that hold g are order[offsets[g]:offsets[g + 1]], in input order. Ids
 * outside [0, num_groups) follow offsets[num_groups]. */
TS_API ts_status ts_group_by(const ts_tensor* ids, int64_t num_groups, const ts_tensor* order,
                             const ts_tensor* offsets, const ts_context* context);
/* The same, where each group starts at a multiple of `pad_to`. For n ids, `order` has
 * n + min(n, num_groups) * (pad_to - 1) slots, and the unused ones hold n. `inverse`, unless NULL, has the
 * shape of `ids`, and gets the slot of each. */
TS_API ts_status ts_group_by_padded(const ts_tensor* ids, int64_t num_groups, int64_t pad_to,
                                    const ts_tensor* order, const ts_tensor* offsets,
                                    const ts_tensor* inverse, const ts_context* context);

/* Running sums, minima or maxima along one axis. `out` has the shape of `x` (one axis for TS_AXIS_NONE), and
 * may be `x` itself. Each element is first converted to the type of `out`, which for floats must be a float
 * type. Integers wrap around. */
TS_API ts_status ts_scan(const ts_tensor* x, const ts_tensor* out, const ts_scan_options* options,
                         const ts_context* context);

/* Diagonal `k` lies above the main one if k > 0. Elements have 1, 2, 4, 8 or 16 bytes, and `out` any strides.
 *
 * ts_diag_embed turns x[..., n] into out[..., n + |k|, n + |k|], and writes the zeros too. ts_diagonal drops
 * two axes of `x` and adds their diagonal as the last, which is empty if `k` is past the matrix. ts_diag is
 * the first for one axis and the second for two. */
TS_API ts_status ts_diag(const ts_tensor* x, const ts_tensor* out, int64_t k, const ts_context* context);
TS_API ts_status ts_diag_embed(const ts_tensor* x, const ts_tensor* out, int64_t k,
                               const ts_context* context);
TS_API ts_status ts_diagonal(const ts_tensor* x, const ts_tensor* out, int64_t k, int32_t axis1,
                             int32_t axis2, const ts_context* context);

/* The message of this thread's last failed call, valid until its next failed call. */
TS_API const char* ts_last_error(void);

TS_API const char* ts_version(void);

/* The name of back end number `index`, whether or not it can run here; NULL past the last. */
TS_API const char* ts_backend_name(int32_t index);

/* TS_OK if the back end can run here. `description`, unless NULL, then receives its instruction set or its
 * devices, valid for the life of the process. */
TS_API ts_status ts_backend_describe(const char* name, const char** description);

/* The device that serves host data on "vulkan", "webgpu" or "metal", for the whole process: its place in the
 * back end's description, where the best comes first. At first it is 0. */
TS_API ts_status ts_choose_device(const char* backend, int32_t device_id);

/* The default number of CPU threads, from 1 to 4096. */
TS_API ts_status ts_set_num_threads(int32_t threads);
TS_API int32_t ts_get_num_threads(void);

/* Memory and stream order for bindings that link no GPU runtime. Managed and pinned host memory can be
 * allocated too. Freeing and copying wait for the device. */
TS_API ts_status ts_allocate(ts_device device, size_t bytes, void** memory);
TS_API ts_status ts_free(ts_device device, void* memory);
TS_API ts_status ts_upload(ts_device device, void* memory, const void* host, size_t bytes, void* stream);
TS_API ts_status ts_download(ts_device device, void* host, const void* memory, size_t bytes, void* stream);
/* Returns when all work queued on `stream` is done. */
TS_API ts_status ts_wait(ts_device device, void* stream);
/* Work queued on `later` from now on starts after the work now queued on `earlier`. */
TS_API ts_status ts_order_streams(ts_device device, void* earlier, void* later);

#ifdef __cplusplus
}
#endif

#endif /* TENSORSORT_TENSORSORT_H_ */
