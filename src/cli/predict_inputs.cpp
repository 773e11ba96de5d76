#include "cli/predict_inputs.h"

#include <glob.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "front/outputs.h"

namespace boxwright::cli {
namespace {

// The images, videos and folders that a shell would find.
std::vector<std::string> matches_of(const std::string& pattern) {
  if (pattern.find("**") != std::string::npos) {
    throw InputError("{} has **. Give the folder instead, which is searched at every depth.",
                     pattern);
  }
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet.
  ::glob(pattern.c_str(), GLOB_BRACE | GLOB_TILDE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  std::erase_if(paths, [](const std::string& path) {
    return !is_image(path) && !is_video(path) && !fs::is_directory(path);
  });
  return paths;
}

std::vector<std::string> paths_below_common_folder(std::vector<std::string> files) {
  for (std::string& file : files) file = fs::absolute(file).lexically_normal();
  const auto [first, last] = std::ranges::minmax(files);
  const size_t length = folder_of({first.begin(), std::ranges::mismatch(first, last).in1}).size();
  for (std::string& file : files) file.erase(0, length);
  return files;
}

}  // namespace

Inputs::Inputs(std::span<const std::string> arguments) {
  for (const std::string& argument : arguments) {
    const size_t earlier = files.size();
    if (fs::exists(argument)) {
      add(argument);
    } else if (argument.find_first_of("*?[{") == std::string::npos) {
      throw InputError("There is no file or folder {}. Check the path.", argument);
    } else {
      for (const std::string& path : matches_of(argument)) add(path);
    }
    if (files.size() == earlier)
      throw InputError("There are no images in {}. Check the path.", argument);
  }
  if (std::set(names.begin(), names.end()).size() < names.size())
    names = paths_below_common_folder(files);
}

void Inputs::add(const std::string& path) {
  if (!fs::is_directory(path)) {
    files.push_back(path);
    names.emplace_back(file_name_of(path));
    return;
  }
  folders_.push_back(path);
  const FileTree tree = FileTree::list(path);
  for (const std::string& image : tree.images()) {
    files.push_back(tree.path_of(image));
    names.push_back(image);
  }
  if (const size_t videos = std::ranges::count_if(tree.files, is_video))
    note("{}: passed over {}. Name a video to have it read.", path, count_of(videos, "video"));
}

void Inputs::refuse_inside_folders(const fs::path& output) const {
  for (const std::string& folder : folders_) refuse_inside(output, folder);
}

void Inputs::refuse_as_output(const std::vector<fs::path>& output_folders) const {
  std::set<fs::path> holders;  // Of each input, and of what it links to.
  for (const std::string& file : files) {
    const fs::path path = fs::absolute(file);
    holders.insert(fs::canonical(path.parent_path()));
    if (fs::is_symlink(path)) holders.insert(fs::weakly_canonical(path).parent_path());
  }
  for (const fs::path& output : std::set(output_folders.begin(), output_folders.end())) {
    refuse_inside_folders(output);
    if (holders.contains(fs::weakly_canonical(fs::absolute(output) / "file").parent_path()))
      throw InputError("{} is an input's folder. Give --out another.", output);
  }
}

}  // namespace boxwright::cli
