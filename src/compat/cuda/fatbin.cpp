#include "compat/cuda/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace warpsmith::cudart {
namespace {

struct ContainerHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t entry_bytes;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t packed_bytes;
  std::uint32_t unused[2];
  std::uint32_t target;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_bytes;
};
static_assert(sizeof(ContainerHeader) == 16 && sizeof(EntryHeader) == 64);

constexpr std::uint32_t kMagic = 0xBA55ED50;
constexpr std::uint16_t kPtxKind = 1;
constexpr std::uint16_t kCubinKind = 2;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
constexpr std::uint64_t kExactTargetFlag = 0x100000;
constexpr std::uint64_t kFamilyTargetFlag = 0x200000;
constexpr std::uint32_t kHighestTarget = 10000;

template <class Header>
Header read_header(std::string_view bytes) {
  if (bytes.size() < sizeof(Header)) {
    throw bad_input("the fatbin ends {} bytes into a header of {}", bytes.size(), sizeof(Header));
  }
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

ContainerHeader read_container_header(std::string_view bytes) {
  const auto header = read_header<ContainerHeader>(bytes);
  if (header.magic != kMagic || header.version != 1 || header.header_bytes < sizeof header) {
    throw bad_input("the fatbin begins {:#x}, version {}, in {} bytes; it must be {:#x}, version 1",
                    header.magic, header.version, header.header_bytes, kMagic);
  }
  if (header.entry_bytes > kMaxFatbinBytes) {
    throw bad_input("the fatbin has {} bytes; the limit is {}", header.entry_bytes,
                    kMaxFatbinBytes);
  }
  return header;
}

sim::ptx::CodeTarget target_of(const EntryHeader& header) {
  using enum sim::ptx::CodeTarget::Reach;
  return {static_cast<int>(std::min(header.target, kHighestTarget)),
          (header.flags & kExactTargetFlag) != 0    ? kExact
          : (header.flags & kFamilyTargetFlag) != 0 ? kFamily
                                                    : kAllLater};
}

// Takes the entry off the front of `rest`.
FatbinEntry take_entry(std::string_view& rest) {
  const auto header = read_header<EntryHeader>(rest);
  if (header.header_bytes < sizeof header || header.header_bytes > rest.size() ||
      header.padded_bytes > rest.size() - header.header_bytes) {
    throw bad_input("a fatbin entry has a header of {} bytes and a payload of {}, but {} are left",
                    header.header_bytes, header.padded_bytes, rest.size());
  }
  FatbinEntry entry{.is_ptx = header.kind == kPtxKind,
                    .is_cubin = header.kind == kCubinKind,
                    .target = target_of(header),
                    .payload = rest.substr(header.header_bytes, header.padded_bytes),
                    .unpacked_bytes = header.padded_bytes};
  rest.remove_prefix(header.header_bytes + header.padded_bytes);
  if ((header.flags & (kLz4Flag | kZstdFlag)) == 0) return entry;
  if (header.packed_bytes > header.padded_bytes) {
    throw bad_input("a fatbin entry has {} compressed bytes in a payload of {}",
                    header.packed_bytes, header.padded_bytes);
  }
  using enum FatbinEntry::Packing;
  entry.packing = (header.flags & kZstdFlag) != 0 ? kZstd : kLz4;
  entry.payload = entry.payload.substr(0, header.packed_bytes);
  entry.unpacked_bytes = header.unpacked_bytes;
  return entry;
}

std::string decompress(const FatbinEntry& entry) {
  const std::string_view packed = entry.payload;
  const bool is_zstd = entry.packing == FatbinEntry::Packing::kZstd;
  // The formats' best ratios: a few damaged bytes must not cost a huge buffer.
  const std::uint64_t best_ratio = is_zstd ? 1 << 15 : 255;
  if (entry.unpacked_bytes <= packed.size() * best_ratio && packed.size() <= LZ4_MAX_INPUT_SIZE) {
    std::string text(entry.unpacked_bytes, '\0');
    const std::size_t written =
        is_zstd ? ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size())
                : LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                                      static_cast<int>(text.size()));
    if (written == text.size()) return text;
  }
  throw bad_input("the fatbin's PTX is damaged: its {} bytes of {} do not give the stated {}",
                  packed.size(), is_zstd ? "Zstandard" : "LZ4", entry.unpacked_bytes);
}

}  // namespace

bool is_fatbin(std::string_view first_bytes) { return first_bytes.starts_with("\x50\xED\x55\xBA"); }

std::string_view fatbin_at(const void* start) {
  const auto* bytes = static_cast<const char*>(start);
  const ContainerHeader header = read_container_header({bytes, sizeof(ContainerHeader)});
  return {bytes, header.header_bytes + header.entry_bytes};
}

std::vector<FatbinEntry> read_fatbin(std::string_view container) {
  const ContainerHeader header = read_container_header(container);
  if (header.header_bytes + header.entry_bytes > container.size()) {
    throw bad_input("the fatbin should have {} bytes, but ends after {}",
                    header.header_bytes + header.entry_bytes, container.size());
  }
  std::string_view rest = container.substr(header.header_bytes, header.entry_bytes);
  std::vector<FatbinEntry> entries;
  while (!rest.empty()) {
    if (entries.size() == kMaxFatbinEntries) {
      throw bad_input("the fatbin has more than the limit of {} entries", kMaxFatbinEntries);
    }
    entries.push_back(take_entry(rest));
  }
  return entries;
}

const FatbinEntry* choose_ptx(const std::vector<FatbinEntry>& entries, int compute_capability) {
  const FatbinEntry* best = nullptr;
  for (const FatbinEntry& entry : entries) {
    const bool runs = entry.target.runs_on(compute_capability);
    if (entry.is_ptx && runs && (best == nullptr || entry.target > best->target)) best = &entry;
  }
  return best;
}

const FatbinEntry* choose_cubin(const std::vector<FatbinEntry>& entries, int compute_capability) {
  const FatbinEntry* best = nullptr;
  for (const FatbinEntry& entry : entries) {
    const bool runs = entry.target.capability / 10 == compute_capability / 10 &&
                      entry.target.runs_on(compute_capability);
    if (entry.is_cubin && runs && (best == nullptr || entry.target > best->target)) best = &entry;
  }
  return best;
}

std::string unpack(const FatbinEntry& entry, std::uint64_t max_bytes) {
  if (entry.unpacked_bytes > max_bytes) {
    throw bad_input("the fatbin's {} has {} bytes; the limit is {}", entry.is_ptx ? "PTX" : "cubin",
                    entry.unpacked_bytes, max_bytes);
  }
  return entry.packing == FatbinEntry::Packing::kPlain ? std::string(entry.payload)
                                                       : decompress(entry);
}

std::string unpack_ptx(const FatbinEntry& entry, std::uint64_t max_bytes) {
  std::string text = unpack(entry, max_bytes);
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace warpsmith::cudart
