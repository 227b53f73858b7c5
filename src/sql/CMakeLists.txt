find_package(dragonbox REQUIRED)
find_package(OpenSSL REQUIRED)
pinbad_module(sql USES base LIBRARIES absl::strings absl::time OpenSSL::Crypto PkgConfig::re2)
target_link_libraries(pinbad_sql PRIVATE dragonbox::dragonbox)
