// The journal is the file in which the processes under `warpsmith sim` tell it what happened.
// A record is its letter, its text and a zero byte, appended in one write.
#pragma once

namespace warpsmith::sim {

inline constexpr const char* kJournalVariable = "WARPSMITH_SIM_JOURNAL";
// The folder of the libraries that stand in for NVIDIA's and AMD's.
inline constexpr const char* kStandInsVariable = "WARPSMITH_SIM_STAND_INS";
// Set where the user named no GPU, so that a HIP program may have one that suits its code.
inline constexpr const char* kUnnamedGpuVariable = "WARPSMITH_SIM_UNNAMED_GPU";
// The values of --kernel and --max-launches, and the text of --suppress's file.
inline constexpr const char* kKernelVariable = "WARPSMITH_SIM_KERNEL";
inline constexpr const char* kMaxLaunchesVariable = "WARPSMITH_SIM_MAX_LAUNCHES";
inline constexpr const char* kSuppressionsVariable = "WARPSMITH_SIM_SUPPRESSIONS";

enum class Record : char {
  kLaunch = 'L',      // The number of thread instructions.
  kPassedOver = 'p',  // --kernel left out the launch before.
  kTiming = 'T',      // A timed launch, as JSON.
  // A key, a space and the report as a JSON object. It replaces an earlier one of the same key.
  kErrorReport = 'E',
  kWarningReport = 'W',
  kWarning = 'w',          // A message.
  kRefusal = 'r',          // A message: why some of the program was not simulated.
  kExhaustion = 'x',       // A message: what the host had too little of.
  kSuppression = 's',      // A report was hidden.
  kCutShort = 'c',         // --max-launches ended the process.
  kWithheldLibrary = 'l',  // Its name, a slash, and the path of the file that asked for it.
};

}  // namespace warpsmith::sim
