find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
pinbad_module(sql USES base LAYERS values context parse expr functions exec bind session
              LIBRARIES absl::flat_hash_set absl::strings absl::time OpenSSL::Crypto PkgConfig::re2 ZLIB::ZLIB)
