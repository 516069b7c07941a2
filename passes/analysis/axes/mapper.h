#pragma once

#include <array>
#include <functional>

#include "passes/analysis/axes/axis_map.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::axes {

/// Builds the axis map of one operator, all of whose tensors are ranked.
class Mapper {
 public:
  using Kind = Factor::Kind;

  explicit Mapper(Operator mapped);

  [[nodiscard]] const Dims& dims(Role role) const { return *op[role].value().fact.shape; }
  [[nodiscard]] const Dims& result_dims(size_t index = 0) const {
    return *op.result(index).value().fact.shape;
  }
  Axes& operand(Role role) { return map.operands[op.slot(role)]; }
  Axes& result(size_t index = 0) { return map.results[index]; }
  /// An option or a one-element operand that names an axis of a tensor of this rank.
  std::optional<size_t> axis_number(std::string_view option, size_t rank);
  std::optional<size_t> axis_number(Role role, size_t rank);

  FactorId factor(Dim size, Kind kind);
  /// A new factor for each axis.
  Axes fresh(const Dims& dims, Kind kind = Kind::free);
  void mark(const Axis& axis, Kind kind);
  /// The last axes of `whole` for a tensor that is broadcast to it. Those that stretch are empty.
  [[nodiscard]] Axes broadcast_to(const Axes& whole, const Dims& dims) const;

  /// Describes the tensors with a letter for each axis, as in `nhwc,oijc,o->nyxo`. The operands
  /// are in the order of their slots; `_` leaves one fixed, and `*` stands for leading axes. A
  /// factor is free if both sides have it, contracted if two operands do, and otherwise reduced
  /// or created. False if the ranks or sizes do not fit.
  bool einsum(std::string_view equation);
  /// Then gives the factors of these letters another kind.
  bool einsum(std::string_view equation, std::string_view letters, Kind kind);
  FactorId operator[](char letter) const { return letters_.at(static_cast<size_t>(letter)); }
  void mark(std::string_view letters, Kind kind);

  /// For a first operand and result of one rank: each axis is free in both, or fixed in each.
  void pass_through(const std::function<bool(size_t axis)>& is_free);
  /// Links such a fixed axis by a window, unless that may have been made to span all of it.
  void slide(size_t axis, const shapes::Window& window, Dim taps);

  /// Adds a link, and marks its factors.
  Link& link(Link::Kind kind, size_t axis, FactorIds from, FactorIds to);
  /// An operand with an entry for each of `count` axes from `first` on.
  void hold(Holder::Kind kind, Role role, size_t count = 0, size_t first = 0);

  /// Whatever has not been described is fixed.
  AxisMap finish();

  const Operator op;
  AxisMap map;

 private:
  bool label(std::string_view letters, Tensor tensor, Axes& axes, bool is_result);

  std::array<FactorId, 128> letters_;
  std::optional<Axes> leading_;
};

/// The factors that two shapes with equally many elements share, in row-major order.
std::pair<Axes, Axes> regroup(Mapper& mapper, const Dims& from, const Dims& to);

/// Fills in the map. False if nothing is known of the operator, or of this form of it.
bool describe_axes(Mapper& m);
/// Its parts, by the kind of operator.
bool describe_layer(Mapper& m);
bool describe_movement(Mapper& m);
bool describe_indexing(Mapper& m);
bool describe_stablehlo(Mapper& m);
bool describe_custom(Mapper& m);

/// What those share.
bool map_elementwise(Mapper& m);
void map_reduced_axes(Mapper& m, shapes::AxisSet reduced);
void map_matrix_product(Mapper& m, bool transposes_left, bool transposes_right);
bool map_concatenation(Mapper& m, std::string_view axis_option);

}  // namespace shaper::axes
