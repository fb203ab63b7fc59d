#pragma once

#include <string>

#include "proto/bench.pb.h"

namespace cmt {

std::string BenchTable(const v1::BenchResult& result);

}  // namespace cmt
