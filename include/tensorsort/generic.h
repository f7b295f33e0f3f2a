/* Every operation through one function, with a description of its arguments and a query for the shapes and
 * types of its results. This is for bindings, which then need no code for each operation. */
#ifndef TENSORSORT_GENERIC_H_
#define TENSORSORT_GENERIC_H_

#include "tensorsort/tensorsort.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TS_MAX_RANK 64
#define TS_MAX_INPUTS 12
#define TS_MAX_OPTIONS 16
#define TS_MAX_RESULTS 8

enum {
  TS_HOLDS_KEYS = 0, /* Any type that has an order. */
  TS_HOLDS_INTEGERS = 1,
  TS_HOLDS_FLOATS = 2,
  TS_HOLDS_ANYTHING = 3 /* Elements of 1, 2, 4, 8 or 16 bytes, which are only moved. */
};

enum {
  TS_INPUT_OPTIONAL = 1,
  TS_INPUT_PER_ROW = 2,    /* One number for each row of the first input. */
  TS_INPUT_LIST = 4,       /* One tensor or more. The operation has no other input. */
  TS_INPUT_BROADCASTS = 8, /* An axis of size 1 stands for all the rows that the other inputs have there. */
  /* Its last axis is its own; the others broadcast against the first input's rows. */
  TS_INPUT_VECTOR_PER_ROW = 16,
  TS_INPUT_PER_ELEMENT = 32, /* It broadcasts against the first input. */
  TS_INPUT_SHARED = 64,      /* All of it applies to every row. */
  TS_INPUT_LEADS = 128       /* Its axes come first in the results. */
};

typedef struct ts_input {
  const char* name;
  int32_t holds; /* TS_HOLDS_* */
  int32_t flags; /* TS_INPUT_* */
} ts_input;

typedef union ts_value {
  int64_t integer;
  double real;
} ts_value;

enum {
  TS_OPTION_INTEGER = 0,
  TS_OPTION_SIZE = 1, /* An integer that may be a symbol in ts_query_results(). */
  TS_OPTION_AXIS = 2, /* An axis of the first input. */
  TS_OPTION_FLAG = 3,
  TS_OPTION_CHOICE = 4, /* A place in `choices`. */
  TS_OPTION_DTYPE = 5,  /* code << 8 | bits, or 0 to leave the type to the operation. */
  TS_OPTION_REAL = 6,   /* The one kind that is not an integer. */
  TS_OPTION_AXES = 7    /* Bit i stands for axis -1 - i of the first input. Unless 0, it replaces the axis. */
};

typedef struct ts_option {
  const char* name;
  int32_t kind; /* TS_OPTION_* */
  ts_value initial;
  const char* const* choices; /* Ends with NULL. */
} ts_option;

/* As a result's source. */
enum {
  TS_SOURCE_INDICES = -1,  /* Positions or counts, whose type the option "index_dtype" may choose. */
  TS_SOURCE_COMPUTED = -2, /* Numbers made from the first input's, whose type "dtype" may choose. */
  TS_SOURCE_FLOAT32 = -3,  /* The same, always in float32. */
  TS_SOURCE_RANKS = -4,    /* Numbers that depend only on the order, whose type "dtype" may choose. */
  TS_SOURCE_BOOL = -5
};

typedef struct ts_result {
  const char* name;
  int32_t source; /* The input whose elements it holds, and whose type it has; or TS_SOURCE_*. */
  int32_t may_be; /* A bit for each input that it may overwrite. */
} ts_result;

typedef struct ts_operation {
  const char* name;
  /* Whether rows are independent. A row is all that the axis options span, or without any, the last axis.
   * Rows also depend on their numbers while an option named "shares_seed" is set. */
  int32_t works_by_rows;
  int32_t input_count;
  int32_t option_count;
  int32_t result_count;
  ts_input inputs[TS_MAX_INPUTS];
  ts_option options[TS_MAX_OPTIONS];
  ts_result results[TS_MAX_RESULTS];
} ts_operation;

/* Operation number `index`; NULL past the last. */
TS_API const ts_operation* ts_operation_at(int32_t index);
/* NULL if there is none of that name. */
TS_API const ts_operation* ts_operation_named(const char* name);

/* A size that is not known yet, such as a compiler's dynamic dimension. The caller numbers them from 0. */
#define TS_SYMBOL(number) (INT64_MIN + (number))
#define TS_IS_SYMBOL(size) ((size) < TS_SYMBOL(INT32_MAX))
enum { TS_SIZE_ADD = 0, TS_SIZE_MULTIPLY = 1, TS_SIZE_MIN = 2, TS_SIZE_MAX = 3 };

/* Each array is in the order of the description, and may end early. Options left out have their initial
 * values, and tensors left out are NULL. */
typedef struct ts_arguments {
  size_t size;
  const ts_tensor* const* inputs;
  const ts_value* options;
  const ts_tensor* const* results;
  int32_t input_count;
  int32_t option_count;
  int32_t result_count;
  int32_t reserved;
  /* If set, sizes in a query may be symbols. It returns a symbol for TS_SIZE_* of two sizes, of which at
   * least one is a symbol. Checks that need a symbol's value are left to ts_run(). */
  int64_t (*combine)(void* argument, int32_t arithmetic, int64_t a, int64_t b);
  void* combine_argument;
} ts_arguments;
#define TS_ARGUMENTS_INIT {sizeof(ts_arguments), NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL}

typedef struct ts_result_type {
  ts_dtype dtype;
  int32_t ndim;           /* -1 for a result that the options leave out. */
  int32_t is_upper_bound; /* Its one axis only has room enough: the data decides the length. */
  int64_t shape[TS_MAX_RANK];
} ts_result_type;

/* Checks the arguments' shapes and types, and stores those of all results. It looks at no data, device or
 * strides. A result that is given is checked too, and settles a type or a shape that is free. */
TS_API ts_status ts_query_results(const ts_operation* operation, const ts_arguments* arguments,
                                  ts_result_type* types);

/* `length`, unless NULL, receives the length of the results whose shape is only a bound. */
TS_API ts_status ts_run(const ts_operation* operation, const ts_arguments* arguments,
                        const ts_context* context, int64_t* length);

#ifdef __cplusplus
}
#endif

#endif /* TENSORSORT_GENERIC_H_ */
