#include "sim/ptx/texture.hpp"

#include <unordered_map>
#include <utility>

namespace warpsmith::sim::ptx {
namespace {

struct Objects {
  std::unordered_map<u64, Texture> live;
  u64 last = 0;
};

Objects& objects() {
  static Objects& instance = *new Objects;
  return instance;
}

}  // namespace

u64 add_texture(Texture texture) {
  objects().live[++objects().last] = std::move(texture);
  return objects().last;
}

void remove_texture(u64 object) { objects().live.erase(object); }

const Texture* find_texture(u64 object) {
  const auto found = objects().live.find(object);
  return found != objects().live.end() ? &found->second : nullptr;
}

}  // namespace warpsmith::sim::ptx
