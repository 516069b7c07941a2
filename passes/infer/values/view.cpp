#include "passes/infer/values/view.h"

#include <algorithm>

namespace shaper {

View::View(Contents contents, const Dims& dims) : contents_(std::move(contents)) {
  for (const Dim dim : dims) sizes_.push_back(dim.offset());
}

Element View::operator[](const Index& index) const {
  if (!contents_ || index.size() != sizes_.size()) return {};
  int64_t flat = 0;
  for (size_t axis = 0; axis < sizes_.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= sizes_[axis] || contents_->empty()) return {};
    flat = flat * sizes_[axis] + index[axis];
  }
  return (*contents_)[static_cast<size_t>(flat)];
}

Element View::broadcast(const Index& index) const {
  if (index.size() < sizes_.size()) return {};
  Index own = part(index, index.size() - sizes_.size());
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (sizes_[axis] == 1) own[axis] = 0;
  }
  return (*this)[own];
}

void for_each_index(const Index& sizes, const std::function<void(const Index&)>& visit) {
  if (std::ranges::count(sizes, 0) > 0) return;
  Index index(sizes.size(), 0);
  while (true) {
    visit(index);
    size_t axis = sizes.size();
    while (axis > 0 && ++index[axis - 1] == sizes[axis - 1]) index[--axis] = 0;
    if (axis == 0) return;
  }
}

}  // namespace shaper
