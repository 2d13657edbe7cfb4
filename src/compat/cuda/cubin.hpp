// What the simulator takes from NVIDIA's machine code. A damaged cubin gives nothing.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace warpsmith::cudart {

// The PTX that -lineinfo leaves in it, one text for each part that was linked. Lines keep their
// numbers, but those that name the source's lines are blank.
std::vector<std::string> ptx_in_cubin(std::string_view cubin);
// The registers of a thread, by kernel.
std::map<std::string, int> registers_in_cubin(std::string_view cubin);

}  // namespace warpsmith::cudart
