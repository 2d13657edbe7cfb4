// A descriptor of cuDNN's graph API: a kind, and a list of values for each attribute.
#pragma once

#include <map>
#include <optional>

#include "compat/cudnn/arguments.hpp"

namespace warpsmith::cudnn {

using Attribute = cudnnBackendAttributeName_t;

class Descriptor {
 public:
  // An attribute holds copies of the descriptors that it was given, so the program may destroy
  // them.
  using List = std::vector<std::shared_ptr<const Descriptor>>;

  // What the program calls. Its descriptors are given and taken by their pointers.
  static Descriptor& named(cudnnBackendDescriptor_t pointer, const char* argument);
  void initialize(cudnnBackendDescriptorType_t kind);
  void set(Attribute name, cudnnBackendAttributeType_t type, std::int64_t count,
           const void* values);
  // Returns how many values there are, or with room for some how many it wrote.
  std::int64_t get(Attribute name, cudnnBackendAttributeType_t type, std::int64_t room,
                   void* values) const;

  cudnnBackendDescriptorType_t kind() const { return kind_; }
  bool is_final() const { return is_final_; }
  void make_final() { is_final_ = true; }
  void require_final(cudnnBackendDescriptorType_t kind, const char* argument) const;

  // Those without a fallback throw if the attribute was not set. Enumerations, flags and pointers
  // are integers here.
  bool has(Attribute name) const { return values_.contains(name); }
  const Sizes& integers(Attribute name) const { return value(name).integers; }
  std::int64_t integer(Attribute name) const;
  std::int64_t integer(Attribute name, std::int64_t fallback) const;
  double real(Attribute name, double fallback) const;
  const List& children(Attribute name) const { return value(name).children; }
  const Descriptor& child(Attribute name, cudnnBackendDescriptorType_t kind) const;

  // For the attributes that finalizing computes.
  void put(Attribute name, Sizes integers) { values_[name] = {.integers = std::move(integers)}; }
  void put(Attribute name, const Descriptor& child);

 private:
  struct Value {
    Sizes integers;
    std::vector<double> reals;
    List children;
  };

  const Value& value(Attribute name) const;

  cudnnBackendDescriptorType_t kind_{};
  bool is_final_ = false;
  std::map<Attribute, Value> values_;
};

}  // namespace warpsmith::cudnn
