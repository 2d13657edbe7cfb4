// What each PTX statement becomes, taken by itself. The sequences follow ptxas 13 for sm_90, along
// the path that ordinary operands take.
#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <utility>

#include "core/text.hpp"
#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

using enum Type;
using Kind = ast::Operand::Kind;

bool is_any(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

void collect(const ast::Operand& operand, std::vector<u32>& registers) {
  if (operand.kind == Kind::kRegister) registers.push_back(operand.index);
  for (const ast::Operand& item : operand.items) collect(item, registers);
}

class Selector {
 public:
  Selector(const ast::Function& function, Node& node)
      : function_(function), node_(node), name_(node.name), operands_(node.syntax->operands) {
    bool has_space = false;
    for (const std::string_view modifier : split(node.syntax->opcode, '.')) {
      if (const auto type = find_type(modifier)) types_.push_back(*type);
      if (const auto space = find_space(modifier); space && !std::exchange(has_space, true)) {
        node.space = *space;
      }
      if (modifier.size() == 2 && modifier[0] == 'v') vector_ = modifier[1] - '0';
      if (modifier.size() > 4 && modifier[0] == 'm' && modifier[1] <= '9') read_shape(modifier);
    }
    if (types_.empty()) types_.push_back(kB32);
    node.type = types_.back();
  }

  void run() {
    read_operands();
    node_.recipe = "a";
    if (select_access() || select_texture() || select_copy() || select_synchronization() ||
        select_matrix() || select_control() || select_collective()) {
      return;
    }
    node_.is_pure = !has("cc");
    node_.recipe = arithmetic();
    if (node_.recipe.find('b') != std::string_view::npos) node_.action = Action::kSlowPath;
  }

 private:
  bool has(std::string_view modifier) const { return node_.has(modifier); }
  bool is_wide() const { return size_of(node_.type) == 8; }

  void read_shape(std::string_view shape) {
    const char* end = shape.data() + shape.size();
    const char* at = shape.data();
    for (int& extent : shape_) {
      if (at != end) at = std::from_chars(at + 1, end, extent).ptr;
    }
  }

  bool writes_first_operand() const {
    if (name_ == "bar" || name_ == "barrier") return has("red");
    return !is_any(name_, {"brx", "nanosleep", "stackrestore", "call"});
  }

  void read_operands() {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const ast::Operand& operand = operands_[i];
      const bool is_address = operand.kind == Kind::kAddress;
      // Of a copy's two addresses, the global one is the base.
      if (is_address && (name_ != "cp" || i == 1) && node_.base == kNone &&
          operand.items.size() == 1) {
        node_.offset = operand.value;
        if (operand.items[0].kind == Kind::kRegister) node_.base = operand.items[0].index;
      } else {
        collect(operand,
                i == 0 && !is_address && writes_first_operand() ? node_.results : node_.sources);
      }
    }
    if (node_.syntax->guard) node_.guard = node_.syntax->guard->index;
  }

  bool reaches_device() const { return has("gpu") || has("sys") || has("cluster"); }
  bool releases() const { return (has("release") || has("acq_rel")) && reaches_device(); }

  bool act(Action action, bool is_ordered = true) {
    node_.action = action;
    node_.is_ordered = is_ordered;
    return true;
  }

  bool becomes(std::string_view recipe) {
    node_.recipe = recipe;
    return true;
  }

  bool select_parameter() {
    const ast::Operand& place = operands_[name_ == "st" ? 0 : 1].items[0];
    const bool of_kernel = function_.is_kernel && (place.kind != Kind::kVariable ||
                                                   place.index < function_.parameter_count);
    // Other functions pass theirs in registers.
    node_.is_pure = name_ != "st";
    return becomes(of_kernel ? "u" : "e");
  }

  // Only small elements in what is known to be shared memory get an ldmatrix. Otherwise each
  // register, or pair of sums, has an access of its own, and halves are transposed by shuffles.
  bool select_fragment() {
    constexpr std::string_view kPlain = "LLLLLLLa";
    constexpr std::string_view kTransposed = "LLLaXXXx";
    node_.bytes = 0;
    node_.traits.is_fragment = true;
    act(has("load") ? Action::kLoad : Action::kStore, false);
    const bool is_sum = !has("a") && !has("b");
    const bool is_along_k = has("b") ? has("col") : has("row");
    const int rows = has("b") ? shape_[1] : shape_[0];
    const int elements = rows * (is_sum ? shape_[1] : shape_[2]) / kLanes;
    const int bytes =
        has("b1") || has("s4") || has("u4") ? 1 : static_cast<int>(size_of(node_.type));
    const bool is_matrix =
        is_shared(node_.space) && !is_sum && (bytes == 2 || (bytes == 1 && is_along_k));
    if (is_matrix) return becomes("a");
    if (bytes == 2 && !is_along_k) return becomes(kTransposed);
    const int together = !is_along_k ? 1 : is_sum ? 2 : std::max(1, 4 / bytes);
    const int accesses = std::clamp(elements / together, 1, 8);
    return becomes(kPlain.substr(kPlain.size() - accesses));
  }

  bool select_access() {
    node_.bytes = size_of(node_.type) * vector_;
    const bool is_strong = has("volatile") || has("relaxed") || has("acquire") || has("release");
    if (is_any(name_, {"ld", "ldu", "st"}) && node_.space == Space::kParam) {
      return select_parameter();
    }
    if (is_any(name_, {"st", "red"}) && has("async")) return act(Action::kAsyncStore);
    if (releases() && is_any(name_, {"st", "atom", "red"})) node_.recipe = "ga";
    if (name_ == "ld" || name_ == "ldu") {
      node_.is_read_only = has("nc") || node_.space == Space::kConst;
      node_.traits.skips_l1 = (is_strong && !has("cta")) || has("cg") || has("cv");
      return act(node_.space == Space::kConst ? Action::kConstantLoad : Action::kLoad, is_strong);
    }
    if (name_ == "st") return act(Action::kStore, is_strong);
    if (name_ == "atom" || name_ == "red") {
      node_.traits.retries = !has("cas") && !has("exch") && (is_float(node_.type) || is_wide());
      node_.traits.on_doubles = node_.type == kF64;
      node_.traits.on_floats = is_float(node_.type);
      return act(Action::kAtomic, false);
    }
    if (name_ == "ldmatrix" || name_ == "stmatrix") {
      node_.space = Space::kShared;
      node_.bytes = 0;
      return act(name_ == "ldmatrix" ? Action::kLoad : Action::kStore, false);
    }
    if (name_ == "wmma" && !has("mma")) return select_fragment();
    return false;
  }

  // The argument is the least that a warp takes of the texture unit, which samples for four lanes
  // in a cycle, gathers for two, and finds eight texels by their index.
  bool select_texture() {
    if (!is_any(name_, {"tex", "tld4", "suld", "sust", "sured"})) return false;
    node_.space = Space::kGlobal;
    node_.bytes = 0;
    node_.is_read_only = name_ == "tex" || name_ == "tld4";
    node_.traits.in_pieces = true;
    node_.traits.samples = node_.is_read_only && node_.type == kF32;
    node_.argument = name_ == "tld4" ? 16 : node_.traits.samples ? 8 : 4;
    return act(name_ == "sust"    ? Action::kStore
               : name_ == "sured" ? Action::kAtomic
                                  : Action::kLoad,
               false);
  }

  u32 first_immediate() const {
    return !operands_.empty() && operands_[0].kind == Kind::kInteger ? operands_[0].value : 0;
  }

  bool select_copy() {
    if (name_ != "cp") return false;
    const bool is_bulk = has("bulk");
    if (has("prefetch")) return becomes("n");
    if (has("commit_group")) return act(is_bulk ? Action::kCommitBulk : Action::kCommitCopies);
    if (has("wait_group") || has("wait_all")) {
      node_.argument = has("wait_all") ? 0xFFFF : first_immediate();
      node_.traits.sources_only = has("read");
      return act(is_bulk ? Action::kWaitBulk : Action::kWaitCopies);
    }
    if (has("arrive")) return act(Action::kArriveAfterCopies);
    if (is_bulk) {
      node_.traits.multicasts = has("multicast::cluster");
      return act(Action::kBulkCopy) && becomes("uUUa");
    }
    node_.traits.skips_l1 = has("cg");
    return act(Action::kAsyncCopy, false);
  }

  bool select_synchronization() {
    if (name_ == "bar" || name_ == "barrier") {
      if (has("warp")) return act(Action::kCompute) && becomes("n");
      node_.traits.on_cluster = has("cluster");
      if (has("cluster") && has("arrive") && !has("relaxed")) node_.recipe = "ga";
      if (has("red")) node_.recipe = "ar";
      return act(has("arrive") ? Action::kArrive : has("wait") ? Action::kWait : Action::kBarrier);
    }
    if (name_ == "mbarrier") {
      if (has("test_wait") || has("try_wait")) return act(Action::kWait);
      if (!has("arrive") && !has("arrive_drop")) return act(Action::kCompute) && becomes("uUn");
      return act(Action::kArrive) && becomes(releases() ? "ga" : "a");
    }
    if (name_ == "fence" || name_ == "membar") {
      const bool is_local = has("cta") || has("proxy") || has("mbarrier_init");
      return act(Action::kCompute) && becomes(is_local ? "x" : "g");
    }
    return name_ == "nanosleep" && act(Action::kSleep);
  }

  bool select_matrix() {
    if (!is_any(name_, {"mma", "wmma", "wgmma"})) return false;
    // The types are of D, A, B and C, but wmma leaves out A and B when they are fp16.
    const bool names_inputs = name_ != "wmma" || types_.size() > 2;
    const Type input = names_inputs && types_.size() > 1 ? types_[1] : kF16;
    const double bytes = has("b1")                ? 1.0 / 8
                         : has("s4") || has("u4") ? 0.5
                         : input == kF64          ? 2
                                                  : size_of(input);
    const int rows = name_ == "wgmma" ? 16 : shape_[0];
    node_.work = static_cast<float>(rows * shape_[1] * shape_[2] * bytes / (16 * 8 * 16 * 2));
    if (name_ != "wgmma") {
      // wmma's tf32 is four of the smallest products.
      if (name_ == "wmma" && input == kTf32) node_.work *= 4.0F / 3;
      node_.is_pure = true;
      return becomes("t");
    }
    node_.is_boundary = !has("mma_async");
    if (has("fence")) return becomes("n");
    if (has("commit_group")) return act(Action::kCommitWgmma);
    node_.argument = first_immediate();
    if (has("wait_group")) return act(Action::kWaitWgmma);
    // The argument is the warp's share of the bytes of shared memory that the warpgroup reads.
    constexpr u32 kRowBytes = 32;
    node_.argument = kRowBytes * (shape_[1] / 4 + (operands_[1].kind == Kind::kVector ? 0 : 16));
    node_.sources.insert(node_.sources.end(), node_.results.begin(), node_.results.end());
    return act(Action::kWgmma);
  }

  bool select_control() {
    if (is_any(name_, {"bra", "brx", "call", "ret", "exit", "trap", "brkpt"})) return becomes("b");
    return is_any(name_, {"setmaxnreg", "griddepcontrol", "prefetch", "prefetchu", "discard",
                          "applypriority", "pmevent", "stackrestore"}) &&
           becomes("n");
  }

  bool select_collective() {
    if (name_ == "shfl" || name_ == "movmatrix") return becomes("x");
    if (name_ == "redux" || name_ == "match") {
      // match.any takes a turn for each distinct value; this is for a few.
      node_.work = name_ == "redux" ? 1.8F : has("all") ? 1 : 8;
      return becomes("x");
    }
    return is_any(name_, {"vote", "activemask", "elect"}) && becomes("v");
  }

  std::string_view move() {
    const ast::Operand& from = operands_[1];
    if (from.kind == Kind::kVector && from.items.size() > 1) {
      const bool packs_words = size_of(node_.type) >= 4 * from.items.size();
      return packs_words ? "" : from.items.size() == 2 ? "i" : "iIi";
    }
    if (from.kind != Kind::kSymbol || !from.name.starts_with('%')) {
      return from.kind == Kind::kRegister ? "" : "e";
    }
    if (from.name.starts_with("%clock") || from.name.starts_with("%globaltimer")) {
      node_.is_pure = false;
      node_.is_boundary = true;
      return "v";
    }
    return from.name.starts_with("%n") ? "u" : "r";
  }

  std::string_view conversion() const {
    const Type to = types_[0];
    const Type from = types_[types_.size() > 1 ? 1 : 0];
    if (!is_float(to) && !is_float(from)) {
      if (has("sat") || has("pack")) return "i";
      if (size_of(to) <= size_of(from)) return "";
      // Narrow loads extend for free.
      return is_signed(from) ? "i" : "";
    }
    if (size_of(to) == 8 || size_of(from) == 8 || !is_float(to)) return "c";
    if (has("rni") || has("rzi") || has("rmi") || has("rpi")) return "c";
    if (!is_float(from)) return to == kF32 && size_of(from) == 4 && has("rn") ? "i" : "c";
    if (to == kF32) return from == kF32 ? "f" : from == kF16 ? "h" : "e";
    return to == kTf32 && has("rna") ? "ei" : "i";
  }

  // Approximations scale subnormals unless they may flush them.
  std::string_view approximation() const { return has("ftz") ? "s" : "iqsf"; }

  std::string_view single() const {
    const bool is_fast = has("approx");
    if (is_any(name_, {"add", "sub", "mul", "fma", "mad", "neg", "abs"})) return "f";
    if (name_ == "div" && (is_fast || has("full"))) return has("ftz") && is_fast ? "sf" : "iQqsf";
    if (name_ == "div") return "NsSfffffbN";
    if (name_ == "rcp") return is_fast ? approximation() : "NeiibsfffN";
    if (name_ == "sqrt") return is_fast ? approximation() : "NEIsbfFffN";
    if (is_any(name_, {"rsqrt", "ex2", "lg2"})) return approximation();
    if (name_ == "sin" || name_ == "cos") return "fs";
    return name_ == "tanh" ? "s" : "i";
  }

  std::string_view twofold() const {
    if (name_ == "div") return "NEsIddddddddfibN";
    if (name_ == "rcp") return has("approx") ? "s" : "NEsIdddddbN";
    if (name_ == "sqrt") return "NEEsEIddddDddEdbN";
    if (name_ == "rsqrt") return has("ftz") ? "s" : "NEsIddddbN";
    if (name_ == "min" || name_ == "max") return "diIi";
    if (name_ == "selp" || name_ == "slct") return "Ii";
    return name_ == "copysign" ? "i" : "d";
  }

  std::string_view division() const {
    if (operands_[2].kind == Kind::kInteger) return is_wide() ? "wWwwEeiIi" : "wiem";
    // Of 64-bit operands, ptxas first tries whether 32 bits will do.
    if (is_wide()) return "NiibcEIseceEmwwemiEpiEpeEN";
    return is_signed(node_.type) ? "icseceEmwIwemiEpIiIIpee" : "cEIsecemwwemiEpipe";
  }

  // A 64-bit value is two registers, so moving its halves about is free.
  std::optional<std::string_view> on_halves() const {
    const ast::Operand& last = operands_.back();
    if (!is_wide() || last.kind != Kind::kInteger) return std::nullopt;
    if ((name_ == "shl" || name_ == "shr") && last.value >= 32) {
      return last.value == 32 && !is_signed(node_.type) ? "" : "i";
    }
    if ((name_ == "bfi" || name_ == "bfe") && last.value == 32) return "";
    if (!is_any(name_, {"and", "or", "xor"})) return std::nullopt;
    const auto is_plain = [](u32 half) { return half == 0 || half == ~0U; };
    const int plain = is_plain(last.value) + is_plain(last.value >> 32);
    return std::string_view("Ii").substr(plain);
  }

  std::string_view integer() const {
    if (node_.type == kPred) return "i";
    if (const auto recipe = on_halves()) return *recipe;
    if (name_ == "div" || name_ == "rem") return division();
    if (is_any(name_, {"mul", "mad", "madc"})) {
      if (is_wide()) return has("hi") ? "wWwwEe" : "Mmwe";
      return has("wide") || has("hi") ? "w" : "m";
    }
    if (is_any(name_, {"add", "sub", "neg", "addc", "subc"})) return is_wide() ? "ie" : "e";
    if (is_any(name_, {"dp4a", "dp2a"})) return "m";
    if (name_ == "mul24" || name_ == "mad24") return "Iim";
    if (name_ == "popc" || name_ == "brev") return is_wide() ? "Sse" : "s";
    if (name_ == "clz" || name_ == "bfind") return is_wide() ? "Iise" : "se";
    if (name_ == "bfe" || name_ == "bfi") return is_wide() ? "IiIi" : "ii";
    if (name_ == "fns") return "iisiisiisiisi";
    if (name_.starts_with('v')) return "iii";
    if (name_ == "shl" && !is_wide()) return node_.has_immediate() ? "e" : "i";
    if (is_any(name_, {"min", "max", "abs"})) return is_wide() ? "iiIi" : "i";
    if (name_ == "setp" || name_ == "set") return is_wide() ? "ii" : "i";
    return is_wide() ? "Ii" : "i";
  }

  std::string_view arithmetic() {
    if (name_ == "mov") return move();
    if (name_ == "cvt") return conversion();
    if (name_ == "cvta" || name_ == "createpolicy") return operands_.size() > 1 ? "" : "u";
    if (has("f32x2")) return "ff";
    if (node_.type == kF32) return single();
    if (node_.type == kF64) return twofold();
    if (is_half(node_.type)) return name_ == "ex2" || name_ == "tanh" ? "s" : "h";
    return integer();
  }

  const ast::Function& function_;
  Node& node_;
  std::string_view name_;
  const std::vector<ast::Operand>& operands_;
  std::vector<Type> types_;
  u32 vector_ = 1;
  std::array<int, 3> shape_{};
};

}  // namespace

void select_instructions(const ast::Function& function, Node& node) {
  Selector(function, node).run();
}

}  // namespace warpsmith::sim::ptx::timing
