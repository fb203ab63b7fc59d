// Short jobs, whose pieces are dealt to the threads.

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "test/unit/simulated.h"

namespace cmt {
namespace {

class Runs final : public Task {
 public:
  void RunPiece(size_t piece) override {
    {
      const std::lock_guard lock(mutex_);
      pieces_.push_back(piece);
    }
    if (const auto found = during_.find(piece); found != during_.end()) found->second();
  }

  // Lets one thread play another that comes while `piece` is running.
  void During(size_t piece, std::function<void()> step) { during_[piece] = std::move(step); }

  std::vector<size_t> InOrder() {
    const std::lock_guard lock(mutex_);
    return pieces_;
  }

 private:
  std::mutex mutex_;
  std::vector<size_t> pieces_;
  std::map<size_t, std::function<void()>> during_;
};

using Order = std::vector<size_t>;

TEST_CASE("The owner runs the last piece, and then those that no worker took", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 4, 4));
  CHECK(handout.ReleaseUpTo(4));
  CHECK(!handout.ReleaseUpTo(5));
  CHECK(!handout.RunOwn(3));
  while (handout.RunOne()) {
  }
  CHECK(runs.InOrder() == Order{3, 2, 1, 0});
  CHECK(handout.Finished() == 4);
}

TEST_CASE("The owner ends each round before it begins the next", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 3, 8));
  handout.ReleaseUpTo(8);
  while (handout.RunOne()) handout.Finished();
  CHECK(runs.InOrder() == Order{2, 1, 0, 5, 4, 3, 7, 6});
  CHECK(handout.Finished() == 8);
}

TEST_CASE("A worker goes on to the pieces of absent ones, up to one that came", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 7, 7));
  handout.ReleaseUpTo(7);
  runs.During(3, [&] {
    runs.During(2, [&] { CHECK(handout.Finished() == 2); });
    CHECK(handout.RunOwn(0));
    CHECK(!handout.RunOwn(1));
    CHECK(handout.Finished() == 3);
  });
  CHECK(handout.RunOwn(3));
  CHECK(runs.InOrder() == Order{3, 0, 1, 2, 5, 4});  // The last two as leftovers.
  CHECK(handout.Finished() == 6);
}

TEST_CASE("A worker goes through the rounds, and then takes what is left from the end",
          "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 4, 11));
  handout.ReleaseUpTo(11);
  CHECK(!handout.HasPieceFor(3));  // That is the owner's place.
  CHECK(!handout.RunOwn(3));
  CHECK(handout.RunOwn(1));
  CHECK(runs.InOrder() == Order{1, 2, 3, 5, 6, 7, 9, 8, 4, 0});
  CHECK(handout.Finished() == 10);
}

TEST_CASE("A worker looks for leftovers only up to a round's worth of taken pieces", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 4, 13));
  handout.ReleaseUpTo(13);
  runs.During(5, [&] {
    CHECK(handout.RunOwn(1));
    CHECK(runs.InOrder().back() == 1);
  });
  CHECK(handout.RunOwn(2));
  CHECK(runs.InOrder() == Order{2, 3, 6, 7, 10, 11, 9, 8, 5, 1, 4, 0});
}

TEST_CASE("A worker whose first piece was taken still runs its later ones", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 2, 6));
  handout.ReleaseUpTo(6);
  CHECK((handout.RunOne() && handout.RunOne()));
  CHECK(handout.RunOwn(0));
  CHECK(runs.InOrder() == Order{1, 0, 2, 3, 4});
}

TEST_CASE("Nobody runs a piece that is not released, or is withdrawn", "[handout]") {
  Runs runs;
  Handout handout;
  REQUIRE(handout.Open(runs, 4, 4));
  CHECK(!handout.Open(runs, 4, 4));
  handout.ReleaseUpTo(2);
  CHECK((handout.HasPieceFor(1) && !handout.HasPieceFor(2)));
  CHECK(!handout.RunOwn(2));
  CHECK(!handout.IsSettled());
  handout.Withdraw();
  CHECK(handout.IsSettled());
  handout.Close();

  REQUIRE(handout.Open(runs, 4, 4));
  CHECK(!handout.RunOwn(0));
  handout.ReleaseUpTo(1);
  CHECK(handout.Finished() == 0);
  CHECK(runs.InOrder().empty());
}

TEST_CASE_METHOD(Simulated, "A job is handed out only if it has the workers to itself",
                 "[handout]") {
  Workers workers(4, StartingAffinity());
  Runs runs;
  const bool beside = GENERATE(false, true);
  std::optional<Job> other;
  if (beside)
    other.emplace(workers, runs, 1, Job::NewThreads::kAllowed,
                  GENERATE(as<std::optional<size_t>>(), std::nullopt, 1));
  Job job(workers, runs, 3, Job::NewThreads::kAllowed, 3);
  REQUIRE(Eventually([] { return WorkerThreads().size() == 2 && WorkersAreAsleep(); }));
  job.ReleaseUpTo(3);

  // From the board, the workers take the owner's piece too.
  CHECK(Eventually([&] { return job.Finished() >= 2 && WorkersAreAsleep(); }));
  CHECK(job.Finished() == (beside ? 3 : 2));
  CHECK(job.Help() == !beside);
  CHECK(job.Finished() == 3);
}

TEST_CASE_METHOD(Simulated, "A job of more pieces than the handout holds goes on the board",
                 "[handout]") {
  Workers workers(2, StartingAffinity());
  Runs runs;
  const size_t pieces = Handout::kMostPieces + GENERATE(0, 1);
  Job job(workers, runs, 2, Job::NewThreads::kAllowed, pieces);
  REQUIRE(Eventually([] { return WorkerThreads().size() == 1 && WorkersAreAsleep(); }));
  job.ReleaseUpTo(pieces);
  CHECK(Eventually([&] { return job.Finished() >= pieces - 1 && WorkersAreAsleep(); }));
  CHECK(job.Help() == (pieces == Handout::kMostPieces));
  CHECK(job.Finished() == pieces);
}

}  // namespace
}  // namespace cmt
