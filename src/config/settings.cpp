#include "config/settings.h"

#include <algorithm>
#include <ranges>

#include "config/yaml.h"
#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

constexpr int kMaxBases = 16;
constexpr int kMaxKeys = 2000;  // Counted through aliases, which can multiply a file or loop.

std::string text_of(const YAML::Node& value, const std::string& origin) {
  if (!value.IsSequence()) return value.Scalar();
  std::vector<std::string> items;
  for (const YAML::Node& item : value) {
    if (!item.IsScalar() || items.size() == kMaxKeys)
      throw InputError("{}: a list holds up to {} plain values, such as [a, b].", origin, kMaxKeys);
    items.push_back(item.Scalar());
  }
  return join_lines(items);
}

void flatten(const YAML::Node& map, const std::string& prefix, const std::string& source,
             int& keys_seen, Settings& settings) {
  for (const auto& entry : map) {
    const std::string origin = formatted("{}:{}", source, entry.first.Mark().line + 1);
    const std::string key = prefix + entry.first.Scalar();
    if (++keys_seen > kMaxKeys) {
      throw InputError("{}: over the limit of {} keys. Is it a config file?", origin, kMaxKeys);
    }
    if (entry.second.IsMap()) {
      flatten(entry.second, key + '.', source, keys_seen, settings);

    } else if (const Setting* earlier = find_setting(settings, key)) {
      throw InputError("{}: {} is also set at {}. Remove one.", origin, key, earlier->origin);
    } else {
      settings.push_back({key, text_of(entry.second, origin), origin});
    }
  }
}

Settings read_with_bases(const fs::path& file, int depth) {
  Settings own = parse_settings(read_text(file), file.string());
  const auto base = std::ranges::find(own, "base", &Setting::key);
  if (base == own.end()) return own;
  const fs::path base_file = file.parent_path() / base->value;
  if (!fs::is_regular_file(base_file)) {
    throw InputError("{}: there is no base file {}. Its path starts from this file's folder.",
                     base->origin, base_file);
  }
  if (depth == kMaxBases) {
    throw InputError("{}: more than {} base files in a row. Do they name each other?", base->origin,
                     kMaxBases);
  }
  own.erase(base);
  Settings all = read_with_bases(base_file, depth + 1);
  all.insert(all.end(), own.begin(), own.end());
  return all;
}

void insert(YAML::Node map, std::string_view key, const std::string& value) {
  const size_t dot = key.find('.');
  const std::string name(key.substr(0, dot));
  if (dot == std::string_view::npos) {
    const bool is_list = value.find('\n') != std::string::npos;
    map[name] = is_list ? YAML::Node(lines_of(value)) : YAML::Node(value);
  } else {
    insert(map[name], key.substr(dot + 1), value);
  }
}

}  // namespace

Settings read_settings(const fs::path& file) { return read_with_bases(file, 0); }

Settings parse_settings(const std::string& yaml, const std::string& source) {
  Settings settings;
  int keys_seen = 0;
  flatten(parse_yaml_map(yaml, source), "", source, keys_seen, settings);
  return settings;
}

Setting parse_override(std::string_view argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string_view::npos) {
    throw InputError("Unexpected argument '{}'. Options are written as key.path=value.", argument);
  }
  return {std::string(trim(argument.substr(0, equals))), std::string(argument.substr(equals + 1)),
          "command line"};
}

std::string to_yaml(const Settings& settings) {
  const YAML::Node root(YAML::NodeType::Map);
  for (const Setting& setting : settings) insert(root, setting.key, setting.value);
  return YAML::Dump(root) + '\n';
}

const Setting* find_setting(const Settings& settings, std::string_view key) {
  const auto latest_first = std::views::reverse(settings);
  const auto found = std::ranges::find(latest_first, key, &Setting::key);
  return found == latest_first.end() ? nullptr : &*found;
}

}  // namespace boxwright
