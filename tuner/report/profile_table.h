#pragma once

#include <string>

#include "proto/tuning.pb.h"

namespace cmt {

// The machine, the speeds before and after tuning, and the rules.
std::string ProfileTable(const v1::Profile& profile);

std::string ProfileListTable(const v1::ProfileList& list);

v1::ProfileDiff Diff(const v1::Profile& before, const v1::Profile& after);
std::string DiffTable(const v1::ProfileDiff& diff);

// A line for each, under the title. Empty if there are none.
std::string ChangeLines(std::string_view title,
                        const google::protobuf::RepeatedPtrField<v1::Change>& changes);

}  // namespace cmt
