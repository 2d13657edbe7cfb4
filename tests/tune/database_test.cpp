#include "tune/database.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>

#include "core/error.hpp"
#include "core/files.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"

namespace warpsmith::testing {
namespace {

constexpr const char* kGpu = "Some GPU, 8 SMs";

Entry entry(std::string solver, double time_us, std::string config = "tile=64",
            std::string fingerprint = "abc") {
  return {std::move(solver),     std::move(config), time_us, 256, {"indexing"}, 0.5,
          std::move(fingerprint)};
}

Record record(int number, double time_us = 12.5) {
  return {kGpu, fmt::format("conv -n {}", number), {entry("fast", time_us)}};
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

// Runs `body` in a new process, whose exit status is 0 unless it throws.
template <class Body>
pid_t spawn(const Body& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    body();
  } catch (const Error& error) {
    _exit(static_cast<int>(error.kind()));
  }
  _exit(0);
}

int wait_for(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

class Store : public ::testing::Test {
 protected:
  std::optional<Record> find(int number) const {
    return database_.find(kGpu, record(number).problem);
  }

  ScratchDir scratch_;
  std::string folder_ = scratch_.path() / "d[b]*";
  std::string shipped_ = scratch_.path() / "shipped";
  Database database_{{folder_, shipped_}};
};

// Stored databases outlive releases, so the text and its place are pinned.
TEST_F(Store, TheFormatIsFixed) {
  Record full = record(1);
  full.rejected = {"bad"};
  database_.store(full);
  const auto lines = read_record_lines(folder_);
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(lines[0].file, folder_ + "/records/49/551da0fdb29073f0bbdda1335228e0.jsonl");
  EXPECT_EQ(lines[0].text,
            R"({"device":"Some GPU, 8 SMs","problem":"conv -n 1","format":1,"solvers":[)"
            R"({"solver":"fast","config":"tile=64","time_us":12.5,"workspace_bytes":256,)"
            R"("verified":{"trials":["indexing"],"error":0.5},"fingerprint":"abc"}],)"
            R"("rejected":["bad"]})");
  EXPECT_EQ(find(1), full);
}

TEST(Records, MalformedOnesSayWhatIsWrong) {
  const std::string good = format_record(record(1));
  const auto complaint = [](const std::string& line) {
    return message_of(ErrorKind::kBadInput, [&] { parse_record(line); });
  };
  EXPECT_CONTAINS(complaint(good.substr(0, 60)), "not a whole JSON object");
  EXPECT_CONTAINS(complaint(replaced(good, "12.5", "-1")), "\"time_us\" is -1");
  EXPECT_CONTAINS(complaint(replaced(good, "256", "\"256\"")),
                  "\"workspace_bytes\" is of type string");
  EXPECT_CONTAINS(complaint(replaced(good, "\"format\":1,", "")), "\"format\" is missing");
  EXPECT_CONTAINS(complaint(replaced(good, "tile=64", "tile")), "name=value");
  EXPECT_CONTAINS(complaint(format_record({kGpu, "p", {entry("a", 1), entry("a", 2)}})),
                  "duplicate");
  EXPECT_CONTAINS(complaint(std::string(kMaxRecordBytes + 1, '[')), "the limit is 1048576");
  EXPECT_CONTAINS(complaint(std::string(100'000, '[')), "not a whole JSON object");
}

TEST(Records, MergingKeepsTheFasterUnlessTheCodeChanged) {
  const auto merged = [](const Entry& earlier, const Entry& later) {
    return merge_records({kGpu, "p", {earlier}}, {kGpu, "p", {later}}).entries;
  };
  const Entry quick = entry("a", 1, "tile=1");
  const Entry slow = entry("a", 2, "tile=2", "other");
  const Entry rebuilt = entry("a", 3, "tile=1", "changed");
  EXPECT_EQ(merged(quick, slow), std::vector{quick});
  EXPECT_EQ(merged(slow, quick), std::vector{quick});
  EXPECT_EQ(merged(quick, rebuilt), std::vector{rebuilt});
  EXPECT_EQ(merged(entry("b", 2), quick), (std::vector{quick, entry("b", 2)}));
}

TEST_F(Store, BisectionFindsEveryRecordHoweverTheFileWasSaved) {
  std::mt19937 random(1);
  std::vector<RecordLine> lines;
  for (int number = 0; number < 2000; number += 2) {
    lines.push_back({.record = record(number)});
    lines.back().record->entries[0].trials.resize(random() % (number % 8 == 0 ? 1000 : 200),
                                                  "\"é\\");
  }
  const std::string clean = format_database(lines);
  std::string resaved = "\xEF\xBB\xBF";
  for (const char c : clean)
    resaved += c != '\n' ? std::string(1, c) : random() % 2 ? "\r\n" : "\n\n \n";
  for (const std::string& text : {clean, resaved, clean.substr(0, clean.size() - 1)}) {
    publish_file(shipped_ + "/gpu.jsonl", text);
    for (int number = 0; number < 2000; ++number) {
      ASSERT_EQ(find(number), number % 2 == 0 ? lines[number / 2].record : std::nullopt) << number;
    }
    EXPECT_FALSE(database_.find("A GPU that sorts first", "conv -n 0"));
    EXPECT_FALSE(database_.find("The last", "conv -n 0"));
    EXPECT_EQ(format_database(read_record_lines(shipped_)), clean);
  }
}

TEST_F(Store, AFileKeptInMemoryIsReadAgainOnceItChanges) {
  const std::string path = shipped_ + "/gpu.jsonl";
  auto written = std::filesystem::file_time_type::clock::now() - std::chrono::hours(1);
  for (const int count : {100, 1000}) {  // Parsed whole, and bisected.
    for (const double time_us : {12.5, 13.5}) {
      std::vector<RecordLine> lines(count);
      for (int i = 0; i < count; ++i) lines[i].record = record(2 * i, time_us);
      publish_file(path, format_database(lines));
      std::filesystem::last_write_time(path, written += std::chrono::seconds(1));
      for (int number = 0; number < 2 * count; ++number) {
        ASSERT_EQ(find(number), number % 2 == 0 ? lines[number / 2].record : std::nullopt);
      }
    }
  }
  std::filesystem::remove(path);
  EXPECT_FALSE(find(0));
}

TEST_F(Store, ALargeFileOutOfOrderGetsAWarning) {
  std::string reversed;
  for (int number = 1999; number >= 1000; --number)
    reversed += format_record(record(number)) + '\n';
  publish_file(shipped_ + "/gpu.jsonl", reversed);
  ::testing::internal::CaptureStderr();
  find(1200);
  EXPECT_CONTAINS(::testing::internal::GetCapturedStderr(), "gpu.jsonl is not sorted");
}

TEST_F(Store, TheUsersEntriesComeBeforeTheShippedOnes) {
  publish_file(
      shipped_ + "/gpu.jsonl",
      format_record({kGpu, "conv -n 1", {entry("fast", 1), entry("bad", 2), entry("other", 30)}}));
  database_.store({kGpu, "conv -n 1", {entry("fast", 20)}, {"bad"}});
  EXPECT_EQ(find(1)->entries, (std::vector{entry("fast", 20), entry("other", 30)}));
  database_.store({kGpu, "conv -n 1"});
  EXPECT_EQ(find(1)->entries.size(), 3);
}

TEST_F(Store, ARecordOfANewerFormatIsPassedOverAndKept) {
  database_.store(record(1));
  const std::string file = read_record_lines(folder_)[0].file;
  const std::string newer = record_prefix(kGpu, "conv -n 1") + R"("format":2,"solvers":"anew"})";
  publish_file(file, newer);
  EXPECT_FALSE(find(1));
  database_.store(record(1, 7));
  EXPECT_EQ(find(1), record(1, 7));
  EXPECT_CONTAINS(format_database(read_record_lines(folder_)), newer);
  database_.store({kGpu, "conv -n 1"});
  EXPECT_EQ(read_file(file, 1000), newer + '\n');
}

TEST_F(Store, ADamagedRecordIsPassedOverAndReplaced) {
  database_.store(record(1));
  publish_file(read_record_lines(folder_)[0].file, "{\"device\":");
  ::testing::internal::CaptureStderr();
  EXPECT_FALSE(find(1));
  EXPECT_CONTAINS(::testing::internal::GetCapturedStderr(), "passing over a record in");
  database_.store(record(1));
  EXPECT_EQ(read_record_lines(folder_).size(), 1);
  EXPECT_EQ(find(1), record(1));
}

TEST_F(Store, EightWritersOfWhichHalfAreKilledLeaveItSound) {
  constexpr int kKeys = 20;
  std::vector<pid_t> writers(8);
  for (int writer = 0; writer < 8; ++writer) {
    writers[writer] = spawn([&] {
      // The odd ones write until they are killed.
      for (int i = 0; i < 5 * kKeys || writer % 2 == 1; ++i)
        database_.store(record(i % kKeys, writer));
    });
  }
  for (int writer = 0; writer < 8; writer += 2) {
    EXPECT_EQ(wait_for(writers[writer]), 0);
    for (const RecordLine& line : read_record_lines(folder_)) EXPECT_EQ(line.complaint, "");
    kill(writers[writer + 1], SIGKILL);
    EXPECT_EQ(wait_for(writers[writer + 1]), -SIGKILL);
  }
  EXPECT_EQ(read_record_lines(folder_).size(), kKeys);
  for (int key = 0; key < kKeys; ++key) EXPECT_TRUE(find(key));
}

// A limit on the size of files cuts a write short, as a full disk does, or kills the writer in it.
TEST_F(Store, AWriteThatIsCutShortLosesNothing) {
  database_.store(record(1));
  const auto store_with_no_room = [&](sighandler_t at_the_limit) {
    return wait_for(spawn([&] {
      const rlimit no_core{0, 0};
      const rlimit little{50, 50};
      setrlimit(RLIMIT_CORE, &no_core);
      setrlimit(RLIMIT_FSIZE, &little);
      std::signal(SIGXFSZ, at_the_limit);
      database_.store(record(1, 99));
    }));
  };
  EXPECT_EQ(store_with_no_room(SIG_IGN), static_cast<int>(ErrorKind::kUnavailable));
  EXPECT_TRUE(matching_paths(literal_pattern(folder_) + "/records/*/.*.tmp").empty());
  EXPECT_EQ(store_with_no_room(SIG_DFL), -SIGXFSZ);
  EXPECT_EQ(read_record_lines(folder_).size(), 1);
  EXPECT_EQ(find(1), record(1));
}

TEST(Records, TheSimulatorsAreKeptApartFromTheGpus) {
  DeviceInfo gpu{.backend = Backend::kCuda, .model = "H", .sm_count = 4};
  EXPECT_EQ(device_key(gpu), "H, 4 SMs");
  gpu.backend = Backend::kSim;
  EXPECT_EQ(device_key(gpu), "simulated H, 4 SMs");
}

}  // namespace
}  // namespace warpsmith::testing
