find_package(ZLIB REQUIRED)

pinbad_module(history USES incident report LIBRARIES pinbad_history_proto ZLIB::ZLIB)
