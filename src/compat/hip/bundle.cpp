#include "compat/hip/bundle.hpp"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/error.hpp"

namespace warpsmith::hip_runtime {
namespace {

constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kPackedMagic = "CCOB";
constexpr std::uint64_t kLongestName = 256;
constexpr std::uint64_t kLongestHeaders = 32 + kMaxBundleEntries * (24 + kLongestName);

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw bad_input("its offload bundle is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::uint64_t number(std::size_t bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

void require_within_limit(std::uint64_t bytes) {
  if (bytes > kMaxBundleBytes) {
    throw bad_input("its offload bundle claims {} bytes; at most {} are allowed", bytes,
                    kMaxBundleBytes);
  }
}

struct Entry {
  std::uint64_t offset;
  std::uint64_t bytes;
  std::string target;  // Empty for the host's.
};

std::vector<Entry> read_entries(std::string_view plain) {
  Reader reader(plain);
  if (reader.take(kPlainMagic.size()) != kPlainMagic)
    throw bad_input("it is not an offload bundle");
  const std::uint64_t count = reader.number(8);
  if (count > kMaxBundleEntries) {
    throw bad_input("its offload bundle has {} entries; at most {} are allowed", count,
                    kMaxBundleEntries);
  }
  std::vector<Entry> entries;
  while (entries.size() < count) {
    Entry& entry = entries.emplace_back(Entry{reader.number(8), reader.number(8)});
    require_within_limit(std::max(entry.offset, entry.bytes));
    const std::uint64_t length = reader.number(8);
    if (length > kLongestName)
      throw bad_input("an entry of its offload bundle has a name of {} bytes", length);
    // As in "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-".
    const std::string_view name = reader.take(length);
    if (const std::size_t start = name.find("-gfx"); start != std::string_view::npos) {
      entry.target = name.substr(start + 1, name.find(':', start) - start - 1);
    }
  }
  return entries;
}

struct Packed {
  explicit Packed(std::string_view bundle) {
    Reader reader(bundle);
    reader.take(kPackedMagic.size());
    const std::uint64_t version = reader.number(2);
    const std::uint64_t method = reader.number(2);
    if (version < 1 || version > 3 || method > 1) {
      throw bad_input(
          "its offload bundle is compressed in version {} by method {}; versions 1 to 3 of zlib "
          "and zstd are known",
          version, method);
    }
    is_zstd = method == 1;
    const std::size_t size_bytes = version == 3 ? 8 : 4;
    // The first version does not say where it ends, but its stream does.
    const std::uint64_t total = version > 1 ? reader.number(size_bytes) : bundle.size();
    unpacked_bytes = reader.number(size_bytes);
    require_within_limit(std::max(total, unpacked_bytes));
    reader.take(8);  // A hash.
    const std::size_t header = bundle.size() - reader.rest().size();
    payload = reader.take(total - header);
  }

  // The first `bytes` of it. Memory grows only with what the stream really holds.
  std::string unpack(std::uint64_t bytes) const {
    bytes = std::min(bytes, unpacked_bytes);
    std::string plain;
    for (std::uint64_t room = std::min<std::uint64_t>(bytes, 1 << 22); plain.size() < bytes;
         room = std::min(bytes, 8 * room)) {
      plain.resize(room);
      if ((is_zstd ? from_zstd(plain) : from_zlib(plain)) != room)
        throw bad_input("its compressed offload bundle is damaged");
    }
    return plain;
  }

  std::size_t from_zstd(std::string& plain) const {
    const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                          ZSTD_freeDCtx);
    ZSTD_inBuffer in{payload.data(), payload.size(), 0};
    ZSTD_outBuffer out{plain.data(), plain.size(), 0};
    ZSTD_decompressStream(context.get(), &out, &in);
    return out.pos;
  }

  std::size_t from_zlib(std::string& plain) const {
    uLongf bytes = plain.size();
    uncompress(reinterpret_cast<Bytef*>(plain.data()), &bytes,
               reinterpret_cast<const Bytef*>(payload.data()), payload.size());
    return bytes;
  }

  bool is_zstd = false;
  std::uint64_t unpacked_bytes = 0;
  std::string_view payload;
};

std::vector<Entry> entries_of(std::string_view bundle) {
  return bundle.starts_with(kPackedMagic) ? read_entries(Packed(bundle).unpack(kLongestHeaders))
                                          : read_entries(bundle);
}

}  // namespace

bool is_bundle(std::string_view first_bytes) {
  return first_bytes.starts_with(kPackedMagic) || first_bytes.starts_with(kPlainMagic);
}

std::string_view bundle_at(const void* start) {
  const std::string_view unbounded(static_cast<const char*>(start), kMaxBundleBytes);
  if (unbounded.starts_with(kPackedMagic)) {
    const std::string_view payload = Packed(unbounded).payload;
    return unbounded.substr(0, payload.data() + payload.size() - unbounded.data());
  }
  std::uint64_t end = 0;
  for (const Entry& entry : read_entries(unbounded))
    end = std::max(end, entry.offset + entry.bytes);
  require_within_limit(end);
  return unbounded.substr(0, end);
}

std::vector<std::string> targets_of_bundle(std::string_view bundle) {
  std::vector<std::string> targets;
  for (Entry& entry : entries_of(bundle)) {
    if (!entry.target.empty() && std::ranges::count(targets, entry.target) == 0)
      targets.push_back(std::move(entry.target));
  }
  return targets;
}

std::optional<std::string> unpack_code_object(std::string_view bundle, std::string_view target) {
  const std::vector<Entry> entries = entries_of(bundle);
  const auto entry = std::ranges::find(entries, target, &Entry::target);
  if (entry == entries.end()) return std::nullopt;
  std::string unpacked;
  if (bundle.starts_with(kPackedMagic))
    bundle = unpacked = Packed(bundle).unpack(entry->offset + entry->bytes);
  Reader reader(bundle);
  reader.take(entry->offset);
  return std::string(reader.take(entry->bytes));
}

}  // namespace warpsmith::hip_runtime
