#include "../support.hpp"

namespace {

// Returns whether the condition came true within half a minute.
bool eventually(const std::function<bool()>& condition) {
  for (int naps = 0; naps < 30'000 && !condition(); ++naps) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return condition();
}

TEST_CASE("nested loops run each task once") {
  for (const int count : {1, 4}) {
    Threads threads(count);
    std::vector<int> runs(7 * 101);
    threads.team.run(7, kHeavyWork, [&](Index outer) {
      threads.team.run_ranges(101, 8, kHeavyWork, [&](Index begin, Index end) {
        for (Index inner = begin; inner < end; ++inner) ++runs[outer * 101 + inner];
      });
    });
    CHECK(runs == std::vector<int>(runs.size(), 1));
  }
}

TEST_CASE("a thread with no outer task left helps with an inner loop") {
  Threads threads(2);
  std::atomic<int> arrived = 0, met = 0;
  threads.team.run(2, kHeavyWork, [&](Index outer) {
    if (outer == 1) return;
    threads.team.run(2, kHeavyWork, [&](Index) {
      ++arrived;
      met += eventually([&] { return arrived == 2; });
    });
  });
  CHECK(met == 2);
}

TEST_CASE("a worker's exception reaches the caller, from a nested loop too") {
  Threads threads(2);
  const auto caller = std::this_thread::get_id();
  const auto fail_on_worker = [&](Index) {
    if (std::this_thread::get_id() != caller) throw std::range_error("from a worker");
    eventually([&] { return threads.control.failed(); });
  };
  std::function<void(Index)> task = fail_on_worker;
  SUBCASE("flat") {}
  SUBCASE("nested") {
    task = [&](Index) { threads.team.run(2, kHeavyWork, fail_on_worker); };
  }
  CHECK_THROWS_WITH_AS(threads.team.run(2, kHeavyWork, task), "from a worker", std::range_error);
}

TEST_CASE("a heartbeat that throws cancels the tasks that are left") {
  for (const int count : {1, 4}) {
    const auto caller = std::this_thread::get_id();
    Control control(kInfinity, [&](double) {
      throw std::range_error(std::this_thread::get_id() == caller ? "cancelled" : "wrong thread");
    });
    Team team(count, control);
    std::atomic<int> started = 0;
    const auto wait_for_cancellation = [&](Index) {
      ++started;
      eventually([&] { return control.failed(); });
    };
    CHECK_THROWS_WITH(team.run(20, kHeavyWork, wait_for_cancellation), "cancelled");
    CHECK(started <= count);
  }
}

TEST_CASE("the first error is the one that is rethrown") {
  Control control;
  control.fail(std::make_exception_ptr(std::range_error("first")));
  control.fail(std::make_exception_ptr(std::range_error("second")));
  CHECK_THROWS_WITH(control.poll(), "first");
}

TEST_CASE("a deadline passes only if there is one") {
  CHECK(Control(0).out_of_time());
  CHECK_FALSE(Control().out_of_time());
}

TEST_CASE("late work is abandoned on all threads, and the call goes on") {
  for (const int count : {1, 4}) {
    Control control(0);
    Team team(count, control);
    std::atomic<int> finished = 0;
    const auto work = [&] {
      team.run(20, kHeavyWork, [&](Index) { team.run(5, kHeavyWork, [&](Index) { ++finished; }); });
    };
    CHECK_FALSE(control.in_time(work));
    CHECK(finished == 0);
    CHECK(control.in_time(work, kBriefWork));
    work();
    CHECK(finished == 200);
  }
}

}  // namespace
