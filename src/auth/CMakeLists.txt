find_package(OpenSSL 3 REQUIRED)

pinbad_module(auth USES base LIBRARIES absl::strings OpenSSL::SSL OpenSSL::Crypto)
