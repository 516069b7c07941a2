#include "ir/support/format.h"

namespace shaper::fmt {

std::string format_erased(string_view text, format_args arguments) {
  return vformat(text, arguments);
}

}  // namespace shaper::fmt
