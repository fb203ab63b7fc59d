#pragma once

// The parts of a profile in a few words each, for tables and messages.

#include <string>

#include "proto/profile.pb.h"

namespace cmt {

// "PCIe 5 x16".
std::string LinkWords(const v1::Link& link);

// "NVIDIA H200, AMD EPYC 9654, PCIe 5 x16": all that a profile is matched on.
std::string HardwareWords(const v1::Machine& machine);

// One line that names the GPU, the CPU and the driver, and one more if they are simulated.
std::string MachineHeading(const v1::Machine& machine);

// "download, untouched, 4 MiB to 16 MiB".
std::string RangeWords(const v1::Profile::Rule& rule);

// "8 threads, 16 slots, chunk 4 MiB, piece 64 KiB, avx2_cached", or "driver".
std::string PlanWords(const v1::Profile::Rule& rule);

// "upload, 2 MiB, after 3 ms".
std::string CopyWords(const v1::Profile::Measurement& measurement);

}  // namespace cmt
