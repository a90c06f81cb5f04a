// The probe of core/rows.h.
#include "core/rows.h"
#include "probes.h"

namespace probes {
namespace {

PROBE(even_rows) {
  const EvenRows rows{a.numbers[0], a.numbers[1]};
  int64_t* found = a.as<int64_t>(0);
  found[0] = rows.elements(), found[1] = rows.start(rows.count - 1),
  found[2] = rows.start_around(a.numbers[2]);
}

}  // namespace
}  // namespace probes
