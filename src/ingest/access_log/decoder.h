#pragma once

#include "ingest/access_log/haproxy.h"
#include "ingest/access_log/json.h"
#include "ingest/access_log/request_builder.h"
#include "ingest/decoder.h"

namespace pinbad::ingest {

// Decodes one line of an access log, with or without a syslog header: JSON, or HAProxy's. For a line of any other
// form, the fault says what to change. Its buffers grow to fit the longest line so far, and are kept.
class AccessLogDecoder final : public Decoder {
 public:
  [[nodiscard]] Decoded decode(std::string_view datagram) override;

 private:
  RequestBuilder request_;
  JsonReader json_;
  HaproxyReader haproxy_;
};

}  // namespace pinbad::ingest
