#pragma once

// Names in a model are any bytes. As with file names, those that are no UTF-8 become lone
// surrogates in Python, and come back as they were. nanobind's own conversions would refuse them.

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace nanobind::detail {

template <class Text>
struct LosslessText {
  NB_TYPE_CASTER(Text, const_name("str"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    storage.assign(PyBytes_AsString(encoded.ptr()),
                   static_cast<size_t>(PyBytes_Size(encoded.ptr())));
    value = storage;
    return true;
  }

  static handle from_cpp(std::string_view text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()),
                                "surrogateescape");
  }

  std::string storage;
};

template <>
struct type_caster<std::string> : LosslessText<std::string> {};
template <>
struct type_caster<std::string_view> : LosslessText<std::string_view> {};

}  // namespace nanobind::detail
