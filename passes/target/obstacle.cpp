#include "passes/target/obstacle.h"

#include "passes/target/table.h"

namespace shaper {

std::string Obstacle::reason() const {
  switch (kind) {
    case Kind::no_kernel: return "has no kernel for it";
    case Kind::type:
      return fmt::format("has no kernel for {}", name_of(static_cast<TensorType>(found)));
    case Kind::rank: return fmt::format("takes rank {} at most, not {}", highest, found);
    case Kind::version:
      return fmt::format("has versions up to {}, and this is version {}", highest, found);
    case Kind::limit: break;
  }
  return std::string(limit->reason);
}

std::string_view Obstacle::advice() const {
  if (kind == Kind::limit && !limit->is_for_older_releases) return limit->advice;
  const bool came_later = kind == Kind::limit ||
                          ((kind == Kind::no_kernel || kind == Kind::type) && highest > 0) ||
                          (kind == Kind::version && severity != Severity::slow);
  return came_later ? "use a later release" : "";
}

bool operator==(const Obstacle& a, const Obstacle& b) {
  return a.table == b.table && a.kind == b.kind &&
         (a.limit == b.limit || a.limit->reason == b.limit->reason);
}

}  // namespace shaper
