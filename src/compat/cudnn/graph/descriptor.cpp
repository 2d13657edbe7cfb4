#include "compat/cudnn/graph/descriptor.hpp"

#include <algorithm>
#include <cstring>

namespace warpsmith::cudnn {
namespace {

struct Rule {
  cudnnBackendDescriptorType_t owner;
  Attribute name;
  cudnnBackendAttributeType_t type;
  const char* text;
};

// Programs still set the attributes that cuDNN has deprecated.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr Rule kRules[] = {
#define ATTRIBUTE(owner, name, type) \
  {CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##name, CUDNN_TYPE_##type, "CUDNN_ATTR_" #name},
#include "compat/cudnn/graph/attributes.def"
#undef ATTRIBUTE
};
#pragma GCC diagnostic pop

constexpr std::int64_t kMostValues = 4096;

const Rule& rule_of(Attribute name) {
  const Rule* rule = std::ranges::find(kRules, name, &Rule::name);
  if (rule != std::end(kRules)) return *rule;
  throw not_supported("attribute {} is not implemented", static_cast<int>(name));
}

void require_rule(cudnnBackendDescriptorType_t owner, Attribute name,
                  cudnnBackendAttributeType_t type) {
  const Rule& rule = rule_of(name);
  if (rule.owner != owner) {
    throw bad_param("{} belongs to descriptors of type {}, not {}", rule.text,
                    static_cast<int>(rule.owner), static_cast<int>(owner));
  }
  if (rule.type != (type == CUDNN_TYPE_FLOAT ? CUDNN_TYPE_DOUBLE : type)) {
    throw stand_in::rejection(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
                              "attributeType is {}; that of {} is {}", static_cast<int>(type),
                              rule.text, static_cast<int>(rule.type));
  }
}

// Calls `visit` with a zero of the type that the program keeps such values in.
template <class Visit>
void with_storage(cudnnBackendAttributeType_t type, const Visit& visit) {
  switch (type) {
    case CUDNN_TYPE_FLOAT: return visit(0.0F);
    case CUDNN_TYPE_DOUBLE: return visit(0.0);
    case CUDNN_TYPE_BOOLEAN: return visit(std::uint8_t{0});
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR: return visit(std::int64_t{0});
    default: return visit(0);
  }
}

}  // namespace

Descriptor& Descriptor::named(cudnnBackendDescriptor_t pointer, const char* argument) {
  return live(static_cast<Descriptor*>(pointer), argument);
}

void Descriptor::initialize(cudnnBackendDescriptorType_t kind) {
  // Programs make room for knobs before they learn that there are none.
  if (kind != CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR && kind != CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR &&
      std::ranges::count(kRules, kind, &Rule::owner) == 0) {
    throw not_supported(
        "descriptors of type {} are not implemented; a graph may hold only convolutions and "
        "pointwise operations",
        static_cast<int>(kind));
  }
  kind_ = kind;
}

void Descriptor::set(Attribute name, cudnnBackendAttributeType_t type, std::int64_t count,
                     const void* values) {
  if (is_final_) {
    throw bad_param("the descriptor is already finalized");
  }
  require_rule(kind_, name, type);
  if (count < 0 || count > kMostValues) {
    throw bad_param("elementCount is {}; it must be from 0 to {}", count, kMostValues);
  }
  if (count > 0) non_null(values, "arrayOfElements");
  Value value;
  for (std::int64_t i = 0; i < count; ++i) {
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      const Descriptor& given = named(static_cast<void* const*>(values)[i], rule_of(name).text);
      given.require_final(given.kind_, rule_of(name).text);
      value.children.push_back(std::make_shared<Descriptor>(given));
      continue;
    }
    with_storage(type, [&]<class T>(T element) {
      std::memcpy(&element, static_cast<const T*>(values) + i, sizeof element);
      if constexpr (std::is_integral_v<T>) {
        value.integers.push_back(element);
      } else {
        value.reals.push_back(element);
      }
    });
  }
  values_[name] = std::move(value);
}

std::int64_t Descriptor::get(Attribute name, cudnnBackendAttributeType_t type, std::int64_t room,
                             void* values) const {
  if (!is_final_)
    throw stand_in::rejection(CUDNN_STATUS_NOT_INITIALIZED, "the descriptor is not finalized");
  require_rule(kind_, name, type);
  if (!has(name)) return 0;
  const auto& [integers, reals, children] = value(name);
  const std::int64_t held = std::ssize(integers) + std::ssize(reals) + std::ssize(children);
  if (room <= 0 || values == nullptr) return held;
  const std::int64_t count = std::min(room, held);
  for (std::int64_t i = 0; i < count; ++i) {
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      Descriptor& place = named(static_cast<void**>(values)[i], "the descriptor to fill");
      if (place.kind_ != children[i]->kind_) {
        throw bad_param("the descriptor to fill has type {}; {} has {}",
                        static_cast<int>(place.kind_), rule_of(name).text,
                        static_cast<int>(children[i]->kind_));
      }
      place = *children[i];
      continue;
    }
    with_storage(type, [&]<class T>(T element) {
      element = std::is_integral_v<T> ? static_cast<T>(integers[i]) : static_cast<T>(reals[i]);
      std::memcpy(static_cast<T*>(values) + i, &element, sizeof element);
    });
  }
  return count;
}

void Descriptor::require_final(cudnnBackendDescriptorType_t kind, const char* argument) const {
  if (kind_ != kind) {
    throw bad_param("{} is a descriptor of type {}; it must be of type {}", argument,
                    static_cast<int>(kind_), static_cast<int>(kind));
  }
  if (is_final_) return;
  throw stand_in::rejection(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "{} is not finalized", argument);
}

std::int64_t Descriptor::integer(Attribute name) const {
  if (integers(name).size() == 1) return integers(name)[0];
  throw bad_param("{} has {} values; it must have 1", rule_of(name).text, integers(name).size());
}

std::int64_t Descriptor::integer(Attribute name, std::int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

double Descriptor::real(Attribute name, double fallback) const {
  return has(name) && !value(name).reals.empty() ? value(name).reals[0] : fallback;
}

const Descriptor& Descriptor::child(Attribute name, cudnnBackendDescriptorType_t kind) const {
  if (children(name).size() != 1) {
    throw bad_param("{} has {} values; it must have 1", rule_of(name).text, children(name).size());
  }
  children(name)[0]->require_final(kind, rule_of(name).text);
  return *children(name)[0];
}

void Descriptor::put(Attribute name, const Descriptor& child) {
  values_[name] = {.children = {std::make_shared<Descriptor>(child)}};
}

const Descriptor::Value& Descriptor::value(Attribute name) const {
  if (!has(name)) throw bad_param("{} has not been set", rule_of(name).text);
  return values_.at(name);
}

}  // namespace warpsmith::cudnn
