#include "sim/timing/trace/catalog.hpp"

#include <atomic>
#include <utility>

namespace warpsmith::sim::timing {
namespace {

constexpr u64 kCachedInstructions = 128 * 1024 / 16;

std::atomic<u64> caches = 0;

}  // namespace

CodeCache::CodeCache(const Hardware& hardware, Compiler compile)
    : hardware_(hardware), compile_(compile), serial_(++caches) {}

Listing& CodeCache::listing_of(const Code& code) const {
  if (!code.listing || code.listing->cache != serial_) {
    code.listing = std::make_shared<Listing>(compile_(code, hardware_));
    code.listing->cache = serial_;
  }
  return *code.listing;
}

bool CodeCache::fetch(Listing& listing) {
  const bool is_held = listing.fetched && fetched_ - *listing.fetched <= kCachedInstructions;
  if (is_held) return true;
  listing.fetched = fetched_;
  for (const Stretch& stretch : listing.stretches) fetched_ += stretch.ops.size();
  return false;
}

const Catalog::Function& Catalog::function_of(const Code& code) {
  for (const Function& function : functions_) {
    if (function.code == &code) return function;
  }
  Listing& listing = cache_.listing_of(code);
  Function& function =
      functions_.emplace_back(Function{&code, &listing, static_cast<u32>(stretches_.size()),
                                       std::vector<StatementStalls>(listing.places.size())});
  const bool is_cached = cache_.fetch(listing);
  for (const Stretch& stretch : listing.stretches) {
    stretches_.push_back({&stretch, function.statements.data(), is_cached});
  }
  return function;
}

}  // namespace warpsmith::sim::timing
