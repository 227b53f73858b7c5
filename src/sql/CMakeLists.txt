find_package(OpenSSL REQUIRED)
pinbad_module(sql USES base LIBRARIES absl::strings absl::time OpenSSL::Crypto PkgConfig::re2)
