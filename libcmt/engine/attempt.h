#pragma once

#include <optional>

#include "libcmt/base/outcome.h"
#include "libcmt/engine/parts.h"
#include "libcmt/engine/survey.h"
#include "libcmt/staging/host_side.h"
#include "libcmt/telemetry/trace.h"

namespace cmt {

// One try at staging one copy: gathers the facts, decides, and runs the pipeline.
class Attempt : Immovable {
 public:
  // `detail` gets each piece and each chunk, and may be null.
  Attempt(Parts& parts, const Request& request, Trace* detail)
      : parts_(parts), request_(request), detail_(detail), survey_(parts.driver, request) {}

  // For a copy of the program's memory. With `table`, follows that to the letter.
  void StageMemory(const Table* table);

  // Instead, for a download to which the shortcut offers that.
  void StageExpress();

  // For a host side of the caller's own. The request's host end is not looked at.
  void StageOther(HostSide& host, Direction direction, const Plan& plan);

  // Its failure is the reason to forward.
  const Outcome& outcome() const { return outcome_; }
  const Facts& facts() const { return survey_.facts; }
  const Plan& plan() const { return plan_; }

  // What the call returns, if it was staged.
  CUresult result() const { return result_; }

  // Makes the program's own call instead.
  CUresult Forward(OriginalCall original);

 private:
  template <typename Step>
  void Guarded(const Step& step);
  template <typename Step>
  void InsideGate(const Step& step);
  template <typename Step>
  void WhileWorkersWake(const Step& step);
  template <typename Step>
  void WhileWorkersPrefetch(const Step& step);
  bool Allows(bool survey_step);
  void SurveyAndStage(const Table* table);
  void DecideAndRun(const Table* table);
  void Decline(const Decision& decision, Estimate* estimate);
  void RunExpress();
  void Run(HostSide& host, const Plan& plan);
  Duration SetUpTime() const;
  void Teach(Estimate& estimate, Way way, Duration set_up) const;
  void TellRation();
  void Verify();
  Shortcut& shortcut() const { return *parts_.shortcut; }

  Parts& parts_;
  const Request& request_;
  Trace* const detail_;
  Survey survey_;
  std::optional<Gate::Pass> pass_;
  Plan plan_;
  Outcome outcome_;
  Duration waking_{};
  std::optional<Time> rationed_survey_began_;
  CUresult result_ = CUDA_SUCCESS;
  Estimate* awaits_drivers_time_ = nullptr;
};

}  // namespace cmt
