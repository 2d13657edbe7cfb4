#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "core/files.hpp"
#include "core/text.hpp"
#include "device/device.hpp"
#include "sim/machines/catalog.hpp"
#include "sim/machines/description.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"

namespace warpsmith::testing {
namespace {

using sim::timing::Hardware;

class Descriptions : public ::testing::Test {
 protected:
  std::string save(const std::string& text, const std::string& name = "Card.txt") const {
    const std::filesystem::path path = folder_.path() / name;
    std::ofstream(path, std::ios::binary) << text;
    return path.string();
  }
  sim::Description load(const std::string& text) const {
    return *sim::find_gpu_model(save(text)).description;
  }
  std::string refusal(const std::string& text) const {
    return message_of(ErrorKind::kBadInput, [&] { load(text); });
  }
  static std::string small_config() {
    return read_file(source_dir() / "fuzz/seeds/machine/gpgpusim", sim::kMaxDescriptionBytes);
  }

 private:
  ScratchDir folder_;
};

TEST_F(Descriptions, ChangeOnlyWhatTheyName) {
  sim::Description expected = *sim::find_gpu_model("a100").description;
  expected.hardware.name = "Card.txt";
  expected.hardware.l2_bytes = 3 << 19;
  expected.hardware.fp64.interval = 64;
  EXPECT_EQ(load("base = a100\nl2_bytes = 1.5 MiB\nfp64.interval = 64\n"), expected);
  EXPECT_EQ(
      load("\xef\xbb\xbf# Slow.\r\nBASE=A100\r\n\r\n\tL2_Bytes = 1536kib # x\r\nfp64.interval=64"),
      expected);
}

TEST_F(Descriptions, ReadBackAsWritten) {
  const sim::Description h100 = *sim::find_gpu_model("").description;
  EXPECT_EQ(load(sim::to_text(h100)), h100);
  const sim::Description converted = load(small_config());
  EXPECT_EQ(load(sim::to_text(converted)), converted);
}

TEST_F(Descriptions, RefuseWithTheLine) {
  EXPECT_CONTAINS(refusal("\nsm_count = 0"),
                  "Card.txt:2: sm_count is 0; it must be from 1 to 1024");
  EXPECT_CONTAINS(refusal("sm_count = 1.5"), ":1: sm_count is 1.5; it must be a whole number");
  EXPECT_CONTAINS(refusal("threads_per_sm = 100"), "a multiple of 32");
  EXPECT_CONTAINS(refusal("shared_banks = 24"), "a power of two");
  EXPECT_CONTAINS(refusal("compute_capability = 77"), "75, 80, 86, 87, 89, 90 or 120");
  EXPECT_CONTAINS(refusal("l2_latency = nan"), "a finite number");
  EXPECT_CONTAINS(refusal("sms = 4"), ":1: 'sms' is unknown");
  EXPECT_CONTAINS(refusal("sm_count 4"), "not of the form");
  EXPECT_CONTAINS(refusal("sm_count = 4\nsm_count = 5"), ":2: sm_count was already set on line 1");
  EXPECT_CONTAINS(refusal("sm_count = 4\nbase = a100"), ":2: base must come before");
  EXPECT_CONTAINS(refusal("base = v100"), ":1: the simulated GPU 'v100' is unknown");
  EXPECT_CONTAINS(refusal("# Nothing.\n"), "describes nothing");
  EXPECT_CONTAINS(refusal(std::string(sim::kMaxDescriptionBytes + 1, '\n')), "1048576");
}

TEST_F(Descriptions, FollowFromGpgpuSimsOptions) {
  const sim::GpuFile file = sim::read_gpu_file(save(small_config() + "-visualizer_enabled 1"));
  const Hardware& hardware = file.model.description->hardware;
  EXPECT_EQ(hardware.sm_count, 8);
  EXPECT_EQ(hardware.policy, sim::timing::IssuePolicy::kRoundRobin);
  EXPECT_EQ(hardware.fp32.interval, 2);
  EXPECT_EQ(hardware.integer_multiply.latency, 5);
  EXPECT_EQ(hardware.mma_rate, 4 * 4096 / 64);
  EXPECT_EQ(hardware.l1_bytes, 4 * 128 * 64);
  EXPECT_EQ(hardware.l2_bytes, 4 * 32 * 128 * 16);
  EXPECT_DOUBLE_EQ(hardware.dram_gigabytes_per_second, 4 * 4 * 2 * 0.5005);
  EXPECT_DOUBLE_EQ(hardware.dram_latency, 1 + 85 + 30 + 20 * 1000 / 500.5);
  EXPECT_EQ(file.ignored, std::vector<std::string>{"-visualizer_enabled"});
}

TEST_F(Descriptions, OfGpgpuSimLimitTheLibraryAndNoProgram) {
  const std::string path = save(small_config());
  const sim::GpuModel gpu = sim::find_gpu_model(path);
  EXPECT_EQ(gpu.compute_capability, 90);
  EXPECT_EQ(gpu.shared_bytes_per_block, 227 * 1024);
  const DeviceInfo& info = open_device("SIM:" + path).info();
  EXPECT_EQ(info.compute_capability, 75);
  EXPECT_EQ(info.shared_bytes_per_block, 98304);
}

TEST_F(Descriptions, OfGpgpuSimIncludeAndOverride) {
  save(small_config(), "base.config");
  EXPECT_EQ(load("-gpgpu_n_clusters 1\n-config base.config\n-gpgpu_n_cores_per_cluster\n3")
                .hardware.sm_count,
            12);
  EXPECT_CONTAINS(refusal("-config Card.txt"), "does one include itself?");
  EXPECT_CONTAINS(refusal("-gpgpu_n_clustres 46"), ":1: GPGPU-Sim has no option -gpgpu_n_clustres");
  const sim::GpuModel changed = sim::find_gpu_model(save("base = base.config\nsm_count = 3"));
  EXPECT_EQ(changed.sm_count, 3);
  EXPECT_EQ(changed.shared_bytes_per_block, sim::find_gpu_model("h100").shared_bytes_per_block);
  EXPECT_CONTAINS(refusal("base = Card.txt"), "is one its own?");
  EXPECT_CONTAINS(refusal("\n-config absent.config"), "Card.txt:2: ");
}

TEST_F(Descriptions, OfGpgpuSimRefuseWithTheLine) {
  for (const char* option :
       {"-gpgpu_n_clusters 0", "-gpgpu_n_clusters -4", "-gpgpu_n_clusters 600", "-gpgpu_n_mem",
        "-gpgpu_n_mem many", "-gpgpu_clock_domains 1000:1000:1000", "-gpgpu_clock_domains 1:1:1:0",
        "-gpgpu_shader_core_pipeline 2048:64", "-gpgpu_scheduler best",
        "-gpgpu_cache:dl2 S:0:128:8", "-gpgpu_cache:dl2 S:999999:128:99",
        "-ptx_opcode_initiation_fp 1,1,1,0,1", "-gpgpu_gmem_skip_L1D 2",
        "-gpgpu_dram_timing_opt \"CL=1", "-gpgpu_n_mem 4 8"}) {
    EXPECT_CONTAINS(refusal(small_config() + option), "Card.txt:15: ") << option;
  }
}

TEST_F(Descriptions, ThatAreDamagedAreRefusedOrSound) {
  std::mt19937 random(1);
  const std::vector<std::string> words = split_words(small_config().substr(15));
  const std::vector<std::string> junk{"0", "1", "7", "999999999", "-1", "\"", ":", "none", "1e9"};
  int accepted = 0;
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> damaged = words;
    damaged[1 + random() % (words.size() - 1)] = junk[random() % junk.size()];
    if (refusal(join(damaged, "\n")) != "(no error)") {
      EXPECT_CONTAINS(refusal(join(damaged, "\n")), "Card.txt:");
      continue;
    }
    ++accepted;
    const sim::Description description = load(join(damaged, "\n"));
    EXPECT_EQ(load(sim::to_text(description)), description);
  }
  EXPECT_GT(accepted, 10);
}

TEST_F(Descriptions, ThatGpgpuSimShipsAllLoad) {
  const std::filesystem::path folder = source_dir() / "../shared/data/gpgpu-sim";
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent";
  const auto hardware = [&](const char* card) {
    return sim::find_gpu_model((folder / card / "gpgpusim.config").string()).description->hardware;
  };
  for (const auto& [card, sms] : {std::pair{"SM6_TITANX", 28},
                                  {"SM7_QV100", 80},
                                  {"SM7_TITANV", 80},
                                  {"SM86_RTX3070", 46},
                                  {"SM90_H100", 132},
                                  {"SM90_H200", 132}}) {
    EXPECT_EQ(hardware(card).sm_count, sms) << card;
  }
  EXPECT_NEAR(hardware("SM7_TITANV").dram_gigabytes_per_second, 653, 0.5);
  EXPECT_EQ(hardware("SM7_TITANV").l2_bytes, 4608 * 1024);
  EXPECT_EQ(hardware("SM6_TITANX").dram_gigabytes_per_second, 480);
  EXPECT_EQ(hardware("SM6_TITANX").l1_bytes, 0);
}

}  // namespace
}  // namespace warpsmith::testing
