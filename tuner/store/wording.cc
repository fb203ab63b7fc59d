#include "tuner/store/wording.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>

namespace cmt {
namespace {

// The length of the character that `text` starts with, or 0 if it is not one that XML can hold.
size_t LengthOfPrintable(std::string_view text) {
  const auto first = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(first);
  if (length == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool reserved = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
  return code >= least && code <= 0x10ffff && !reserved ? length : 0;
}

}  // namespace

std::string WithCommas(uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", WithCommas(count / 1000), count % 1000);
}

std::string Counted(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", WithCommas(count), count == 1 ? one : many);
}

std::string FormatSeconds(double seconds) {
  const auto in = [](double value, std::string_view unit) {
    const double size = std::abs(value);
    const int decimals = size == 0 || size >= 100 ? 0 : size >= 10 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, unit);
  };
  const double size = std::abs(seconds);
  if (size >= 7200) return in(seconds / 3600, "h");
  if (size >= 1 || size == 0) return in(seconds, "s");
  return size >= 1e-3 ? in(seconds * 1e3, "ms") : in(seconds * 1e6, "µs");
}

std::string CleanText(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = LengthOfPrintable(bytes);
    const bool blank = bytes.front() == '\n' || bytes.front() == '\t';
    text += length > 0 ? bytes.substr(0, length) : blank ? " " : "\uFFFD";
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

std::string JsonString(std::string_view bytes) {
  return '"' + absl::StrReplaceAll(CleanText(bytes), {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
}

std::string XmlText(std::string_view bytes) {
  return absl::StrReplaceAll(
      CleanText(bytes),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace cmt
