#include "passes/infer/values/view.h"

#include <algorithm>

namespace shaper {

View::View(Contents contents, const Dims& dims) : contents_(std::move(contents)) {
  for (const Dim dim : dims) sizes_.push_back(dim.offset());
}

View View::of(const ElementReader& reader, const Dims& dims) {
  View view(nullptr, dims);
  view.reader_ = &reader;
  return view;
}

Element View::first() const {
  const bool is_single = std::ranges::count(sizes_, 1) == std::ssize(sizes_);
  return is_single ? (*this)[Index(sizes_.size(), 0)] : Element{};
}

Element View::operator[](const Index& index) const {
  if (!*this || index.size() != sizes_.size() || (contents_ && contents_->empty())) return {};
  int64_t flat = 0;
  for (size_t axis = 0; axis < sizes_.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= sizes_[axis]) return {};
    flat = flat * sizes_[axis] + index[axis];
  }
  const auto place = static_cast<size_t>(flat);
  return contents_ ? (*contents_)[place] : (*reader_)(place);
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
