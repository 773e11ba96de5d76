// Takes the place of download.cpp in a build without libcurl.

#include "core/error.h"
#include "weights/download.h"

namespace boxwright {
namespace {

[[noreturn]] void refuse_download() {
  throw Failure("this build has no libcurl (BOXWRIGHT_CURL is off)");
}

}  // namespace

std::map<std::string, std::string> fetch_headers(const Request& /*request*/) { refuse_download(); }
void continue_download(const Request& /*request*/, const fs::path& /*file*/) { refuse_download(); }
std::string sha256_of(std::string_view /*bytes*/) { refuse_download(); }

}  // namespace boxwright
