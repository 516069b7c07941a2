// The discrete Fourier transform as products with matrices. With w(n) = exp(-2 pi i / n):
//
//     X[k] = sum over j of x[j] w(n)^(jk)
//
// That matrix grows with n^2, and takes 1 MB for 512 points. So a long transform takes one step of
// Cooley and Tukey's: with n = p q, j = a q + b and k = c + d p,
//
//     X[c + d p] = sum over b of (sum over a of x[a q + b] w(p)^(ac)) w(n)^(bc) w(q)^(bd)
//
// Its three tables grow with n, and take 11 kB for 512 points.

#include "passes/lower/algorithms/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr int64_t longest_transform = 16384;
/// The elements of the matrix for 64 real points. Up to here, the operators of two steps would take
/// much of the room that their tables save.
constexpr int64_t largest_single_matrix = int64_t{64} * 33;

template <class Change>
ComplexParts on_both(const ComplexParts& x, Change change) {
  return {change(x.real), x.imaginary ? change(x.imaginary) : Tensor{}};
}

ComplexParts reshaped_parts(Patch& patch, const ComplexParts& x, const Dims& dims) {
  return on_both(x, [&](Tensor each) { return patch.reshape(each, dims); });
}

/// Takes the elements as `[batch, rows, columns]`, and gives a matrix with a row for each column.
ComplexParts columns_as_rows(Patch& patch, const ComplexParts& x, Dim batch, Dim rows,
                             Dim columns) {
  return on_both(reshaped_parts(patch, x, {batch, rows, columns}), [&](Tensor each) {
    return patch.reshape(swap_last_axes(patch, each), {batch * columns, rows});
  });
}

/// The matrix of w(n)^(row * column).
ComplexParts roots_of_unity(Patch& patch, int64_t n, int64_t rows, int64_t columns) {
  // At whole quarter turns, one part is exactly 0.
  const auto rounded = [](double x) { return std::abs(x) < 1e-9 ? 0.0F : static_cast<float>(x); };
  std::vector<float> real;
  std::vector<float> imaginary;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const double turns = static_cast<double>(row * column % n) / static_cast<double>(n);
      real.push_back(rounded(std::cos(2 * std::numbers::pi * turns)));
      imaginary.push_back(rounded(-std::sin(2 * std::numbers::pi * turns)));
    }
  }
  return {patch.floats({rows, columns}, real), patch.floats({rows, columns}, imaginary)};
}

/// `code` is MUL or FULLY_CONNECTED.
ComplexParts complex_product(Patch& patch, OpCode code, const ComplexParts& x,
                             const ComplexParts& by) {
  const auto times = [&](Tensor a, Tensor b) {
    return patch.op(code, code == MUL ? Tensors{a, b} : Tensors{a, b, {}});
  };
  if (!x.imaginary) return {times(x.real, by.real), times(x.real, by.imaginary)};
  return {patch.op(SUB, {times(x.real, by.real), times(x.imaginary, by.imaginary)}),
          patch.op(ADD, {times(x.real, by.imaginary), times(x.imaginary, by.real)})};
}

/// The spectrum of real numbers is symmetric, so only its first half is computed.
int64_t bins_of(const ComplexParts& x, int64_t n) { return x.imaginary ? n : (n / 2) + 1; }

ComplexParts in_one_step(Patch& patch, const ComplexParts& rows, int64_t n) {
  return complex_product(patch, FULLY_CONNECTED, rows,
                         roots_of_unity(patch, n, bins_of(rows, n), rows.real.dims()[1].offset()));
}

/// `x` has the bin `c + d p` in its column `c q + d`. One whose c is lacking is the conjugate of
/// the bin as far from the end.
ComplexParts in_order_of_bins(Patch& patch, const ComplexParts& x, int64_t p, int64_t q,
                              int64_t bins) {
  const int64_t computed = x.real.dims()[1].offset() / q;
  Numbers columns;
  std::vector<float> signs;
  for (int64_t bin = 0; bin < bins; ++bin) {
    const bool is_mirrored = bin % p >= computed;
    const int64_t source = is_mirrored ? (p * q) - bin : bin;
    columns.push_back((source % p * q) + (source / p));
    signs.push_back(is_mirrored ? -1 : 1);
  }
  const Tensor order = patch.int32s(columns);
  const auto [real, imaginary] =
      on_both(x, [&](Tensor all) { return patch.gather(all, 1, order); });
  return {real,
          computed == p ? imaginary : patch.op(MUL, {imaginary, patch.floats({bins}, signs)})};
}

ComplexParts in_two_steps(Patch& patch, const ComplexParts& rows, int64_t n) {
  const int64_t q = int64_t{1} << (std::countr_zero(static_cast<uint64_t>(n)) / 2);
  const int64_t p = n / q;
  const Dim batch = rows.real.dims()[0];
  const int64_t width = rows.real.dims()[1].offset();
  const int64_t runs = (width + q - 1) / q;
  const int64_t computed = bins_of(rows, p);

  ComplexParts x = on_both(
      rows, [&](Tensor each) { return padded(patch, each, {0, 0, 0, (runs * q) - width}); });
  x = in_one_step(patch, columns_as_rows(patch, x, batch, runs, q), p);
  x = complex_product(patch, MUL, reshaped_parts(patch, x, {batch, q, computed}),
                      roots_of_unity(patch, n, q, computed));
  x = in_one_step(patch, columns_as_rows(patch, x, batch, q, computed), q);
  return in_order_of_bins(patch, reshaped_parts(patch, x, {batch, computed * q}), p, q,
                          bins_of(rows, n));
}

/// The transform of each row of a matrix, as if zeros filled it to `n` points.
ComplexParts transformed_rows(Patch& patch, const ComplexParts& rows, int64_t n) {
  const int64_t width = rows.real.dims()[1].offset();
  // Two steps need tables of about 2 n elements.
  const bool is_small = bins_of(rows, n) * width <= std::max(largest_single_matrix, 2 * n);
  return is_small ? in_one_step(patch, rows, n) : in_two_steps(patch, rows, n);
}

/// Crops an axis of `x` to the length of its transform.
Tensor cropped_to(Patch& patch, Tensor x, size_t axis, int64_t length) {
  require(length > 0 && std::has_single_bit(static_cast<uint64_t>(length)),
          "its lengths must be powers of two");
  require(length <= longest_transform,
          fmt::format("it has {} points, and {} is the most that is written as matrices", length,
                      longest_transform));
  const auto size = x.dims()[axis].number();
  require(size.value_or(0) > 0, "its input needs a static height and width");
  return patch.slice(x, axis, 0, std::min(*size, length));
}

}  // namespace

ComplexParts spectrum_of(Patch& patch, Operator fft) {
  const Tensor input = fft[Role::input];
  const auto lengths = fft[Role::lengths].numbers();
  require(lengths && lengths->size() == 2, "its fft_length is not a constant");
  require(input.is_float() && input.rank() >= 2, "it needs a FLOAT32 input of known rank");
  const size_t outer = input.rank() - 2;
  const Dim batch = product(part(input.dims(), 0, outer));
  const int64_t height = lengths->front();
  const int64_t width = lengths->back();
  Tensor images = patch.reshape(input, Dims{batch} + part(input.dims(), outer));
  images = cropped_to(patch, cropped_to(patch, images, 1, height), 2, width);

  const Dim rows = images.dims()[1];
  const int64_t bins = (width / 2) + 1;
  ComplexParts x = transformed_rows(
      patch, {.real = patch.reshape(images, {batch * rows, images.dims()[2]})}, width);
  if (height > 1) {
    x = transformed_rows(patch, columns_as_rows(patch, x, batch, rows, bins), height);
    x = columns_as_rows(patch, x, batch, bins, height);
  }
  return reshaped_parts(patch, x, fft.result().dims());
}

}  // namespace shaper::lower
