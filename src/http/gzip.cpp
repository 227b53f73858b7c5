#include "pinbad/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <climits>
#include <memory>
#include <new>

#include "pinbad/base/assert.h"

namespace pinbad::http {

std::string gzip(std::string_view bytes) {
  PINBAD_ASSERT(bytes.size() <= UINT_MAX);
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> end(&stream, deflateEnd);

  // With room for the worst case, one call finishes and cannot fail.
  const std::size_t room = deflateBound(&stream, bytes.size());
  std::string out;
  out.resize_and_overwrite(room, [&](char* data, std::size_t) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = reinterpret_cast<Bytef*>(data);
    stream.avail_out = static_cast<uInt>(room);
    deflate(&stream, Z_FINISH);
    return stream.total_out;
  });
  out.shrink_to_fit();
  return out;
}

}  // namespace pinbad::http
