#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "ops/topk/check/data.h"
#include "ops/topk/problem.hpp"

namespace warpsmith::topk {

// Where data is made and results are checked. By default on the device only for a real GPU's large
// problems.
enum class CheckPlace { kDefault, kHost, kDevice };

// A tensor's span, gaps included.
std::vector<std::byte> download(Device& device, const void* from, const TensorDesc& desc);

// Write the elements, and not the gaps. With kNormal, lengths are from half of the dimension to all
// of it; with other kinds, many are at or beyond a limit.
void fill_lengths(Device& device, const TopkProblem& problem, void* lengths, DataKind kind,
                  std::uint64_t seed);
void fill_input(Device& device, const TopkProblem& problem, void* x, DataKind kind,
                std::uint64_t seed, CheckPlace place = CheckPlace::kDefault);

// Says whether outputs are exactly right for one input. The problem must outlive it.
class Judge {
 public:
  Judge(Device& device, const TopkProblem& problem, std::span<void* const> operands,
        CheckPlace place = CheckPlace::kDefault);

  // What is wrong and where; empty if nothing is. The inputs must still be the same.
  std::string complaint(std::span<void* const> operands) const;

 private:
  std::string compare_with_reference(std::span<void* const> operands) const;
  std::string check_certificate(std::span<void* const> operands) const;

  Device& device_;
  const TopkProblem& problem_;
  bool on_host_;
  std::vector<std::byte> x_;            // On the host, these two.
  std::vector<std::int64_t> expected_;  // Each row's indices.
};

}  // namespace warpsmith::topk
