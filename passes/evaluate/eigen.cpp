#include "passes/evaluate/eigen.h"

#include <eigen3/Eigen/Core>

namespace shaper::kernels {

using Eigen::numext::bit_cast;

float from_half(uint16_t bits) { return static_cast<float>(bit_cast<Eigen::half>(bits)); }
float from_bfloat(uint16_t bits) { return static_cast<float>(bit_cast<Eigen::bfloat16>(bits)); }
uint16_t to_half(float value) { return bit_cast<uint16_t>(Eigen::half(value)); }
uint16_t to_bfloat(float value) { return bit_cast<uint16_t>(Eigen::bfloat16(value)); }

void add_product(const Matrix& left, const Matrix& right, double* result) {
  using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  const auto mapped = [](const Matrix& matrix) {
    return Eigen::Map<const Dense, Eigen::Unaligned, Strides>(
        matrix.data, matrix.rows, matrix.columns, {matrix.row_stride, matrix.column_stride});
  };
  Eigen::Map<Dense>(result, left.rows, right.columns).noalias() += mapped(left) * mapped(right);
}

}  // namespace shaper::kernels
