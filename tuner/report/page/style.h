#pragma once

#include <string_view>

namespace cmt::page {

// The colours of both themes and the rules for plots. A page and a saved plot both carry them.
extern const std::string_view kPlotStyle;
extern const std::string_view kPageStyle;

}  // namespace cmt::page
