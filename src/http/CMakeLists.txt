find_package(ZLIB REQUIRED)

pinbad_module(http USES base LIBRARIES ZLIB::ZLIB)
