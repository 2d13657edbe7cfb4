#include <nlohmann/json.hpp>

#include "sim/core/report.hpp"

namespace warpsmith::sim {
namespace {

using Json = nlohmann::json;

Json json_of(Dim3 place) { return {place.x, place.y, place.z}; }

Json json_of(const Site& site) {
  Json json = {{"action", site.action}, {"source", Json::array()}};
  for (const SourceLine& line : site.source) {
    json["source"].push_back({{"file", line.file}, {"line", line.line}});
  }
  if (!site.kernel.empty()) json.update({{"kernel", site.kernel}, {"launch", site.launch}});
  if (site.is_instruction()) {
    if (site.has_thread)
      json.update({{"block", json_of(site.block)}, {"thread", json_of(site.thread)}});
    json["instruction"] = site.instruction;
    if (site.ptx_line != 0) json["ptx_line"] = site.ptx_line;
    if (site.code_address != 0) json["code_address"] = site.code_address;
  }
  return json;
}

}  // namespace

std::string to_json(std::span<const Report> reports) {
  Json all = Json::array();
  for (const Report& report : reports) {
    Json json = {{"severity", report.is_warning() ? "warning" : "error"},
                 {"defect", name_of(report.defect)},
                 {"message", report.message},
                 {"count", report.count},
                 {"sites", Json::array()}};
    for (const Site& site : report.sites) json["sites"].push_back(json_of(site));
    if (const auto& buffer = report.buffer) {
      json["buffer"] = {{"space", buffer->space},   {"label", buffer->label},
                        {"origin", buffer->origin}, {"address", buffer->address},
                        {"bytes", buffer->bytes},   {"offset", buffer->offset}};
    }
    all.push_back(std::move(json));
  }
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace warpsmith::sim
