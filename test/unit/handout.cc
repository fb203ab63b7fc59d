// Jobs that have a piece for each thread.

#include <mutex>
#include <optional>
#include <vector>

#include "test/unit/simulated.h"

namespace cmt {
namespace {

class Runs final : public Task {
 public:
  void RunPiece(size_t piece) override {
    const std::lock_guard lock(mutex_);
    pieces_.push_back(piece);
  }

  std::vector<size_t> InOrder() {
    const std::lock_guard lock(mutex_);
    return pieces_;
  }

 private:
  std::mutex mutex_;
  std::vector<size_t> pieces_;
};

using Order = std::vector<size_t>;

TEST_CASE("The owner runs the last piece, and then those that no worker took", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 4));
  CHECK(handout.ReleaseUpTo(4));
  CHECK(!handout.ReleaseUpTo(5));
  CHECK(!handout.RunOwn(3));
  while (handout.RunOne()) {
  }
  CHECK(runs.InOrder() == Order{3, 2, 1, 0});
  CHECK(handout.Finished() == 4);
}

TEST_CASE("A worker goes on to the pieces of absent ones, up to one that came", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 6));
  handout.ReleaseUpTo(6);
  CHECK(handout.RunOwn(3));
  CHECK(runs.InOrder() == Order{3, 4});
  CHECK(handout.Finished() == 0);
  CHECK(handout.RunOwn(0));
  CHECK(!handout.RunOwn(1));
  CHECK(runs.InOrder() == Order{3, 4, 0, 1, 2});
  CHECK(handout.Finished() == 5);
}

TEST_CASE("Nobody runs a piece that is not released, or is withdrawn", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 4));
  CHECK(!handout.Open(runs, 4));
  handout.ReleaseUpTo(2);
  CHECK((handout.HasPieceFor(1) && !handout.HasPieceFor(2)));
  CHECK(!handout.RunOwn(2));
  CHECK(!handout.IsSettled());
  handout.Withdraw();
  CHECK(handout.IsSettled());
  handout.Close();

  REQUIRE(handout.Open(runs, 4));
  CHECK(!handout.RunOwn(0));
  handout.ReleaseUpTo(1);
  CHECK(handout.Finished() == 0);
  CHECK(runs.InOrder().empty());
}

TEST_CASE_METHOD(Simulated, "A job is handed out only if it has the workers to itself",
                 "[handout]") {
  Workers workers(4, StartingAffinity());
  Runs runs;
  const auto beside = GENERATE(as<std::optional<Job::Pieces>>(), std::nullopt, Job::Pieces::kAny,
                               Job::Pieces::kOneEach);
  std::optional<Job> other;
  if (beside) other.emplace(workers, runs, 1, Job::NewThreads::kAllowed, *beside);
  Job job(workers, runs, 3, Job::NewThreads::kAllowed, Job::Pieces::kOneEach);
  REQUIRE(Eventually([] { return WorkerThreads().size() == 2 && WorkersAreAsleep(); }));
  job.ReleaseUpTo(3);

  // From the board, the workers take the owner's piece too.
  CHECK(Eventually([&] { return job.Finished() >= 2 && WorkersAreAsleep(); }));
  CHECK(job.Finished() == (beside ? 3 : 2));
  CHECK(job.Help() == !beside);
  CHECK(job.Finished() == 3);
}

}  // namespace
}  // namespace cmt
