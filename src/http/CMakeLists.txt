find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)

pinbad_module(http USES base LIBRARIES OpenSSL::SSL ZLIB::ZLIB)
