#include "tuner/commands/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>

#include "libcmt/base/text.h"
#include "libcmt/host/folder.h"
#include "tuner/report/terminal.h"

namespace cmt {
namespace {

// Returns the code to exit with.
int TryToExec(const std::vector<std::string>& program) {
  std::vector<char*> words;
  words.reserve(program.size() + 1);
  for (const std::string& word : program) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  Say(fmt::format("cannot run {}: {}", program[0], std::strerror(error)));
  return error == ENOENT ? 127 : 126;
}

void SetBlocked(int signal, bool blocked) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &only, nullptr);
}

void SufferSignal(int signal) {
  std::signal(signal, SIG_DFL);
  raise(signal);
  SetBlocked(signal, false);
  SetBlocked(signal, true);
}

// Whoever is at the other end of a pipe must see it close when the program closes it.
void CloseInheritedFiles() {
  for (const std::string& name : ListFolder("/proc/self/fd")) {
    const int file = static_cast<int>(ParseInteger(name).value_or(STDERR_FILENO));
    if (file != STDERR_FILENO && fcntl(file, F_GETFD) == 0) close(file);
  }
}

// A terminal signals the whole process group, and so the child too. But it hangs up on a session's
// leader alone.
bool IsForChild(const siginfo_t& signal, pid_t child) {
  if (signal.si_code == SI_KERNEL) {
    const bool hang_up = signal.si_signo == SIGHUP || signal.si_signo == SIGCONT;
    return signal.si_signo == SIGALRM || (hang_up && getsid(0) == getpid());
  }
  return signal.si_pid != child;
}

// The child's status, once it has ended.
std::optional<int> Reap(pid_t child) {
  int status = 0;
  for (pid_t changed; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (changed != child) continue;
    if (!WIFSTOPPED(status)) return status;
    // Whoever sent SIGSTOP to the child alone will not think to wake us.
    if (WSTOPSIG(status) != SIGSTOP) SufferSignal(WSTOPSIG(status));
  }
  return std::nullopt;
}

int WaitFor(pid_t child, const sigset_t& signals) {
  for (;;) {
    siginfo_t signal;
    if (sigwaitinfo(&signals, &signal) < 0) continue;
    if (signal.si_signo != SIGCHLD) {
      if (IsForChild(signal, child)) kill(child, signal.si_signo);
    } else if (const auto status = Reap(child)) {
      return *status;
    }
  }
}

}  // namespace

void Exec(const std::vector<std::string>& program) {
  std::fflush(nullptr);
  _exit(TryToExec(program));
}

absl::StatusOr<ChildsEnd> RunChild(const std::vector<std::string>& program) {
  sigset_t all;
  sigset_t inherited_mask;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &inherited_mask);
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);  // If ignored, the status is lost.

  const pid_t parent = getpid();
  std::array<int, 2> failed;  // A pipe that exec closes.
  const pid_t child = pipe2(failed.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) {
    return absl::UnknownError(fmt::format("cannot start {}: {}", program[0], strerror(errno)));
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
    if (getppid() != parent) raise(SIGKILL);
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    const char code = static_cast<char>(TryToExec(program));
    [[maybe_unused]] const ssize_t written = write(failed[1], &code, 1);
    _exit(code);
  }
  close(failed[1]);
  char code = 0;
  const bool started = TEMP_FAILURE_RETRY(read(failed[0], &code, 1)) == 0;
  close(failed[0]);
  CloseInheritedFiles();
  return ChildsEnd{WaitFor(child, all), started};
}

void EndLike(const ChildsEnd& end) {
  if (WIFEXITED(end.status)) _exit(WEXITSTATUS(end.status));
  prctl(PR_SET_DUMPABLE, 0);  // Our core would overwrite the child's.
  SufferSignal(WTERMSIG(end.status));
  _exit(128 + WTERMSIG(end.status));  // Process 1 cannot be killed from within.
}

void AttemptInChild(Duration limit, std::string_view excuse,
                    const std::function<absl::Status()>& work) {
  const auto give_up = [&](std::string_view why) { Say(fmt::format("{}: {}", excuse, why)); };
  const pid_t child = fork();
  if (child < 0) return give_up(std::strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    SetBlocked(SIGALRM, false);
    std::signal(SIGALRM, SIG_DFL);
    alarm(static_cast<unsigned>(Seconds(limit)));
    if (const absl::Status status = work(); !status.ok()) give_up(std::string(status.message()));
    _exit(0);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!WIFSIGNALED(status)) return;
  give_up(WTERMSIG(status) == SIGALRM ? fmt::format("not done after {:.0f} s", Seconds(limit))
                                      : strsignal(WTERMSIG(status)));
}

}  // namespace cmt
