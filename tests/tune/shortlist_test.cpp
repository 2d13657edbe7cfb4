#include "tune/shortlist.hpp"

#include <gtest/gtest.h>

namespace warpsmith::testing {
namespace {

Config cut(std::int64_t tile, std::int64_t splits) { return {{"tile", tile}, {"splits", splits}}; }

std::vector<Config> kept(const Shortlist& rule) {
  return shortlist({{cut(64, 1), 30},
                    {cut(32, 4), 10},
                    {cut(32, 2), 11},
                    {cut(32, 4), 10},
                    {cut(64, 2), 12},
                    {cut(32, 1), 20}},
                   rule);
}

TEST(Shortlist, KeepsTheBestOnceEachAndOneThatNeedsNoWorkspace) {
  EXPECT_EQ(kept({.most = 2}), (std::vector{cut(32, 4), cut(32, 2), cut(32, 1)}));
  EXPECT_EQ(kept({.within = 1.05}), (std::vector{cut(32, 4), cut(32, 1)}));
  EXPECT_EQ(kept({}).size(), 5);
}

TEST(Shortlist, LimitsKindsAndTheirMembers) {
  EXPECT_EQ(kept({.kind_fields = {"tile"}, .most_of_a_kind = 1}),
            (std::vector{cut(32, 4), cut(64, 2), cut(32, 1)}));
  EXPECT_EQ(kept({.kind_fields = {"tile"}, .most_kinds = 1}),
            (std::vector{cut(32, 4), cut(32, 2), cut(32, 1)}));
}

}  // namespace
}  // namespace warpsmith::testing
