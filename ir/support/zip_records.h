#pragma once

// Where the fields lie in the records of a zip archive. `size` is that of a record's fixed part.

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace shaper::zip {

/// Precedes the data of each file.
namespace header {
inline constexpr std::string_view magic = "PK\3\4";
inline constexpr size_t version = 4, flags = 6, checksum = 14, packed_size = 18, data_size = 22,
                        name_size = 26, extra_size = 28, size = 30;
}  // namespace header

/// Describes a file in the directory.
namespace entry {
inline constexpr std::string_view magic = "PK\1\2";
inline constexpr size_t version = 6, flags = 8, method = 10, date = 14, checksum = 16,
                        packed_size = 20, data_size = 24, name_size = 28, extra_size = 30,
                        comment_size = 32, header_offset = 42, size = 46;
}  // namespace entry

namespace end_record64 {
inline constexpr std::string_view magic = "PK\6\6";
inline constexpr size_t rest_size = 4, made_by = 12, version = 14, count_here = 24, count = 32,
                        directory_size = 40, directory_offset = 48, size = 56;
}  // namespace end_record64

namespace locator64 {
inline constexpr std::string_view magic = "PK\6\7";
inline constexpr size_t record_offset = 8, disks = 16, size = 20;
}  // namespace locator64

namespace end_record {
inline constexpr std::string_view magic = "PK\5\6";
inline constexpr size_t count_here = 8, count = 10, directory_size = 12, directory_offset = 16,
                        comment_size = 20, size = 22;
inline constexpr size_t longest = size + UINT16_MAX;
}  // namespace end_record

/// An extra field has a tag and a length of 16 bits each.
namespace extra {
inline constexpr size_t length = 2, size = 4;
/// It holds those of the data size, packed size and header offset that are UINT32_MAX.
inline constexpr uint16_t zip64_tag = 1;
}  // namespace extra

inline constexpr uint16_t is_encrypted = 1, has_sizes_behind_data = 8, has_utf8_name = 0x800;
inline constexpr uint16_t first_version = 10, zip64_version = 45;
/// 1 January 1980. New files have it, so that the output does not depend on the clock.
inline constexpr uint16_t first_date = 0x21;

}  // namespace shaper::zip
