#pragma once

#include <string>

#include "proto/tuning.pb.h"

namespace cmt {

std::string CheckTable(const v1::CheckResult& result);

// A test case for each row.
std::string CheckJunit(const v1::CheckResult& result);

}  // namespace cmt
