pinbad_module(base LIBRARIES absl::hash absl::strings fmt::fmt spdlog::spdlog Threads::Threads)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS PINBAD_VERSION="${PROJECT_VERSION}")
