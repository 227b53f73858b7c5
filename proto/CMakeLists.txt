find_package(Protobuf REQUIRED)

protobuf_generate_cpp(sources headers pinba.proto)
add_library(pinbad_proto STATIC ${sources})
target_include_directories(pinbad_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pinbad_proto PUBLIC protobuf::libprotobuf)

protobuf_generate_cpp(sources headers history.proto)
add_library(pinbad_history_proto STATIC ${sources})
target_include_directories(pinbad_history_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pinbad_history_proto PUBLIC protobuf::libprotobuf)
