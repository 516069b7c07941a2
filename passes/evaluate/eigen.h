#pragma once

// What Eigen does for us. Its headers are slow to compile, so one file includes them.

#include <cstdint>

namespace shaper::kernels {

float from_half(uint16_t bits);
float from_bfloat(uint16_t bits);
/// These round to the nearest, and a tie to the even one.
uint16_t to_half(float value);
uint16_t to_bfloat(float value);

/// A matrix that lies somewhere in memory. The strides count elements.
struct Matrix {
  const double* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = columns;
  int64_t column_stride = 1;

  [[nodiscard]] Matrix transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }
};

/// Adds `left * right` to a dense matrix in row-major order.
void add_product(const Matrix& left, const Matrix& right, double* result);

}  // namespace shaper::kernels
