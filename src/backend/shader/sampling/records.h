// A kernel has one binding for the parameters that vary by row, so several are copied into a record for each
// row.
#pragma once

#include "backend/shader/plans.h"
#include "backend/shader/sampling/constants.h"

namespace ts::shader {

class Records {
 public:
  // A record has `fields` of 8 bytes, and starts with the parameters. If those are all its fields and only
  // one of them has data, that serves as it is.
  Records(Planner& planner, Arena& arena, std::span<const PerRow> parameters, i64 fields, i64 rows,
          const Layout& layout, Mode mode);

  [[nodiscard]] Rows rows() const { return {view_, fields_}; }
  // What a kernel's `shape` must say of the fields.
  [[nodiscard]] u32 shape_bits() const { return traits_ << kParameterShift; }

  // Says that the fields from `first` on hold numbers of this type. Returns them, for the layout of
  // rows_of().
  View add_fields(int first, IndexType type);

 private:
  static constexpr int kFieldBytes = 8;

  View view_;
  i64 fields_;
  u32 traits_ = 0;
};

}  // namespace ts::shader
