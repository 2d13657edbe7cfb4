#include "sim/amdgpu/load/code_object.hpp"

#include "fuzz.hpp"
#include "sim/amdgpu/load/program.hpp"

void fuzz_one(std::string_view input) {
  using namespace warpsmith::sim;
  constexpr u64 kMostImageBytes = 1 << 20;
  if (amdgpu::CodeObject(std::string(input)).image_bytes > kMostImageBytes) return;
  static Memory& memory = *new Memory;
  const amdgpu::Image image(memory, "input", std::string(input));
  amdgpu::HostCalls host_calls(memory);
  for (const auto& [name, metadata] : image.object().kernels) {
    const amdgpu::Program program(image, host_calls, name, metadata);
    for (const Parameter& parameter : program.kernel().parameters) {
      require(parameter.offset + parameter.bytes <= program.kernel().parameter_bytes,
              "a parameter lies within the kernel's");
    }
    for (const amdgpu::Instruction& in :
         image.function_at(program.entry().statement)->instructions) {
      require(!disassemble(in, image.target()).empty(), "every instruction has a text");
    }
    Site site;
    image.locate(program.entry().statement, site);
  }
}
