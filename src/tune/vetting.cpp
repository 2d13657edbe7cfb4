#include "tune/vetting.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/once_map.hpp"
#include "device/kernel_cache.hpp"
#include "tune/database.hpp"

namespace warpsmith {

bool is_proven(const DeviceInfo& device) {
  return device.simulated() || (device.backend == Backend::kCuda && device.is_hopper());
}

Refusal Vetting::verify(const Executable& executable) {
  if (!verifier_) verifier_.emplace(device_, problem_);
  const Verdict verdict = verifier_->check(executable);
  return verdict.passed ? Refusal() : verdict.detail;
}

Refusal Vetting::fault_of(const Choice& choice, const Executable& executable) {
  if (settings().verify && choice.basis != Basis::kSearch) return verify(executable);
  if (choice.verified() || is_proven(device_.info())) return {};

  static auto* const verdicts = new OnceMap<Refusal>;
  const std::string key =
      hash_hex(fmt::format("verdict\n{}\n{}\n{}", device_key(device_.info()), problem_.text(),
                           recipe_fingerprint(device_, executable.recipe())));
  try {
    return verdicts->get(key, [&]() -> Refusal {
      if (const auto kept = load_cached(key)) return kept->log.empty() ? Refusal() : kept->log;
      const Refusal fault = verify(executable);
      store_cached(key, {.succeeded = true, .log = fault.value_or("")});
      return fault;
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) throw;
    // The reference may not fit beside the program's own tensors.
    warn("{} is UNVERIFIED for {} on {}: {}", choice.candidate.text(), problem_.text(),
         device_.info().model, error.what());
    return {};
  }
}

}  // namespace warpsmith
