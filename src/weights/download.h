#pragma once

#include <map>
#include <string>

#include "core/files.h"

namespace boxwright {

struct Request {
  std::string url;
  std::string token;         // Sent to the URL's host alone, never to one that it redirects to.
  std::string certificates;  // A file of trusted authorities, or empty for libcurl's own.
  long patience_seconds = 0;
};

// By lower-case name. Of those that several redirects send, the last.
std::map<std::string, std::string> fetch_headers(const Request& request);

// Adds to the file what it still lacks. On failure, what has arrived stays in it.
void continue_download(const Request& request, const fs::path& file);

std::string sha256_of(std::string_view bytes);

}  // namespace boxwright
