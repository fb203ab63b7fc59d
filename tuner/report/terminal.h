#pragma once

// How the commands write. fmt::print would throw on a full disk or a closed stream.

#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "libcmt/base/immovable.h"
#include "tuner/store/wording.h"

namespace cmt {

// A failure stays in the stream's error flag, and fails the command at its end.
inline void Print(std::string_view text, FILE* stream = stdout) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

// One line on standard error, whether or not anybody is there to read it.
inline void Say(std::string_view line) { Print("cmt: " + CleanText(line) + "\n", stderr); }

// A line on a terminal's standard error that says what is going on, and is gone afterwards.
class Progress : Immovable {
 public:
  ~Progress() { Show(""); }

  void Show(std::string_view text) const {
    if (on_terminal_) Print("\r\033[K" + std::string(text), stderr);
  }

 private:
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace cmt
