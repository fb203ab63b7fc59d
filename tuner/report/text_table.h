#pragma once

#include <string>
#include <vector>

namespace cmt {

// Columns for a terminal. The first `left` are flush left, and the rest flush right.
class TextTable {
 public:
  explicit TextTable(size_t left) : left_(left) {}

  void Add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string ToString() const;

 private:
  size_t left_;
  std::vector<std::vector<std::string>> rows_;
};

// Figures for cells. A rate or a ratio of 0 was not measured, and is blank.
std::string Rate(double gbps);
std::string Ratio(double ratio);
std::string Percent(double share);

}  // namespace cmt
