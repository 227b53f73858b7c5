#pragma once

#include "pinbad/report/snapshot.h"
#include "report/input/dictionary.h"
#include "report/store/row_table.h"

namespace pinbad::report {

// Fills in a snapshot's rows, keys and sums. It runs under the builder's lock, so it copies as little as it can.
class RowCopier {
 public:
  RowCopier(const RowTable& rows, const Dictionary& dictionary, Snapshot& snapshot)
      : rows_(rows), dictionary_(dictionary), snapshot_(snapshot) {}

  void copy(const Wanted& wanted);

 private:
  void copy_numbers(const Wanted& wanted);
  void copy_unique_texts();
  void copy_shared_texts();

  const RowTable& rows_;
  const Dictionary& dictionary_;
  Snapshot& snapshot_;
};

}  // namespace pinbad::report
