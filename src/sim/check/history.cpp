#include "sim/check/history.hpp"

#include <utility>

namespace warpsmith::sim {

u32 History::add(const AccessRecord& record, Ticket ticket) {
  if (ticket != 0) {
    std::vector<u32>& numbers = in_flight_[ticket];
    if (!numbers.empty() && records_[numbers.back()].kind == record.kind) {
      records_[numbers.back()].in_flight |= record.in_flight;
      return numbers.back() * kMaxLanes;
    }
    numbers.push_back(records_.size());
  } else {
    const u64 place = record.instruction->statement;
    u32& recent = recent_[(place * 8 + record.warp) % recent_.size()];
    const AccessRecord& known = records_[recent];
    if (known.instruction == record.instruction && known.time == record.time &&
        known.agent == record.agent && known.cluster == record.cluster) {
      return recent * kMaxLanes;
    }
    recent = records_.size();
  }
  const u32 stamp = end();
  const Instruction*& seen =
      recent_instructions_[record.instruction->statement % recent_instructions_.size()];
  if (std::exchange(seen, record.instruction) != record.instruction)
    first_stamps_.try_emplace(record.instruction, stamp);
  if (record.cluster != newest_cluster_)
    newest_since_ = record.cluster > newest_cluster_ ? stamp : 0;
  newest_cluster_ = std::max(newest_cluster_, record.cluster);
  has_strong_writes_ |= record.writes() && record.is_strong();
  constexpr std::size_t kGrowth = 8;  // What is only reserved costs nothing, but copying does.
  if (records_.size() == records_.capacity()) records_.reserve(kGrowth * records_.size());
  records_.push_back(record);
  return stamp;
}

void History::complete(Ticket ticket, Lanes lanes, u32 agent, u32 time) {
  if (in_flight_.empty()) return;
  const auto found = in_flight_.find(ticket);
  if (found == in_flight_.end()) return;
  Lanes remaining = 0;
  for (const u32 number : found->second) {
    AccessRecord& record = records_[number];
    if (record.time == 0) {
      record.agent = agent;
      record.time = time;
    }
    record.in_flight &= ~lanes;
    remaining |= record.in_flight;
  }
  if (remaining == 0) in_flight_.erase(found);
}

bool History::is_flag_read(const AccessRecord& record) {
  const auto [known, added] = flag_reads_.try_emplace(record.instruction);
  if (added)
    known->second = record.instruction->order != Order::kWeak &&
                    record.code->may_test_value(record.instruction->statement);
  return known->second;
}

bool History::follows_by_exchange(const AccessRecord& write, const AccessRecord& read) {
  if (read.writes() || read.is_async || write.code != read.code) return false;
  const auto [known, added] = exchanges_.try_emplace({write.instruction, read.instruction});
  if (added) {
    known->second =
        write.code->depends_across_lanes(write.instruction->statement, read.instruction->statement);
  }
  return known->second;
}

void History::settle() {
  u32 first = std::min<u32>(records_.size(), first_signalled_);
  for (const auto& [ticket, numbers] : in_flight_) first = std::min(first, numbers.front());
  settled_ = first * kMaxLanes;
}

void History::keep_unsettled(Ticket ticket) {
  const auto found = in_flight_.find(ticket);
  if (found != in_flight_.end()) first_signalled_ = std::min(first_signalled_, found->second[0]);
}

void History::clear() {
  if (records_.size() == 1) return;
  shadow.clear();
  lines.clear();
  records_.resize(1);
  settled_ = 1;
  newest_cluster_ = 0;
  newest_since_ = 1;
  has_strong_writes_ = false;
  first_signalled_ = kMaxRecords;
  first_stamps_.clear();
  recent_instructions_ = {};
  in_flight_.clear();
  recent_ = {};
}

}  // namespace warpsmith::sim
