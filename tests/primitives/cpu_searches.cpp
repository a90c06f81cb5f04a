// The probe of core/search.h on the CPU.
#include "searches.h"

namespace probes {
namespace {

PROBE(search) {
  for (int64_t key = 0; key < a.numbers[1]; ++key)
    search_each_way({a.as<int64_t>(0), a.numbers[0], a.as<int64_t>(1)[key]}, a.as<int64_t>(2) + 3 * key);
}

}  // namespace
}  // namespace probes
