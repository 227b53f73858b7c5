find_package(Boost 1.81 REQUIRED)

pinbad_module(base LIBRARIES absl::hash absl::strings Boost::headers fmt::fmt spdlog::spdlog Threads::Threads)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS PINBAD_VERSION="${PROJECT_VERSION}")
