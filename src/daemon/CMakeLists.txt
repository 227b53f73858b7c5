pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pinbad_module(daemon USES catalog mysql web export LIBRARIES absl::time pinbad_proto PkgConfig::re2 PkgConfig::systemd)

add_executable(pinbad main.cpp)
target_link_libraries(pinbad PRIVATE pinbad_daemon)
