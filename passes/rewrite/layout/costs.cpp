#include "passes/rewrite/layout/costs.h"

namespace shaper::layout {
namespace {

constexpr double loop_start_cost = 80;
/// These take about a microsecond, which a graph with fewer operators is worth.
constexpr double free_loops = 256;

}  // namespace

double cost_of_shorter_loops(Loops kind, const std::vector<Dims>& shapes, const Order& order) {
  const double added =
      count_loops(kind, shapes, order) - count_loops(kind, shapes, identity(order.size()));
  return loop_start_cost * std::max(added - free_loops, 0.0);
}

}  // namespace shaper::layout
