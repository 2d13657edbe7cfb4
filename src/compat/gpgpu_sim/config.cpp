#include "compat/gpgpu_sim/config.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace warpsmith::gpgpu_sim {

using sim::Description;
using sim::ForeignConfig;
using sim::kCapabilities;
using sim::kMostSms;
namespace timing = sim::timing;

namespace {

constexpr double kSectorBytes = 32;
constexpr double kMostCount = 1e9;

[[noreturn]] void refuse(const GpgpuOption& option, std::string_view rule) {
  throw bad_input("{}: {} is '{}'; {}", option.place, option.name, excerpt(option.value), rule);
}

// A misspelt option would leave its default in force.
void require_known(const GpgpuOption& option) {
  static constexpr std::string_view kNames[] = {
#include "compat/gpgpu_sim/option_names.def"
  };
  const std::string name = to_lower(option.name);
  // Accel-Sim adds the first, and the second are numbered.
  if (name.starts_with("-trace") || name.starts_with("-specialized_unit_") ||
      std::ranges::find(kNames, name) != std::end(kNames)) {
    return;
  }
  throw bad_input("{}: GPGPU-Sim has no option {}", option.place, excerpt(option.name));
}

// A number, and the options that it was worked out from, for a refusal to name.
struct Figure {
  Figure(double value = 0) : value(value) {}  // NOLINT(google-explicit-constructor)
  Figure(double value, const GpgpuOption& source) : value(value), sources{source} {}

  Figure with(double result, const Figure& other = {}) const {
    Figure figure = *this;
    figure.value = result;
    figure.sources.insert(figure.sources.end(), other.sources.begin(), other.sources.end());
    return figure;
  }
  Figure operator+(const Figure& other) const { return with(value + other.value, other); }
  Figure operator*(const Figure& other) const { return with(value * other.value, other); }
  Figure operator/(const Figure& other) const { return with(value / other.value, other); }

  double value;
  std::vector<GpgpuOption> sources;
};

Figure count_in(const GpgpuOption& option, std::string_view piece, double least) {
  const std::string_view digits = trim(piece);
  const bool is_count = !digits.empty() && digits.size() <= 10 &&
                        digits.find_first_not_of("0123456789") == std::string_view::npos;
  const double value = is_count ? parse_real(digits, option.name) : -1;
  if (value < least || value > kMostCount) {
    refuse(option, fmt::format("{} must be a whole number from {} to {}",
                               piece == option.value ? "it" : '\'' + excerpt(piece) + '\'', least,
                               kMostCount));
  }
  return {value, option};
}

struct Cache {
  Figure bytes;
  Figure ways = 1;
  Figure port_bytes = kSectorBytes;
};

class Interpreter {
 public:
  Interpreter(const std::vector<GpgpuOption>& options, const Description& base)
      : options_(options), config_{base} {}

  ForeignConfig run() && {
    config_.asks_for_timing = !flag("-gpgpu_ptx_sim_mode", "0");
    read_clocks();
    read_sms();
    read_pipelines();
    read_caches();
    read_dram();
    for (const GpgpuOption& option : options_) {
      if (!heeded_.insert(to_lower(option.name)).second) continue;
      require_known(option);
      config_.ignored.push_back(option.name);
    }
    return std::move(config_);
  }

 private:
  timing::Hardware& hardware() { return config_.description.hardware; }

  GpgpuOption find(const std::string& name, const char* otherwise) {
    const std::string& lower = *heeded_.insert(to_lower(name)).first;
    const auto found = std::find_if(options_.rbegin(), options_.rend(),
                                    [&](const auto& each) { return to_lower(each.name) == lower; });
    return found != options_.rend() ? *found : GpgpuOption{name, otherwise, ""};
  }

  Figure count(const std::string& name, const char* otherwise, double least = 1) {
    const GpgpuOption option = find(name, otherwise);
    return count_in(option, option.value, least);
  }

  bool flag(const std::string& name, const char* otherwise) {
    const GpgpuOption option = find(name, otherwise);
    if (!option.value.empty() && option.value != "0" && option.value != "1") {
      refuse(option, "it must be 0 or 1");
    }
    return option.value != "0";
  }

  // For add, max, mul, mad, div and perhaps shfl.
  std::vector<Figure> by_opcode(const std::string& name, const char* otherwise, double least) {
    const GpgpuOption option = find(name, otherwise);
    std::vector<Figure> figures;
    const std::vector<std::string_view> pieces = split(option.value, ',');
    if (pieces.size() < 5 || pieces.size() > 6) refuse(option, "it must be add,max,mul,mad,div");
    figures.reserve(pieces.size());
    for (const std::string_view piece : pieces) figures.push_back(count_in(option, piece, least));
    return figures;
  }

  // [kind:]sets:line:ways,policies,mshr,queue[,port bytes]
  Cache cache(const std::string& name, const char* otherwise) {
    const GpgpuOption option = find(name, otherwise);
    if (to_lower(option.value) == "none") return {};
    const std::vector<std::string_view> parts = split(option.value, ',');
    std::vector<std::string_view> shape = split(parts[0], ':');
    if (const std::string kind = to_lower(shape[0]); kind == "s" || kind == "n") {
      shape.erase(shape.begin());
    }
    if (shape.size() != 3) refuse(option, "it must be none, or begin with [S:|N:]sets:line:ways");
    const Figure ways = count_in(option, shape[2], 1);
    const double set_bytes = count_in(option, shape[1], 1).value * ways.value;
    return {count_in(option, shape[0], 1) * set_bytes, ways,
            parts.size() > 4 ? count_in(option, parts[4], 1) : kSectorBytes};
  }

  void set(const std::string& name, const Figure& figure) {
    try {
      set_number(config_.description, name, figure.value);
    } catch (const Error& error) {
      std::vector<std::string> causes;
      for (const GpgpuOption& source : figure.sources) {
        const std::string cause =
            fmt::format("{}: {} {}", source.place, source.name, excerpt(source.value));
        if (!source.place.empty() && std::ranges::count(causes, cause) == 0)
          causes.push_back(cause);
      }
      throw bad_input("{}: so {}", join(causes, ", "), error.what());
    }
  }

  void read_clocks() {
    const GpgpuOption option = find("-gpgpu_clock_domains", "500:2000:2000:2000");
    const std::vector<std::string_view> pieces = split(option.value, ':');
    if (pieces.size() != 4) refuse(option, "it must be core:interconnect:L2:DRAM, in MHz");
    std::size_t index = 0;
    for (Figure* clock : {&core_mhz_, &network_mhz_, &l2_mhz_, &dram_mhz_}) {
      const std::string what = fmt::format("{}: a clock of {}", option.place, option.name);
      *clock = {parse_real(pieces[index++], what), option};
      if (clock->value < 1 || clock->value > 1e5) refuse(option, "a clock is 1 to 100000 MHz");
    }
    set("clock_mhz", core_mhz_);
  }

  void read_sms() {
    const double capability = 10 * count("-gpgpu_compute_capability_major", "7", 0).value +
                              count("-gpgpu_compute_capability_minor", "0", 0).value;
    config_.description.compute_capability = kCapabilities.front();
    for (const int known : kCapabilities) {
      // Programs get an H100's limits, and so its instructions.
      if (std::min(capability, 90.0) >= known) config_.description.compute_capability = known;
    }
    hardware().has_uniform_datapath = capability >= 75;

    clusters_ = count("-gpgpu_n_clusters", "10");
    set("sm_count", clusters_ * count("-gpgpu_n_cores_per_cluster", "3"));
    const GpgpuOption pipeline = find("-gpgpu_shader_core_pipeline", "1024:32");
    const std::vector<std::string_view> sizes = split(pipeline.value, ':');
    if (sizes.size() < 2 || sizes[1] != "32") {
      refuse(pipeline, "it must be threads:32, since PTX has warps of 32 threads");
    }
    set("threads_per_sm", count_in(pipeline, sizes[0], 32));
    set("blocks_per_sm", count("-gpgpu_shader_cta", "32"));
    set("registers_per_sm", count("-gpgpu_shader_registers", "8192"));
    set("shared_bytes_per_sm", count("-gpgpu_shmem_size", "16384", 0));
    set("shared_bytes_reserved", 0);

    // There, each cluster can take a whole block in a cycle.
    set("launch_cycles", count("-gpgpu_kernel_launch_latency", "0", 0));
    set("block_turnaround", count("-gpgpu_TB_launch_latency", "0", 0));
    set("block_interval", Figure(1) / clusters_);
    set("warp_start_interval", 1.0 / 32);
    if (flag("-gpgpu_perfect_inst_const_cache", "0")) set("instruction_miss", 0);

    schedulers_ = count("-gpgpu_num_sched_per_core", "1");
    set("schedulers", schedulers_);
    const GpgpuOption scheduler = find("-gpgpu_scheduler", "gto");
    const std::string policy = to_lower(split(scheduler.value, ':')[0]);
    const bool is_greedy = policy == "gto" || policy == "old" || policy == "warp_limiting";
    if (!is_greedy && policy != "lrr" && policy != "rrr" && policy != "two_level_active") {
      refuse(scheduler, "it must be lrr, rrr, two_level_active, gto, old or warp_limiting");
    }
    hardware().policy =
        is_greedy ? timing::IssuePolicy::kGreedyThenOldest : timing::IssuePolicy::kRoundRobin;
  }

  void set_pipeline(const std::string& name, const Figure& latency, const Figure& initiation,
                    const Figure& units) {
    set(name + ".latency", latency);
    set(name + ".interval", initiation * schedulers_ / units);
  }

  void read_pipelines() {
    constexpr int kAdd = 0, kMad = 3, kShuffle = 5;
    const auto int_latency = by_opcode("-ptx_opcode_latency_int", "1,1,19,25,145,32", 0);
    const auto int_initiation = by_opcode("-ptx_opcode_initiation_int", "1,1,4,4,32,4", 1);
    const Figure latency = by_opcode("-ptx_opcode_latency_fp", "1,1,1,1,30", 0)[kMad];
    const Figure initiation = by_opcode("-ptx_opcode_initiation_fp", "1,1,1,1,5", 1)[kMad];
    const Figure sp = count("-gpgpu_num_sp_units", "1");
    const Figure sfu = count("-gpgpu_num_sfu_units", "1");
    // With no units of their own, integers go to the SP units and doubles to the SFUs.
    const auto units = [&](const char* name, const Figure& otherwise) {
      const Figure own = count(name, "0", 0);
      return own.value > 0 ? own : otherwise;
    };
    const Figure integer = units("-gpgpu_num_int_units", sp);
    set_pipeline("fp32", latency, initiation, sp);
    set_pipeline("fp16", latency, initiation, sp);
    set_pipeline("integer", int_latency[kAdd], int_initiation[kAdd], integer);
    set_pipeline("convert", int_latency[kAdd], int_initiation[kAdd], integer);
    set_pipeline("integer_multiply", int_latency[kMad], int_initiation[kMad], integer);
    set_pipeline("fp64", by_opcode("-ptx_opcode_latency_dp", "8,8,8,8,335", 0)[kMad],
                 by_opcode("-ptx_opcode_initiation_dp", "8,8,8,8,130", 1)[kMad],
                 units("-gpgpu_num_dp_units", sfu));
    set_pipeline("special", count("-ptx_opcode_latency_sfu", "8", 0),
                 count("-ptx_opcode_initiation_sfu", "8"), sfu);
    if (int_latency.size() > kShuffle && int_initiation.size() > kShuffle) {
      set_pipeline("shuffle", int_latency[kShuffle], int_initiation[kShuffle], integer);
    }

    // A tensor instruction there is 16 by 16 by 16. A machine without them pays in FMAs.
    const Figure tensor_units = count("-gpgpu_num_tensor_core_units", "0", 0);
    const Figure tensor_rate = tensor_units * 4096 / count("-ptx_opcode_initiation_tensor", "64");
    const bool has_tensor_cores = flag("-gpgpu_tensor_core_avail", "0") && tensor_units.value > 0;
    const Figure rate = has_tensor_cores ? tensor_rate : sp * 32 / initiation;
    set("mma_rate", rate);
    set("wgmma_rate", rate);
    set("mma_latency", count("-ptx_opcode_latency_tesnor", "64", 0));  // So it is spelled.
  }

  void read_caches() {
    set("shared_banks", count("-gpgpu_shmem_num_banks", "16"));
    set("shared_latency", count("-gpgpu_smem_latency", "3", 0));
    const Figure own_l1 = cache("-gpgpu_cache:dl1", "none").bytes;
    const Figure unified = count("-gpgpu_unified_l1d_size", "0", 0) * 1024;
    const bool adapts = flag("-gpgpu_adaptive_cache_config", "0") && unified.value > 0;
    const bool has_l1 = !flag("-gpgpu_gmem_skip_L1D", "0") && own_l1.value > 0;
    hardware().l1_includes_shared = adapts;
    set("l1_bytes", !has_l1 ? 0 : adapts ? unified : own_l1);
    const Figure l1_latency = count("-gpgpu_l1_latency", "1", 0);
    set("l1_latency", l1_latency);

    channels_ = count("-gpgpu_n_mem", "8");
    const Figure slices = channels_ * count("-gpgpu_n_sub_partition_per_mchannel", "1");
    const Cache slice = cache("-gpgpu_cache:dl2", "64:128:8");
    set("l2_slices", slices);
    set("l2_bytes", slice.bytes * slices);
    set("l2_ways", slice.ways);
    set("l2_partitions", count("-gpgpu_n_chiplet_partition", "1"));
    if (hardware().l2_partitions == 1) set("l2_far_latency", 0);
    l2_latency_ = l1_latency + count("-gpgpu_l2_rop_latency", "85", 0);
    set("l2_latency", l2_latency_);

    // A flit's bytes beyond whole sectors are its header.
    const Figure flit = count("-icnt_flit_size", "32");
    const double sectors = std::floor(flit.value / kSectorBytes);
    const Figure link = flit.with(sectors > 0 ? sectors * kSectorBytes : flit.value) * network_mhz_;
    const Figure by_slices = slices * slice.port_bytes * l2_mhz_;
    const Figure by_links = clusters_ * link;
    for (const std::string way : {"read", "write"}) {
      set("sm_" + way + "_bytes_per_cycle", link / core_mhz_);
      set("l2_" + way + "_bytes_per_cycle",
          (by_slices.value < by_links.value ? by_slices : by_links) / core_mhz_);
    }
    hardware().copies_fill_l2 = flag("-gpgpu_perf_sim_memcpy", "1");
  }

  // From opening a row to its data, in cycles of the DRAM's clock.
  Figure row_access() {
    const GpgpuOption option = find("-gpgpu_dram_timing_opt", "RCD=12:CL=9");
    const std::vector<std::string_view> items = split(option.value, ':');
    // Old files give the values by position.
    if (option.value.find('=') == std::string::npos) {
      if (items.size() < 8) refuse(option, "it must be key=value pairs, joined by ':'");
      return count_in(option, items[3], 0) + count_in(option, items[7], 0);
    }
    Figure cycles;
    for (const std::string_view item : items) {
      const std::vector<std::string_view> sides = split(item, '=');
      if (sides.size() != 2) refuse(option, "it must be key=value pairs, joined by ':'");
      const Figure value = count_in(option, sides[1], 0);
      const std::string key = to_lower(trim(sides[0]));
      if (key == "rcd" || key == "cl") cycles = cycles + value;
    }
    return cycles;
  }

  void read_dram() {
    const Figure width = count("-gpgpu_dram_buswidth", "4") * count("-gpgpu_n_mem_per_ctrlr", "1");
    set("dram_gigabytes_per_second",
        channels_ * width * count("-dram_data_command_freq_ratio", "2") * dram_mhz_ / 1000);
    const double burst = width.value * count("-gpgpu_dram_burst_length", "4").value;
    set("dram_access_bytes", std::bit_floor(static_cast<unsigned>(std::clamp(burst, 32.0, 128.0))));
    set("dram_latency",
        l2_latency_ + count("-dram_latency", "30", 0) + row_access() * core_mhz_ / dram_mhz_);
  }

  const std::vector<GpgpuOption>& options_;
  ForeignConfig config_;
  std::set<std::string> heeded_;
  Figure core_mhz_, network_mhz_, l2_mhz_, dram_mhz_;
  Figure clusters_, schedulers_, channels_, l2_latency_;
};

}  // namespace

ForeignConfig interpret_gpgpu_options(const std::vector<GpgpuOption>& options,
                                      const Description& base) {
  return Interpreter(options, base).run();
}

}  // namespace warpsmith::gpgpu_sim
