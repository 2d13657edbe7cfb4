// Whole CUDA programs under `warpsmith sim`.
#include "cli_sim/programs.hpp"

#include <vector>

namespace warpsmith::testing {
namespace {

using CudaProgram = WithNvcc;

void build_faults() { nvcc(R"(-arch=compute_80 "$P/faults.cu" -o faults)"); }
void build_plugin_host() {
  // An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH.
  build(R"sh(c++ "$P/plugin_host.cpp" -o plugin_host -ldl -Wl,--disable-new-dtags \
             -Wl,-rpath,"$(dirname "$(command -v nvcc || echo .)")/../lib64")sh");
}
void build_plugin(const std::string& name, const std::string& options) {
  nvcc(R"(-shared -Xcompiler -fPIC "$P/plugin.cu" -o )" + name + ' ' + options);
}

TEST(SimCommand, PassesOnArgumentsStreamsAndStatus) {
  const auto result = shell(
      R"(echo in | warpsmith sim --check --gpu a100 )"
      R"(-- sh -c 'cat; echo "$1 $WARPSMITH_DEVICE $WARPSMITH_SIM_CHECK"; exit 7' - '--json')");
  EXPECT_EQ(result.out, "in\n--json sim:a100 all\n");
  EXPECT_HAS(result.err, "no kernel was simulated");
  EXPECT_EQ(result.status, 7);
}

TEST(SimCommand, ReportsASignalAndRelaysOne) {
  const auto result =
      shell("warpsmith sim --json sh -c 'printf x; kill -TERM $PPID; exec sleep 9'");
  EXPECT_EQ(result.status, 143);
  EXPECT_HAS(result.err, "signal 15");
  EXPECT_HAS(result.out, "x\n{\"status\":143,\"program_status\":143,\"launches\":0,");
}

TEST(SimCommand, RefusesBadInputBeforeRunning) {
  for (const auto& [arguments, words] : std::vector<std::pair<std::string, std::string>>{
           {"", "no program"},
           {"--check racy -- echo ran", "racy"},
           {"--gpu v100 -- echo ran", "v100"},
           {"--fast -- echo ran", "--fast"},
           {"--kernel '(' -- echo ran", "no regular expression"},
           {"--max-launches 0 -- echo ran", "at least 1"},
           {"--suppress \"$P/cases.hpp\" -- echo ran", "cases.hpp:1: '//' is no kind of report"},
           {"--set sm_count=4,0 -- echo ran", "--set sm_count=0: sm_count is 0"},
           {"--set sm_count -- echo ran", "NAME=VALUE"},
           {"-- ./absent", "no such file"},
           {"-- absent-program", "on PATH"},
           {"-- \"$P/cases.hpp\"", "not an executable"}}) {
    const auto result = shell("warpsmith sim " + arguments);
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_EQ(result.out, "") << arguments;
    EXPECT_HAS(result.err, words);
    EXPECT_HAS(shell("warpsmith sim --json " + arguments).out, R"({"status":2,)");
  }
}

TEST(SimCommand, ReplacesEverySpellingOfTheRuntimeAndWithholdsTheRest) {
  build_plugin_host();
  auto result = shell(
      "warpsmith sim ./plugin_host libcudart.so.12 libcudart.so.13 libcudart.so "
      "/absent/libcudart.so.13.0.96 libcudart-9335f6a2.so.12 | grep -c '1 device'");
  EXPECT_EQ(result.out, "5\n");
  result = shell("warpsmith sim ./plugin_host libcudart.so.11.0");
  EXPECT_EQ(result.status, 2);
  EXPECT_HAS(result.err, "needs libcudart.so.11.0");
}

TEST_F(CudaProgram, RuntimeBehavesAsNvidias) {
  nvcc(R"(-arch=compute_90 "$P/api.cu" -o api)");
  // It makes bad calls on purpose.
  const auto result =
      shell("echo bad-call > known; warpsmith sim --check all --suppress known ./api");
  EXPECT_EQ(result.out, "12 cases, 0 failures\n");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_HAS(shell("warpsmith sim ./api").err, "bounded() is not launched: the block is (65,1,1)");
}

TEST_F(CudaProgram, SeparatelyCompiledDeviceCodeRuns) {
  nvcc(
      R"(-arch=sm_90 -rdc=true -Xnvlink --suppress-stack-size-warning "$P/device_code.cu" "$P/device_code_part.cu" -o code)");
  const auto result = shell("warpsmith sim --check all -- ./code");
  EXPECT_EQ(result.out,
            "host|-3| 2.50|ab  |z|10000000000|   7|abc|-2|1.000000e+10|%|+0012\n"
            "7 cases, 0 failures\n");
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(shell("WARPSMITH_SIM_EXACT=1 warpsmith sim ./code wmma_products").status, 0);
}

TEST_F(CudaProgram, HalfSumsAndCopiesOnABarrierAreRightAndClean) {
  nvcc(R"(-gencode arch=compute_90a,code=compute_90a "$P/pipelines.cu" -o pipelines)");
  const auto result = shell("warpsmith sim --check all ./pipelines");
  EXPECT_EQ(result.out + result.err, "2 cases, 0 failures\n");
}

TEST_F(CudaProgram, EachFaultIsFoundAtItsLineAndItsTwinPasses) {
  struct Fault {
    std::string name;
    std::string headline;
    std::vector<std::string> marks;
  };
  build_faults();
  for (const auto& [name, headline, marks] : std::vector<Fault>{
           {"overrun",
            "error: out-of-bounds",
            {"STORE", "MALLOC", "OVERRUN_CALLER", "OVERRUN_LAUNCH"}},
           {"pool", "past the end of the bias", {"STORE"}},
           {"use_after_free", "error: use-after-free", {"STORE", "MALLOC", "EARLY_FREE"}},
           {"double_free", "is freed twice", {"SECOND_FREE"}},
           {"wrong_free", "it needs cudaFreeHost", {"WRONG_FREE"}},
           {"long_copy", "128 bytes past the end", {"LONG_COPY", "MALLOC"}},
           {"swapped_copy", "error: bad-copy", {"SWAPPED"}},
           {"leak", "warning: leak", {"MALLOC", "LEAK_CALLER"}},
           {"heap_overrun", "error: out-of-bounds", {"HEAP_STORE", "HEAP_MALLOC"}},
           {"heap_use_after_free", "error: use-after-free", {"HEAP_STORE"}},
           {"assertion", "value > 0", {"ASSERT"}},
           {"legacy_stream", "error: stream-race", {"STORE"}},
           {"early_event", "error: stream-race", {"STORE"}},
           {"refused_launch", "error: bad-call", {"REFUSED_LAUNCH"}},
           {"host_reads_device", "which is device memory", {"DEVICE_READ", "MALLOC"}},
           {"early_read", "may still be writing", {"EARLY_READ"}},
           {"early_write", "may still be reading", {"EARLY_WRITE"}},
           {"early_managed", "in fill(int*), launch 1", {"MANAGED_READ"}},
           {"host_atomic", "may still be writing", {"HOST_ATOMIC"}},
           {"split_block", "error: divergent-barrier", {"FIRST_BARRIER", "SECOND_BARRIER"}},
           {"split_warp", "error: divergent-barrier", {"FIRST_BARRIER", "SECOND_BARRIER"}},
           {"skipped_barrier", "skip a __syncthreads()", {"SKIPPED_BARRIER"}},
           {"idle_after_skipping", "skip a __syncthreads()", {"WRITERS_BARRIER"}},
           {"exited_lanes", "error: undefined-value", {"SHUFFLE"}},
           {"unlaunched_lanes", "error: undefined-value", {"SHUFFLE"}},
           {"unwritten_results", "which nothing has written", {"FETCH"}},
           {"wide_load", "part of a load", {"WIDE_LOAD"}},
           {"spare_key_chosen", "error: uninitialized", {"NEXT_KEY"}},
           {"spare_key_tested", "error: uninitialized", {"NEXT_KEY"}},
           {"spare_key_stored", "error: uninitialized", {"NEXT_KEY"}},
           {"short_fill", "part of a load", {"DOUBLING"}},
           {"independent_store", "error: shared-race", {"SUM_STORE"}},
           {"unfenced_lock", "between taking the lock and the access", {"LOCKED_STORE"}},
           {"lost_update", "use an atomic", {"TALLY"}},
           {"missing_edge", "error: stream-race", {"STORE"}}}) {
    SCOPED_TRACE(name);
    const auto faulty = shell("warpsmith sim --check all -- ./faults " + name);
    EXPECT_EQ(faulty.status, name == "leak" ? 0 : 1);
    EXPECT_EQ(faulty.out, "1 cases, 0 failures\n");
    EXPECT_HAS(faulty.err, headline);
    for (const std::string& mark : marks) EXPECT_HAS(faulty.err, marked_line("faults.cu", mark));
    const auto repaired = shell("warpsmith sim --check all -- ./faults " + name + " fixed");
    EXPECT_EQ(repaired.status, 0);
    const bool has_no_kernel = contains(faulty.err, "in 0 launches") && name != "refused_launch";
    EXPECT_EQ(repaired.err, has_no_kernel ? "warpsmith: warning: no kernel was simulated\n" : "");
  }
}

TEST_F(CudaProgram, RepeatsAcrossLaunchesAreOneReportThroughAScript) {
  build_faults();
  const auto result = shell("warpsmith sim --json -- sh -c './faults overrun; true'");
  EXPECT_EQ(result.status, 1);
  EXPECT_HAS(result.err, "160 times in all");
  EXPECT_HAS(result.err, "1 error and 0 warnings in 5 launches");
  EXPECT_HAS(result.out, R"({"status":1,"program_status":0,"launches":5,)");
  EXPECT_HAS(result.out, R"("count":160,"defect":"out-of-bounds")");
}

TEST_F(CudaProgram, WhatIsNotSupportedIsNamedAndSpoilsNothingElse) {
  build_faults();
  auto result = shell("warpsmith sim --json ./faults unsupported");
  EXPECT_EQ(result.status, 2);
  EXPECT_HAS(result.err, "cannot simulate 'txq.num_samples.b32");
  EXPECT_HAS(result.out, R"("launches":1,)");
  EXPECT_EQ(shell("warpsmith sim ./faults unsupported fixed").status, 0);
  result = shell("warpsmith sim ./faults unimplemented");
  EXPECT_EQ(result.status, 2);
  EXPECT_HAS(result.err, "cudaIpcGetMemHandle: the simulator does not implement it");
}

TEST_F(CudaProgram, MemoryHoldsPoisonAndRunsOutAloud) {
  build_faults();
  EXPECT_EQ(shell("warpsmith sim ./faults poison").out, "1 cases, 0 failures\n");
  EXPECT_EQ(shell("warpsmith sim ./faults many_objects").out, "1 cases, 0 failures\n");
#ifndef __SANITIZE_ADDRESS__  // Its own shadow is past any limit.
  const auto result = shell("ulimit -d 200000; warpsmith sim --check all --json ./faults large");
  EXPECT_EQ(result.status, 3);
  EXPECT_HAS(result.err, "the host is out of memory");
  EXPECT_HAS(result.out, R"({"status":3,"program_status":0,)");
#endif
}

TEST_F(CudaProgram, OnlyWhatIsListedIsSuppressed) {
  build_faults();
  const auto run = [](const std::string& line) {
    return shell("echo '" + line + "' > known; warpsmith sim --suppress known ./faults overrun");
  };
  const std::string store = marked_line("faults.cu", "STORE");
  const auto hidden = run("out-of-bounds fill " + store + " # Known.");
  EXPECT_EQ(hidden.status, 0);
  EXPECT_EQ(hidden.err, "warpsmith: --suppress hid 1 report\n");
  for (const std::string& other : {"misaligned fill " + store, "out-of-bounds fil " + store,
                                   "out-of-bounds fill " + store + '0'}) {
    EXPECT_EQ(run(other).status, 1) << other;
  }
}

TEST_F(CudaProgram, ARunIsNarrowedToKernelsAndLaunches) {
  build_faults();
  EXPECT_EQ(shell("warpsmith sim --check --kernel '^add_p' ./faults wide_load").status, 0)
      << "what a kernel that is left out touches counts as written";
  EXPECT_EQ(shell("warpsmith sim --check --kernel 'tally|x' ./faults lost_update").status, 1);
  auto result = shell("warpsmith sim --check --kernel absent ./faults lost_update");
  EXPECT_EQ(result.status, 2);
  EXPECT_HAS(result.err, "matches none of the 1 launch");
  result = shell("warpsmith sim --max-launches 2 --json ./faults overrun");
  EXPECT_HAS(result.err, "64 times in all");
  EXPECT_HAS(result.err, "1 error and 0 warnings in 2 launches");
  EXPECT_HAS(result.out, R"("cut_short":true)");
  EXPECT_EQ(result.status, 1);
  build_plugin_host();
  build_plugin("lz4.so", "-arch=compute_75 -Xfatbin --compress-mode=speed");
  EXPECT_EQ(shell("warpsmith sim --max-launches 1 ./plugin_host ./lz4.so ./lz4.so").status, 2);
  EXPECT_EQ(shell("warpsmith sim --max-launches 9 ./plugin_host ./lz4.so ./lz4.so").status, 0);
}

TEST_F(CudaProgram, AStudyRunsEachCombination) {
  build_faults();
  const auto result = shell(
      "warpsmith sim --no-statistics --set clock_mhz=1000,2000 --set l2_bytes=8MiB,16MiB --csv "
      "study.csv --plot study.svg ./faults leak >/dev/null && cut -d, -f1,2,5 study.csv && "
      "grep -c '<polyline' study.svg");
  EXPECT_HAS(result.out, "clock_mhz,l2_bytes,speedup\n1000,8MiB,1.000\n2000,8MiB,2.000\n");
  EXPECT_HAS(result.out, "\n2000,16MiB,2.000\n2\n");
}

TEST_F(CudaProgram, TheDriverAndTheCompilersServeADefaultBuild) {
  build(R"sh(nvcc -std=c++20 -arch=sm_90 "$P/driver.cu" -o driver -lcuda -lnvrtc -lnvJitLink \
             -Xlinker -rpath,"$(dirname "$(command -v nvcc)")/../lib64")sh");
  auto result = shell(
      "warpsmith sim --check all ./driver nvrtc_cubin linked_cubin look_ups tensor_map_of_cute "
      "virtual_memory linked_by_the_driver");
  EXPECT_EQ(result.out + result.err, "6 cases, 0 failures\n");
  result = shell("warpsmith sim ./driver arrival_after_exit");
  EXPECT_EQ(result.out + result.err, "1 cases, 0 failures\n");
  EXPECT_HAS(shell("warpsmith sim --check all ./driver arrival_after_exit").err,
             "which has exited");
  result = shell("warpsmith sim ./driver too_many_registers");
  EXPECT_EQ(result.out, "1 cases, 0 failures\n");
  EXPECT_HAS(result.err, "registers, so an SM holds");
  result = shell(R"sh(
    names() { nm -D --defined-only "$1" | grep -o ' cu[A-Z].*' | sort; }
    names "$(dirname "$(command -v nvcc)")/../lib64/stubs/libcuda.so" > real.txt
    names "$B/lib/warpsmith/libcuda.so.1" | comm -23 real.txt -; test -s real.txt)sh");
  EXPECT_EQ(result.out + result.err, "");
  EXPECT_EQ(result.status, 0);
  EXPECT_HAS(shell("warpsmith sim -- warpsmith topk --shape 4x8 -k 1 --device cuda").err,
             "there is only the simulator");
}

TEST_F(CudaProgram, TheLibrarysPlansAreCapturedAndChecked) {
  nvcc(R"("$P/with_library.cu" -L"$B/lib" -lwarpsmith -Xlinker -rpath,"$B/lib" -o with)");
  auto result = shell("warpsmith sim --check -- ./with");
  EXPECT_EQ(result.out + result.err, "42\n");
  result = shell("warpsmith sim --check -- ./with unwritten");
  EXPECT_EQ(result.status, 1);
  EXPECT_HAS(result.err, "error: uninitialized");
  EXPECT_HAS(result.err, marked_line("with_library.cu", "GRAPH_LAUNCH"));
}

TEST_F(CudaProgram, LaunchesAreTraced) {
  build_faults();
  const auto result = shell("WARPSMITH_TRACE=1 warpsmith sim ./faults leak");
  EXPECT_HAS(result.err, "launch fill(int*)");
  EXPECT_HAS(result.err, "(byte 0 of a cudaMalloc buffer, 128 bytes)");
}

TEST_F(CudaProgram, LibrariesLoadAndUnloadInEveryPacking) {
  build_plugin_host();
  build_plugin("lz4.so", "-arch=compute_75 -Xfatbin --compress-mode=speed");
  build_plugin("plain.so", "-arch=sm_90a --no-compress --default-stream per-thread");
  auto result = shell("warpsmith sim --check -- ./plugin_host ./lz4.so ./plain.so ./lz4.so");
  EXPECT_EQ(result.out,
            "cudaSuccess 4\n1 device\ncudaSuccess 9\n1 device\ncudaSuccess 16\n1 device\n");
  EXPECT_EQ(result.err, "");
  result = shell("warpsmith sim --gpu a100 ./plugin_host ./plain.so ./lz4.so");
  EXPECT_EQ(result.status, 2);
  EXPECT_HAS(result.out, "cudaErrorNoKernelImageForDevice 2\n1 device\ncudaSuccess 9\n");
  EXPECT_HAS(result.err, "-gencode arch=compute_80,code=compute_80");
  EXPECT_HAS(result.err, "use --gpu h100");
}

TEST_F(CudaProgram, NewerPtxRunsOnlyAsANewerGpu) {
  if (shell("nvcc --list-gpu-arch | grep -q compute_120").status != 0) GTEST_SKIP() << "old nvcc";
  build_plugin_host();
  build_plugin("newer.so", "-arch=compute_120");
  EXPECT_EQ(shell("warpsmith sim --gpu rtx5090 ./plugin_host ./newer.so").status, 0);
  const auto result = shell("warpsmith sim ./plugin_host ./newer.so");
  EXPECT_EQ(result.status, 2);
  EXPECT_HAS(result.err, "(it has PTX for sm_120); use --gpu rtx5090");
  build_plugin("exact.so", "-gencode arch=compute_90a,code=compute_90a");
  EXPECT_HAS(shell("warpsmith sim --gpu rtx5090 ./plugin_host ./exact.so").err,
             "(it has PTX for sm_90a); use --gpu h100");
}

// As torchvision's wheel does, beside PyTorch's.
TEST_F(CudaProgram, ARenamedRuntimeLoadsAfterThePlainOne) {
  build_plugin_host();
  build_plugin("lz4.so", "-arch=compute_75 -Xfatbin --compress-mode=speed");
  build(R"sh(echo 'int cudaGetDeviceCount(int* count) { return 1; }' > own.c &&
    version=$(readelf -d lz4.so | grep -o 'libcudart[^]]*') && echo "$version { *; };" > own.map &&
    cc -shared -fPIC own.c -Wl,-soname,libcudart.4111.${version#*.},--version-script=own.map -o own.so &&
    echo 'int cudaGetDeviceCount(int*); int count;
      __attribute__((constructor)) void start() { if (cudaGetDeviceCount(&count)) __builtin_trap(); }' |
      cc -shared -fPIC -x c - -x none own.so -Wl,--no-as-needed ./lz4.so -o renamed.so)sh");
  const auto result = shell("warpsmith sim ./plugin_host ./lz4.so ./renamed.so");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, "cudaSuccess 4\n1 device\ncudaSuccess 9\n1 device\n");
}

// As conda's Python does, which has a newer libstdc++ than the system and loads it late.
TEST_F(CudaProgram, TheNewerCopyOfALibraryIsLoadedWhoeverAsksFirst) {
  build(R"sh(mkdir newer older && echo 'int added() { return 7; }' > added.c &&
    cc -shared -fPIC added.c -Wl,-soname,liblz4.so.1 -o older/liblz4.so.1 &&
    cp "$(cc -print-file-name=liblz4.so.1)" copy.so &&
    { cat added.c; nm -D --defined-only copy.so | awk '{ print "void " $3 "() {}" }'; } |
      cc -shared -fPIC -x c - -Wl,-soname,liblz4.so.1 -o newer/liblz4.so.1 &&
    echo '#include <dlfcn.h>
      int main() {
        if (!dlopen("libcudart.so.13", RTLD_NOW)) return 9;
        return dlsym(dlopen("liblz4.so.1", RTLD_NOW), "added") ? 7 : 8;
      }' > asker.c &&
    for age in newer older; do cc asker.c -ldl -Wl,-rpath,'$ORIGIN/'$age -o ships_$age; done)sh");
  EXPECT_EQ(shell("warpsmith sim ./ships_newer").status, 7);
  EXPECT_EQ(shell("warpsmith sim ./ships_older").status, 8);
}

TEST_F(CudaProgram, StaticRuntimesRunUnlessStrippedOrWithoutPtx) {
  build_plugin_host();
  build(R"(nvcc -c -Xcompiler -fPIC -DPROGRAM "$P/plugin.cu" &&
           nvcc plugin.o -o static && nvcc -shared plugin.o -o static.so && strip static -o stripped &&
           nvcc -dc -DPROGRAM -gencode arch=compute_90,code=sm_90 "$P/plugin.cu" -o bare.o &&
           nvcc -rdc=true -arch=sm_90 -cudart shared bare.o "$P/device_code_part.cu" -o mixed &&
           nvcc -rdc=true -arch=sm_90 bare.o -o machine_code &&
           nvcc -cudart shared "$P/plugin_host.cpp" -o no_kernels)");
  EXPECT_EQ(shell("warpsmith sim ./no_kernels").status, 0);
  for (const std::string program : {"./static", "sh -c ./static", "./plugin_host ./static.so"}) {
    const auto result = shell("warpsmith sim --check -- " + program);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_HAS(result.out, contains(program, ".so") ? "cudaSuccess 4\n" : "cudaSuccess 9\n");
  }
  for (const auto& [program, words] : std::vector<std::pair<std::string, std::string>>{
           {"./stripped", "stripped has a static CUDA runtime that cannot be replaced"},
           {"./mixed", "(it has machine code for sm_90)"},
           {"./machine_code", "(it has machine code for sm_90)"}}) {
    const auto result = shell("warpsmith sim -- " + program);
    EXPECT_EQ(result.status, 2) << program;
    EXPECT_HAS(result.err, words);
  }
}

TEST_F(CudaProgram, TheExampleGetsTheReportInTheDocs) {
  nvcc(R"("$S/examples/col2im.cu" -o col2im)");
  // Paths, addresses and the compiler's own lines and registers differ from machine to machine.
  const std::string blur = R"( | sed -E 's,[^ ]*/,,g; s/0x[0-9a-f]+//; s/PTX line.*//')";
  const auto shown =
      shell(R"(sed -n '/^error: .* cudaMalloc/,/^warpsmith:/p' "$S/docs/programs.md")" + blur);
  EXPECT_HAS(shown.out, "col2im.cu:");
  EXPECT_EQ(shell("WARPSMITH_SIM_THREADS=1 warpsmith sim ./col2im 2>&1 >/dev/null" + blur).out,
            shown.out);
  const auto repaired = shell("warpsmith sim --check -- ./col2im fixed");
  EXPECT_EQ(repaired.out + repaired.err, "col2im: no error\n");
}

// The toolkit on PATH gives one version. WARPSMITH_TEST_OTHER_CUDA may name a folder with the
// include/ and lib64/ of the other.
TEST_F(CudaProgram, InterfaceIsTheToolkits) {
  const auto result = shell(R"sh(
    set -e
    names() { nm -D --defined-only "$1" | grep -o ' _*cuda.*' | cut -c2- | sort; }
    for toolkit in "$(dirname "$(command -v nvcc)")/.." $WARPSMITH_TEST_OTHER_CUDA; do
      real=$(ls "$toolkit"/lib64/libcudart.so.1[23])
      ours=$B/lib/warpsmith/${real##*/}
      names "$real" > real.txt
      names "$ours" | comm -23 real.txt - | sed 's/^/not exported: /'
      ls "$S"/src/compat/cuda/cudart/*.cpp | grep -v missing.cpp |
        sed 's/.*/#include "&"/' > export_sources.inc
      echo '#include <cuda_runtime_api.h>' | c++ -E -xc++ -I"$toolkit/include" - |
        grep -o 'cuda\w*(' | tr -d '(' | sort -u > declared.txt
      grep -o 'cuda\w*' "$S/src/compat/cuda/cudart/missing.def" | sort > missing.txt
      sed 's/@.*//' real.txt | sort | comm -12 - declared.txt | comm -23 - missing.txt |
        sed 's/.*/static_assert(is_called_alike(ours::&, ::&), "&");/' > export_checks.inc
      test "$(wc -l < export_checks.inc)" -gt 180
      c++ -xc++ -std=c++20 -w -DCUDART_MAJOR_VERSION="${real##*.}" -I. -I"$S/src" -I"$S/include" \
        -I"$toolkit/include" "$P/abi.cu" -xnone "$real" -o abi -ffunction-sections -fdata-sections \
        -Wl,--gc-sections
      warpsmith sim ./abi 2>/dev/null
    done | uniq)sh");
  EXPECT_EQ(result.out, "1 cases, 0 failures\n") << result.err;
  EXPECT_EQ(result.err, "");
}

}  // namespace
}  // namespace warpsmith::testing
