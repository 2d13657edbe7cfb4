#include "sim/check/clock.hpp"

#include <algorithm>

namespace warpsmith::sim {

void Past::join(const Past& other) {
  of_all = std::max(of_all, other.of_all);
  some = (of_some > of_all ? some : 0) | (other.of_some > of_all ? other.some : 0);
  of_some = some != 0 ? std::max(of_some, other.of_some) : 0;
}

void Pasts::add(u32 agent, const Past& past) {
  if (of_all_.size() <= agent) of_all_.resize(agent + 1);
  if (past.some == 0 && agent >= partial_.size()) {
    of_all_[agent] = std::max(of_all_[agent], past.of_all);
    return;
  }
  Past both = of(agent);
  both.join(past);
  of_all_[agent] = both.of_all;
  if (partial_.size() <= agent) partial_.resize(agent + 1);
  partial_[agent] = {both.of_some, both.some};
  while (!partial_.empty() && partial_.back().lanes == 0) partial_.pop_back();
}

void Pasts::join(const Pasts& other) {
  const std::size_t count = other.of_all_.size();
  const std::size_t slow = std::min(count, std::max(partial_.size(), other.partial_.size()));
  if (of_all_.size() < count) of_all_.resize(count);
  for (u32 agent = 0; agent < slow; ++agent) add(agent, other.of(agent));
  u32* own = of_all_.data();
  const u32* theirs = other.of_all_.data();
  for (std::size_t agent = slow; agent < count; ++agent)
    own[agent] = std::max(own[agent], theirs[agent]);
}

const Pasts* Clock::find_far(u32 cluster) const {
  if (!far_) return nullptr;
  const auto found = std::ranges::lower_bound(*far_, cluster, {}, &Far::value_type::first);
  return found != far_->end() && found->first == cluster ? found->second.get() : nullptr;
}

void Clock::join(const Clock& other, bool near_only) {
  near_.join(other.near_);
  if (!near_only && other.far_ && other.far_ != far_) join_far(other.far_);
}

void Clock::join_far(const std::shared_ptr<const Far>& other) {
  if (!far_) {
    far_ = other;
    return;
  }
  Far merged;
  merged.reserve(std::max(far_->size(), other->size()) + 1);
  auto mine = far_->begin();
  for (const auto& theirs : *other) {
    for (; mine != far_->end() && mine->first < theirs.first; ++mine) merged.push_back(*mine);
    merged.push_back(theirs);
    if (mine == far_->end() || mine->first != theirs.first) continue;
    if (mine->second != theirs.second) {
      Pasts both = *mine->second;
      both.join(*theirs.second);
      if (both != *theirs.second) {
        merged.back().second =
            both == *mine->second ? mine->second : std::make_shared<const Pasts>(std::move(both));
      }
    }
    ++mine;
  }
  merged.insert(merged.end(), mine, far_->end());
  if (merged == *other) {
    far_ = other;
  } else if (merged != *far_) {
    far_ = std::make_shared<const Far>(std::move(merged));
  }
}

Clock Clock::exported(u32 own) const {
  Clock clock;
  clock.far_ = far_;
  if (!near_.empty())
    clock.join_far(
        std::make_shared<const Far>(1, Far::value_type{own, std::make_shared<const Pasts>(near_)}));
  return clock;
}

Clock Clock::imported(u32 own) const {
  Clock clock = *this;
  if (const Pasts* pasts = find_far(own)) clock.near_ = *pasts;
  return clock;
}

}  // namespace warpsmith::sim
