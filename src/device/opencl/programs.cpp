#include "device/opencl/programs.hpp"

#include <memory>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "device/kernel_cache.hpp"

namespace warpsmith::opencl {
namespace {

using Program = std::unique_ptr<void, Result (*)(Handle)>;

std::string binary_of(Handle program) {
  constexpr std::string_view kAction = "fetch a program's binary";
  std::size_t size = 0;
  check(api().clGetProgramInfo(program, kBinarySizes, sizeof size, &size, nullptr), kAction);
  std::string binary(size, '\0');
  char* place = binary.data();
  check(api().clGetProgramInfo(program, kBinaries, sizeof place, &place, nullptr), kAction);
  return binary;
}

}  // namespace

// Some drivers count their warnings aloud on standard error, so there are none.
Programs::Programs(Handle context, Handle device, std::string compiler)
    : context_(context),
      device_(device),
      compiler_(std::move(compiler)),
      options_("-cl-std=CL1.2 -w"),
      limits_registers_(
          text_of(api().clGetDeviceInfo, device, kExtensions).find("cl_nv_compiler_options") !=
          std::string::npos) {
  if ((device_value<Bits>(device, kSingleFpConfig) & kRoundsDivisionCorrectly) != 0) {
    options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  // When it optimises, PoCL miscompiles barriers that a whole work-group takes or skips.
  if (compiler_.find("Portable Computing Language") != std::string::npos) {
    options_ += " -cl-opt-disable";
  }
}

std::string Programs::options_for(const KernelSpec& spec) const {
  std::string options = options_ + ' ' + join(macro_options(spec), " ");
  // OpenCL C has no launch bounds, so a kernel that needs them is given this macro.
  for (const auto& [name, value] : spec.defines) {
    if (limits_registers_ && name == "MAX_REGISTERS") options += " -cl-nv-maxrregcount=" + value;
  }
  return options;
}

std::string Programs::fingerprint(const KernelSpec& spec) const {
  return hash_hex(
      fmt::format("opencl {}\n{}\n{}", compiler_, source_of(spec).code_hash, options_for(spec)));
}

Handle Programs::get(const KernelSpec& spec) {
  return programs_.get(module_key(spec), [&] { return build(spec); });
}

Handle Programs::build(const KernelSpec& spec) const {
  const Api& cl = api();
  const std::string options = options_for(spec);
  Program program(nullptr, cl.clReleaseProgram);
  Result result = 0;
  const auto finish = [&] {
    if (result == 0)
      result = cl.clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
    return result == 0;
  };
  const auto compile = [&]() -> Compilation {
    const std::string source = with_headers_inlined(spec);
    const char* text = source.c_str();
    program.reset(cl.clCreateProgramWithSource(context_, 1, &text, nullptr, &result));
    const bool built = finish();
    const std::string notes = text_of(cl.clGetProgramBuildInfo, program.get(), device_, kBuildLog);
    if (!built) return {.log = notes + '\n' + error_text(result)};
    return {.succeeded = true, .code = binary_of(program.get()), .log = notes};
  };

  const std::string binary = compile_through_cache(spec, fingerprint(spec), compile);
  if (program) return program.release();
  const char* bytes = binary.data();
  const std::size_t size = binary.size();
  program.reset(
      cl.clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &result));
  if (finish()) return program.release();

  // A driver can change without changing the versions that it reports.
  log(LogLevel::kInfo, "the driver refused the cached {}: {}", spec.file, error_text(result));
  const Compilation fresh = compile();
  if (!fresh.succeeded) throw unavailable("cannot compile {}:\n{}", spec.file, trim(fresh.log));
  store_cached(cache_key(spec, fingerprint(spec)), fresh);
  return program.release();
}

}  // namespace warpsmith::opencl
