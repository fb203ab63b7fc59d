#pragma once

// How figures and other people's text are shown.

#include <cstdint>
#include <string>
#include <string_view>

namespace cmt {

// Such as "1 copy" and "12,345 copies".
std::string Counted(uint64_t count, std::string_view one, std::string_view many);
std::string WithCommas(uint64_t count);

// Such as "840 µs" or "2.31 s".
std::string FormatSeconds(double seconds);

// Valid UTF-8 without control characters, whatever the bytes were.
std::string CleanText(std::string_view bytes);

// With its quotes.
std::string JsonString(std::string_view bytes);

// For XML or HTML, between tags or in an attribute.
std::string XmlText(std::string_view bytes);

}  // namespace cmt
