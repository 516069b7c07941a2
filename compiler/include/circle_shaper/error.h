#pragma once

#include <stdexcept>

namespace shaper {

/// The model, or a file, is at fault. The message names the file and the place; lines after the
/// first are details and hints.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request is at fault: it is malformed, or names what the model does not have.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// circle-shaper itself is at fault. It is no Error, so that code which expects a model to be
/// refused does not hide it. The Model that threw it can only be destroyed.
class CompilerBug : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace shaper
