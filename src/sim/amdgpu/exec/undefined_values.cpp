#include "sim/amdgpu/exec/undefined_values.hpp"

#include <utility>

#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/instructions/cross_lane.hpp"
#include "sim/amdgpu/exec/instructions/vector_unit.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

u32 key_of(const Wave& wave, u32 code) { return wave.index * kRegisterCount + code; }

}  // namespace

void UndefinedValues::Taint::add(const Taint& other, Lanes among) {
  if ((other.lanes & among) == 0) return;
  lanes |= other.lanes & among;
  origin = other.origin;
}

void UndefinedValues::Taint::report(Lanes among) const {
  if ((lanes & among) != 0) (*origin)();
}

UndefinedValues::Taint UndefinedValues::read(const Wave& wave, const Operand& operand) const {
  Taint taint;
  for (u32 word = 0; operand.is_vector() && word < operand.words; ++word) {
    const auto found = registers_.find(key_of(wave, operand.code + word));
    if (found != registers_.end()) taint.add(found->second);
  }
  return taint;
}

void UndefinedValues::write(const Wave& wave, const Operand& operand, Lanes replaced,
                            const Taint& taint) {
  for (u32 word = 0; operand.is_vector() && word < operand.words; ++word) {
    Taint& known = registers_[key_of(wave, operand.code + word)];
    known.lanes &= ~replaced;
    known.add(taint);
  }
}

void UndefinedValues::note_load(const Wave& wave, const Instruction& load, Lanes lanes,
                                std::function<void()> report) {
  Origin& origin = origins_[{&wave, &load}] = std::move(report);
  write(wave, load.results[0], 0, {lanes, &origin});
}

void UndefinedValues::before(const Wave& wave, const Instruction& in) {
  data_ = {};
  if (in.opcode == nullptr) return;
  if (in.is_vector_alu()) compute(wave, in);
  if (in.is_vector_memory() || in.encoding == Encoding::kDs) access(wave, in);
}

void UndefinedValues::compute(const Wave& wave, const Instruction& in) {
  const Opcode& opcode = *in.opcode;
  const Operand& result = in.results[0];
  Lanes writers = wave.exec();
  Taint first = read(wave, in.sources[0]);
  if (opcode.has(kReadsLane)) return first.report(lane_bit(lane_read_by(wave, in)));
  if (in.extension == Extension::kDpp) writers = permute_flags(in, writers, first.lanes);

  const bool selects = opcode.name == "v_cndmask_b32";
  const Lanes second_lanes = selects ? wave.scalar(in.sources[3]) : kEveryLane;
  Taint value;
  value.add(first, writers & (selects ? ~second_lanes : kEveryLane));
  value.add(read(wave, in.sources[1]), writers & second_lanes);
  value.add(read(wave, in.sources[2]), writers);
  const bool is_lanewise = opcode.lanes != nullptr && result.is_vector();
  if (!is_lanewise) std::exchange(value, {}).report();
  const bool keeps_part = result.part != Part::kWhole && in.rest == Rest::kKept;
  write(wave, result, keeps_part ? 0 : writers, value);
}

void UndefinedValues::access(const Wave& wave, const Instruction& in) {
  const Lanes exec = wave.exec();
  data_ = read(wave, in.sources[kData]);
  data_.add(read(wave, in.sources[kSecondData]));
  Taint result;
  if (const std::optional<Gather> gather = gather_of(wave, in)) {
    const Taint offered = read(wave, gather->data);
    for (const int lane : each_lane(exec)) {
      if (((offered.lanes & exec) >> gather->sources[lane] & 1) != 0)
        result.add({lane_bit(lane), offered.origin});
    }
  } else {
    read(wave, in.sources[kAddress]).report(exec);
    if (!in.opcode->has(kStores) || in.opcode->has(kLoads)) data_.report(exec);
  }
  write(wave, in.results[0], in.opcode->has(kKeepsHalf) ? 0 : exec, result);
}

void UndefinedValues::note_access(const Wave& wave, const Instruction& in, Space space,
                                  AccessKind kind, u32 bytes, Lanes lanes, const u64* host) {
  if (space == Space::kGlobal) return data_.report(lanes);
  Taint loaded;
  for (const int lane : each_lane(lanes)) {
    for (u64 word = host[lane] / 4; word <= (host[lane] + bytes - 1) / 4; ++word) {
      if (kind != AccessKind::kWrite) {
        if (const auto found = words_.find(word); found != words_.end())
          loaded.add({lane_bit(lane), found->second});
      } else if ((data_.lanes >> lane & 1) != 0) {
        words_[word] = data_.origin;
      } else {
        words_.erase(word);
      }
    }
  }
  write(wave, in.results[0], 0, loaded);
}

}  // namespace warpsmith::sim::amdgpu
