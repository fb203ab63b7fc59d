#include "libcmt/api/shim_entry.h"

#include <string_view>

#include "libcmt/api/process.h"
#include "libcmt/base/log.h"

namespace cmt {
namespace {

Engine& TheEngine() { return *TheProcessIfStarted()->engine; }

constexpr ShimEntry kEntry = {
    .copy = [](const Request& request,
               OriginalCall original) { return TheEngine().Copy(request, original); },
    .begin_capture =
        [](CUstream stream, OriginalCall original) {
          return TheEngine().BeginCapture(stream, original);
        },
    .tear_down = [](OriginalCall original) { return TheEngine().TearDown(original); },
    .allocate_pinned =
        [](void** memory, size_t bytes, unsigned flags, OriginalCall original) {
          return TheEngine().AllocatePinned(memory, bytes, flags, original);
        },
    .free_pinned = [](void* memory,
                      OriginalCall original) { return TheEngine().FreePinned(memory, original); },
    .note_registered = [](void* memory,
                          size_t bytes) { TheEngine().NoteRegistered(memory, bytes); },
    .twin_of = [](const void* memory) { return TheEngine().fast_pinning().TwinOf(memory); },
    .shortcut =
        [](Shortcut& offered) {
          Engine& engine = TheEngine();
          if (engine.AdoptShortcut(offered)) engine.Watch(TheProcessIfStarted()->telemetry);
          return &engine.shortcut();
        },
    .warn_of_bypass =
        [](const char* function) {
          Log(LogLevel::kWarn,
              "the driver gave an unknown address for {}, so those calls bypass cmt", function);
        },
};

}  // namespace
}  // namespace cmt

void* cmt_shim_driver() {
  const cmt::Process* process = cmt::TheProcess();
  return process != nullptr ? process->driver : nullptr;
}

const cmt::ShimEntry* cmt_shim_entry(const char* version) {
  if (cmt_shim_driver() == nullptr) return nullptr;
  if (std::string_view(version) == CMT_VERSION) return &cmt::kEntry;
  cmt::Log(cmt::LogLevel::kWarn,
           "the shim is version {} and libcmt is {}, so copies are not staged: install one release",
           version, CMT_VERSION);
  return nullptr;
}
